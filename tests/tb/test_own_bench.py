"""What `qmac.tb` offers to users' own benches."""

import os
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

from qmac import tb
from qmac.model import INT8, UINT8, Format, InputError
from qmac.sim.tools.programs import require
from qmac.tb import Datapath
from qmac.tb.coverage.datapath import datapath_bins, datapath_hits
from qmac.tb.device.inputs import Span
from qmac.tb.device.stimulus import steered_inputs
from tests.shared import ROOT

EXAMPLES = ROOT / "docs/examples"


@pytest.mark.parametrize("half", ["half", "half - 1"])
def test_the_documented_bench_passes_its_unit_and_catches_a_wrong_tie(tmp_path, half):
    unit = tmp_path / "unit.v"
    unit.write_text((EXAMPLES / "matmul_unit.v").read_text().replace("+ half)", f"+ {half})"))
    env = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
    env["PATH"] += f"{os.pathsep}{require('iverilog').parent}"
    command = [sys.executable, EXAMPLES / "run_matmul_test.py", unit]
    env["PYTHONDONTWRITEBYTECODE"] = "1"
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    right = half == "half"
    assert (done.returncode == 0, "MismatchError" in done.stdout) == (right, not right)


def test_stimulus_keeps_to_its_spans_and_reaches_ties_and_ends():
    spans = {
        "acc": Span(-(2**19), 2**19 - 1),
        "multiplier": Span(2**14, 2**15 - 1),
        "shift": Span(15, 30),
        "zero_point": Span(-5, 5),
        "bias": Span(-100, 100),
    }
    inputs = steered_inputs(np.random.default_rng(0), 10_001, spans, INT8)
    assert {role: (v.min(), v.max()) for role, v in inputs.items()} == spans
    rows = zip(*(values.tolist() for values in inputs.values()), strict=True)
    exact = [Fraction((a + b) * m, 2**n) + z for a, m, n, z, b in rows]
    assert len(exact) == 10_001
    assert sum(v.denominator == 2 and abs(v) < 127 for v in exact) > 50
    assert {-129, -128, 127, 128} <= set(map(round, exact))


def test_a_datapath_gives_only_jobs_that_it_can_run():
    limits = {"w_zero_point": (0, 0), "multiplier": (0, 65535), "bias": (-9, 9)}
    datapath = Datapath("tflite-micro", Format(4), "wrap", UINT8, Format(4), 20, limits=limits)
    rng = np.random.default_rng(0)
    for job in (datapath.matmul_job(rng, (3, 9, 5)) for _ in range(20)):
        output = job.output
        assert (output.method, output.overflow, output.format) == ("double", "wrap", Format(4))
        assert job.shape == (3, 5) and job.x.dtype == np.uint8 and abs(job.w + 0.5).max() < 8
        assert not job.w_zero_point.any() and abs(job.bias).max() <= 9
        assert output.multiplier.max() <= 65535
    assert abs(datapath.requantize_job(rng).acc + 0.5).max() < 2**19


def test_the_manual_shows_the_bench_that_is_run():
    assert (EXAMPLES / "matmul_test.py").read_text() in (ROOT / "docs/checking.md").read_text()


PLAIN = dict.fromkeys(["x_zero_point", "w_zero_point", "bias"], 0)


@pytest.mark.parametrize(
    ("limits", "ends"),
    [(PLAIN, (-128 * 127, 128 * 128)), ({"bias": 0}, (-255 * 255, 255 * 255))],
)
def test_jobs_reach_the_largest_and_smallest_sums(limits, ends):
    datapath, rng = Datapath(limits=limits), np.random.default_rng(0)
    sums = np.array([datapath.matmul_job(rng, (4, 64, 4), True).compute().y for _ in range(40)])
    assert (sums.min(), sums.max()) == (64 * ends[0], 64 * ends[1])


@pytest.mark.parametrize("kind", ["matmul", "requantize", "quantize"])
@pytest.mark.parametrize("per_channel", [True, False])
def test_jobs_keep_to_the_shape_and_reach_the_bins(kind, per_channel):
    shape = (2, (3, 9), range(2, 7, 2)) if kind == "matmul" else ((1, 40),)
    limits = {"w": (-127, 127), "shift": (20, 40), "bias": (-999, 999)}
    datapath = Datapath(limits=limits, kind=kind, shape=shape, per_channel=per_channel)
    rng = np.random.default_rng(0)
    jobs = [datapath.job(rng) for _ in range(150)]
    largest = [sizes[-1] for sizes in datapath.sizes]
    jobs += [datapath.job(rng, largest) for _ in range(30)]
    assert all(map(datapath.admits, jobs))
    hits = datapath_hits(datapath, jobs)
    assert [name for name in datapath_bins(datapath) if not hits[name]] == []
    if kind != "quantize":
        assert any(job.output.multiplier.size > 1 for job in jobs) == per_channel


RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "call",
    [
        lambda: Datapath(format="eight"),
        lambda: Datapath(profile=3),
        lambda: Datapath(acc_bits=20.5),
        lambda: Datapath(limits=[("bias", 0)]),
        lambda: Datapath(limits={"bias": (0.5, 1)}),
        lambda: Datapath(limits={"bias": (1, 2, 3)}),
        lambda: Datapath(shape=(4, 4)),
        lambda: Datapath(raw="no"),
        lambda: Datapath().matmul_job(0),
        lambda: Datapath().matmul_job(RNG, (2, 2.5, 2)),
        lambda: Datapath().requantize_job(RNG, "many"),
        lambda: Datapath().quantize_job(RNG, 2.5),
        lambda: tb.random_codes(7, 3, INT8),
        lambda: tb.random_codes(RNG, 2.5, INT8),
        lambda: tb.random_matmul_job(RNG, (1, 2)),
        lambda: tb.random_requantize_job(None),
        lambda: tb.random_quantize_job(RNG, code_bits="8"),
        lambda: tb.random_requantization(RNG, 0),
        lambda: tb.steered_accumulators(RNG, (3,), 0.5),
        lambda: tb.steered_reals(RNG, 3, 0.5),
        lambda: tb.Scoreboard().compare("job", [1]),
        lambda: tb.Scoreboard().compare(tb.random_requantize_job(RNG, 1), ["1"]),
    ],
)
def test_a_wrong_type_is_refused(call):
    with pytest.raises(InputError):
        call()


def test_a_format_may_be_a_numpy_type_or_a_name():
    assert Datapath(format=np.uint8, x_format="int4") == Datapath(format=UINT8, x_format=Format(4))
