"""Running the cocotb benches, which make and check their own jobs inside the simulator."""

from pathlib import Path

from ...rtl.ports import Top
from ...tb.benches.environment import hardware_environment
from ..tools.launch import cocotb_launch, run_cocotb
from .hardware import Hardware

_TIMEOUT = 900


def run_bench(
    hardware: Hardware, top: Top, simulator: str = "icarus", seed: int = 0, jobs: int = 12
) -> str:
    """Run the bench of `top` with `jobs` jobs in each scenario, and return its log.

    A failure raises `SimulationError`.
    """
    return _run(hardware, top, "tops", top.value, simulator, seed, QMAC_JOBS=str(jobs))


def run_axi_client(
    hardware: Hardware, simulator: str = "icarus", seed: int = 0, waves: Path | None = None
) -> str:
    """Run the bench that drives the accelerator through cocotbext-axi."""
    return _run(hardware, Top.ACCELERATOR, "axi_client", "axi_client", simulator, seed, waves)


def _run(
    hardware: Hardware,
    top: Top,
    module: str,
    test: str,
    simulator: str,
    seed: int,
    waves: Path | None = None,
    **env: str,
) -> str:
    env |= hardware_environment(top, hardware.build)
    env |= {"COCOTB_RANDOM_SEED": str(seed), "COCOTB_TEST_FILTER": rf"\.{test}$"}
    launch = cocotb_launch(
        hardware.design(top), simulator, f"qmac.tb.benches.{module}", env, bool(waves)
    )
    return run_cocotb(launch, _TIMEOUT, waves and waves / test)
