"""The cocotb benches, over builds of many shapes."""

import pytest

from qmac.sim.engines import Build, Hardware, Top
from qmac.sim.engines.benches import run_axi_client, run_bench

BUILDS = [
    *((top, Build()) for top in Top),
    (Top.ACCELERATOR, Build(1, 1, acc_bits=8, lanes=1)),
    (Top.ACCELERATOR, Build(3, 5, acc_bits=16, code_bits=16)),
    (Top.ACCELERATOR, Build(16, 16)),
    (Top.ACCELERATOR, Build(2, 1, acc_bits=19, code_bits=2, lanes=3)),
    (Top.ARRAY, Build(2, 6, acc_bits=18, lanes=4)),
    (Top.ARRAY, Build(32, 2, acc_bits=20, lanes=8)),
    (Top.REQUANTIZER, Build(code_bits=16, lanes=1)),
    (Top.QUANTIZER, Build(code_bits=16)),
]


@pytest.mark.parametrize(("top", "build"), BUILDS, ids=str)
def test_bench(top, build, cocotb_simulator):
    log = run_bench(
        Hardware(build), top, cocotb_simulator, seed=1, jobs=2 if build.rows > 8 else 12
    )
    assert "reset in mid-job" in log
    assert "PASS=1 FAIL=0" in log


def test_an_outside_client(cocotb_simulator):
    assert "PASS=1 FAIL=0" in run_axi_client(Hardware(Build(3, 5, 16, 16)), cocotb_simulator)
