"""Clock counts, which do not depend on the machine."""

import numpy as np
import pytest

from qmac.model import MatmulJob
from qmac.sim.engines import Top
from qmac.tb import random_matmul_job, random_quantize_job, random_requantize_job

rng = np.random.default_rng(0)
LATENCIES = {Top.ACCELERATOR: 27, Top.ARRAY: 10, Top.REQUANTIZER: 21, Top.QUANTIZER: 48}


@pytest.mark.parametrize(("side", "least"), [(64, 0.98), (16, 0.60)])
def test_utilization(verilator, side, least):
    job = random_matmul_job(rng, (side, side, side), raw=False)
    [result] = verilator.run([job])
    assert least <= job.macs / (result.cycles * 64) < 1
    verilator.scoreboard.require_agreement()


def test_tiles_and_jobs_leave_no_idle_clock(verilator):
    jobs = [random_matmul_job(rng, (24, 16, 16)) for _ in range(20)]
    seen = verilator.observe(jobs)
    assert seen.streams["s_axis_x"].waits == 0
    assert np.all(np.diff(seen.beat_clocks) == 1)


def test_a_narrow_tile_drains_sooner(verilator):
    seen = verilator.observe([random_matmul_job(rng, (80, 2, 1))])
    assert seen.streams["s_axis_x"].waits == 0


def test_the_latencies_in_the_datasheet(icarus):
    one = MatmulJob([[1]], [[1]])
    jobs = {
        Top.ACCELERATOR: one,
        Top.ARRAY: one,
        Top.REQUANTIZER: random_requantize_job(rng, 40),
        Top.QUANTIZER: random_quantize_job(rng, 200),
    }
    clocks = {top: icarus.observe([job], top).beat_clocks for top, job in jobs.items()}
    assert {top: c[0] - 1 for top, c in clocks.items()} == LATENCIES
    assert all(np.all(np.diff(c) == 1) for c in clocks.values())
