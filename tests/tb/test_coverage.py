"""Bins are hit by what they name, and by nothing else."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from qmac.model import (
    MatmulJob,
    Quantization,
    QuantizeJob,
    QuantizeMethod,
    Requantization,
    RequantizeJob,
    Rounding,
    get_profile,
)
from qmac.rtl.ports import Build, Top
from qmac.tb import Traffic
from qmac.tb.coverage.bins import Coverage, plan_bins, sample
from qmac.tb.stimulus.edge_sums import edge_matmul_jobs
from qmac.tb.stimulus.faint_cases import faint_quantize_job
from qmac.tb.stimulus.hard_cases import _near_midpoints
from qmac.tb.stimulus.random_jobs import overflowing_matmul_job
from qmac.tb.streams.packing import top_for
from qmac.tb.streams.playback import Observation
from qmac.tb.streams.protocol import StreamCounts


def bins(job, group, result=None):
    streams = {"m_axis_y": StreamCounts(1, 0, 0)}
    seen = Observation([result or job.compute()], streams, None, np.ones(1))
    hits = sample(top_for(job), Build(), [job], seen)
    return {name.split(", ", 1)[1]: n for name, n in hits.items() if name.startswith(f"{group}:")}


def test_ties_and_their_neighbours():
    # In 32nds: 2.5, just under it, 2.25, -1.5, and a tie that saturation hides.
    job = RequantizeJob([80, 79, 72, -48, 32 * 500 + 16], Requantization(1, 5, rounding="half-up"))
    assert bins(job, "rounding") == {
        "half-up, positive, tie": 1,
        "half-up, positive, just below a tie": 1,
        "half-up, negative, tie": 1,
    }


def test_range_ends_count_only_with_the_flag_that_was_observed():
    job = QuantizeJob([127, 128, 129, -129], Quantization(1), overflow="wrap")
    ends = {"wrap, signed, at qmax", "wrap, signed, one past qmax", "wrap, signed, one past qmin"}
    assert bins(job, "range_end") == dict.fromkeys(ends, 1)
    unflagged = replace(job.compute(), overflowed=np.zeros(4, bool))
    assert bins(job, "range_end", unflagged) == {"wrap, signed, at qmax": 1}


def test_float_classes():
    job = QuantizeJob([-0.0, 1e-40, np.inf, 1, 2], Quantization(1))
    assert bins(job, "float_class") == {
        "divide, set, zero": 1,
        "divide, clear, subnormal": 1,
        "divide, clear, infinite": 1,
        "divide, clear, normal": 2,
    }


def test_the_underflow_limit_counts_only_where_floor_shows_it():
    modes = {"quantize_method": QuantizeMethod.DIVIDE, "quantize_rounding": Rounding.FLOOR}
    floor = replace(get_profile("onnxruntime"), **modes)
    scales = Quantization([2 - 2**-20, 2, 2 + 2**-20, 3, 2])
    job = QuantizeJob(np.array([-1, -1, -1, -1, 1]) * 2.0**-149, scales, floor)
    assert job.compute().y.tolist() == [-1, 0, 0, 0, 0]
    places = ("just above", "at the limit", "just below")
    assert bins(job, "underflow") == {f"divide, floor, set, subnormal, {p}": 1 for p in places}


def test_faint_jobs_fill_the_underflow_bins_and_show_both_outcomes():
    rng = np.random.default_rng(0)
    for method in (QuantizeMethod.DIVIDE, QuantizeMethod.MULTIPLY):
        job = faint_quantize_job(rng, 2048, method)
        assert len(bins(job, "underflow")) == 6
        assert 0.3 < np.mean(job.compute().y == -1) < 0.7


@pytest.mark.parametrize("mode", ["saturate", "wrap"])
def test_overflow_and_recovery(mode):
    def sums(*terms, bias=0):
        ones = np.ones((len(terms), 1), int)
        job = MatmulJob([terms], ones, bias=bias, acc_bits=8, acc_overflow=mode)
        return {name.removeprefix(f"{mode}, ") for name in bins(job, "accumulator")}

    assert sums(100, 100, -100) == {"products overflow up", "recovers"}
    assert sums(100, -100, 100) == set()
    assert sums(-100, bias=-28) == {"at min"}
    assert sums(100, bias=28) == {"one past max", "bias overflows"}


def test_stalls_and_resets_come_from_the_streams(verilator):
    job = RequantizeJob(np.arange(400), Requantization(1, 2))

    def events(traffic):
        hits = sample(Top.REQUANTIZER, Build(), [job], verilator.observe([job], None, traffic))
        return {name.split(", ", 1)[1] for name in hits if "stalls:" in name or "reset:" in name}

    assert events(Traffic()) == set()
    assert events(Traffic(0.8, stalled=("m_axis_y",))) == {
        "m_axis_y, by the sink",
        "s_axis_acc, by the sink",
    }
    for clocks, phase in {0: "idle", 3: "filling", 60: "streaming", 103: "draining"}.items():
        assert events(Traffic(reset_after=clocks)) == {phase}


def test_the_plan_holds_only_what_the_hardware_can_reach():
    coverage = Coverage(plan_bins(Top.ARRAY, Build(1, 1, acc_bits=8)))
    assert all(": array" in name for name in coverage.bins)
    assert "tiles" not in coverage.groups
    assert (coverage.fraction, coverage.holes) == (0, list(coverage.bins))


@pytest.mark.parametrize("acc_bits", [8, 17, 24])
def test_the_overflowing_job_overflows_both_ways(acc_bits):
    job = overflowing_matmul_job(np.random.default_rng(0), (1, 2), acc_bits, "saturate")
    assert job.compute().acc_overflowed.all()
    assert {"saturate, products overflow up", "saturate, products overflow down"} <= {
        *bins(job, "accumulator")
    }


@pytest.mark.parametrize("acc_bits", [19, 24])
@pytest.mark.parametrize("mode", ["saturate", "wrap"])
def test_the_edge_jobs_take_every_cell_over_its_end(acc_bits, mode):
    jobs = edge_matmul_jobs(np.random.default_rng(0), (3, 2), acc_bits, mode, first_up=True)
    both_ways = {f"{mode}, products overflow {way}": 3 for way in ("up", "down")}
    for job, ending in zip(jobs, ("only the last product overflows", "recovers"), strict=True):
        assert bins(job, "accumulator") == both_ways | {f"{mode}, {ending}": 6}


@pytest.mark.parametrize("divide", [True, False])
def test_hard_operands_lie_beside_a_midpoint(divide):
    close = 0
    for r, factor in zip(*_near_midpoints(np.random.default_rng(0), 200, divide), strict=True):
        exact = Fraction(int(r), int(factor)) if divide else Fraction(int(r) * int(factor))
        in_last_places = exact / Fraction(2) ** (int(np.frexp(float(exact))[1]) - 24)
        close += abs(in_last_places % 1 - Fraction(1, 2)) < Fraction(1, 4096)
    assert close > 30  # by chance it would be one in 2,000
