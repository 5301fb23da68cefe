"""The NPU under cocotbext-axi's AXI-Lite master and RAM."""

import pytest

from qmac.rtl.npu.build import NpuBuild
from qmac.rtl.ports import Build
from qmac.sim.engines.npu.benches import BENCHES, run_npu_bench
from qmac.sim.verify.regression.npu import NPU_TARGETS


@pytest.mark.parametrize("bench", BENCHES)
def test_a_small_build(bench, cocotb_simulator):
    log = run_npu_bench(NPU_TARGETS[-1].build, bench, cocotb_simulator, lists=1)
    assert "PASS=1 FAIL=0" in log


@pytest.mark.slow
@pytest.mark.parametrize(
    "build",
    [NpuBuild(Build(1, 1, 8, lanes=1), 32, 8), NpuBuild(Build(1, 8, 20, lanes=8), 128, 16)],
    ids=str,
)
def test_an_extreme_build(build, cocotb_simulator):
    assert "PASS=1 FAIL=0" in run_npu_bench(build, "layers", cocotb_simulator)


@pytest.mark.slow
@pytest.mark.parametrize("bench", BENCHES)
def test_the_default_build(bench, cocotb_simulator):
    assert "PASS=1 FAIL=0" in run_npu_bench(NpuBuild(), bench, cocotb_simulator, seed=1)
