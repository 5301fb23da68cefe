"""Clock counts, which do not depend on the machine."""

import re

import numpy as np
import pytest
from amaranth.hdl import Fragment

from qmac.model import MatmulJob
from qmac.rtl import timing
from qmac.rtl.tops import TOPS
from qmac.sim.engines import Build, RtlEngine, Top
from qmac.tb import random_matmul_job, random_quantize_job, random_requantize_job
from tests.shared import ROOT

SMALL = Build(2, 2, lanes=1)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def datasheet_latency(top):
    datasheet = (ROOT / "docs/hardware.md").read_text()
    return int(re.search(rf"^\| `{top.module}` \|.*\| (\d+) \|", datasheet, re.MULTILINE)[1])


@pytest.mark.parametrize(("side", "least"), [(64, 0.98), (16, 0.55)])
def test_utilization(verilator, rng, side, least):
    job = random_matmul_job(rng, (side, side, side), raw=False)
    [result] = verilator.run([job])
    assert least <= timing.utilization(job.macs, result.cycles, Build()) < 1
    assert [result.cycles] == timing.cycles([(side, side, side)], Top.ACCELERATOR, Build())


def test_tiles_and_jobs_leave_no_idle_clock(verilator, rng):
    jobs = [random_matmul_job(rng, (24, 16, 16)) for _ in range(20)]
    seen = verilator.observe(jobs)
    assert seen.streams["s_axis_x"].waits == 0
    assert np.all(np.diff(seen.beat_clocks) == 1)


def test_a_narrow_tile_drains_sooner(verilator, rng):
    seen = verilator.observe([random_matmul_job(rng, (80, 2, 1))])
    assert seen.streams["s_axis_x"].waits == 0


@pytest.mark.parametrize("top", Top)
def test_the_latency_is_the_datasheets(rng, top):
    make = {Top.REQUANTIZER: random_requantize_job, Top.QUANTIZER: random_quantize_job}
    job = make[top](rng, 200) if top in make else MatmulJob([[1]], [[1]])
    with RtlEngine("icarus", SMALL) as engine:
        clocks = engine.observe([job], top).beat_clocks
    assert clocks[0] - 1 == datasheet_latency(top) == timing.LATENCY[top]
    assert np.all(np.diff(clocks) == 1)


@pytest.mark.parametrize("top", Top)
def test_the_latencies_that_the_units_state_add_up(top):
    # The queue takes two clocks, and a drain begins a clock after its tile's last beat.
    others = 3 if top in (Top.ACCELERATOR, Top.ARRAY) else 2
    component = TOPS[top](SMALL)
    Fragment.get(component, None)  # Amaranth warns of a component that is never elaborated
    assert component.latency + others == timing.LATENCY[top]


@pytest.mark.parametrize(
    ("top", "build"),
    [
        (Top.ACCELERATOR, SMALL),
        (Top.ARRAY, Build(2, 6, acc_bits=18, lanes=4)),
        (Top.ARRAY, Build(3, 5, lanes=1)),
    ],
    ids=str,
)
def test_the_cycles_of_matmuls_are_predicted(rng, top, build):
    shapes = [tuple(rng.integers(1, 14, 3).tolist()) for _ in range(25)]
    jobs = [
        MatmulJob(np.ones((m, k), "i1"), np.ones((k, n), "i1"), acc_bits=build.acc_bits)
        for m, k, n in shapes
    ]
    with RtlEngine("icarus", build) as engine:
        results = engine.observe(jobs, top).results
    assert [result.cycles for result in results] == timing.cycles(shapes, top, build)


@pytest.mark.parametrize(
    ("top", "make"),
    [(Top.REQUANTIZER, random_requantize_job), (Top.QUANTIZER, random_quantize_job)],
)
def test_the_cycles_of_elementwise_jobs_are_predicted(icarus, rng, top, make):
    jobs = [make(rng, size) for size in (1, 7, 130, 4)]
    predicted = timing.cycles([job.shape for job in jobs], top, Build())
    assert [result.cycles for result in icarus.observe(jobs, top).results] == predicted
