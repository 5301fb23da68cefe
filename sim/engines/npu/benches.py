"""Running the NPU's cocotb benches, which make and check their own layers in the simulator."""

from ....rtl.npu.build import NpuBuild
from ...tools.launch import cocotb_launch, run_cocotb
from .system import design_of

BENCHES = ("registers", "layers", "faults", "interruptions")
_TIMEOUT = 1800


def run_npu_bench(
    build: NpuBuild, bench: str, simulator: str = "icarus", seed: int = 0, lists: int = 2
) -> str:
    """Run one of `BENCHES` on `lists` lists of commands. A failure raises `SimulationError`."""
    from ....tb.npu.bench import bench_environment  # it imports cocotb

    env = bench_environment(build, seed, lists) | {"COCOTB_TEST_FILTER": rf"\.{bench}$"}
    return run_cocotb(
        cocotb_launch(design_of(build), simulator, "qmac.tb.npu.bench", env), _TIMEOUT
    )
