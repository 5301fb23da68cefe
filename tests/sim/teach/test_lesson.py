import re
from fractions import Fraction

import numpy as np
import pytest

from qmac.model import Format
from qmac.sim.engines import SimulationError
from qmac.sim.teach.lesson import exercises, own_example, scale
from qmac.sim.teach.lesson.waveform import first_clock


def test_the_page_is_one_small_file(qmac, tmp_path):
    report = qmac.json("lesson", "-o", "a b/leçon.html", "--range", -2, 6, "--bits", 4, 1.3)
    page = (tmp_path / report["output"]).read_text("utf-8")
    assert report["bytes"] == len(page.encode()) < 2_000_000
    assert len(re.findall("<section", page)) == 8
    assert "S = 0.53333 and Z = −4" in page
    assert not re.search(r'https?:|\b(src|href)="(?!#|data:)|@import|url\(', page)
    assert [path.name for path in tmp_path.rglob("*.*")] == ["leçon.html"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--bits", 4], "needs --range"),
        ([1.5], "needs --range"),
        (["--range", 2, 1], "the lower first"),
        (["--range", 0, 1, "--bits", 17], "from 2 to 16"),
        (["--range", 0, 1, "nan"], "not a finite float32"),
        (["-o", "lesson.pdf"], "must end in .html"),
    ],
)
def test_bad_input_writes_nothing(qmac, tmp_path, arguments, cause):
    assert cause in qmac.refusal("lesson", *arguments)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("low", "high", "format"),
    [(0, 0, Format(2)), (-5, -1, Format(16, False)), (0, 3e38, Format(3)), (-1e-30, 0, Format(5))],
)
def test_any_range_makes_an_example(low, high, format):
    panel = scale.section(own_example(low, high, format))[0]
    codes = [frame["code"] for frame in panel["frames"]]
    assert codes == sorted(codes)
    assert (codes[0], codes[-1]) == (format.qmin, format.qmax)


def drawn(seed):
    return [e for group in exercises.section(seed)["sets"] for e in group["exercises"]]


@pytest.mark.parametrize("seed", range(4))
def test_exercises_are_fair(seed):
    for exercise in drawn(seed):
        problem, q = exercise.problem, exercise.problem.job.quantization
        step = (problem.high - problem.low) / (2**problem.format.bits - 1)
        for rounded in (problem.low / step, problem.values[0] / step):
            assert abs(rounded % 1 - Fraction(1, 2)) >= Fraction(1, 10)

        [right] = [choice for choice in exercise.choices if choice.correct]
        model = {"S": q.scale, "Z": q.zero_point, "q": problem.job.compute().y[0]}[right.quantity]
        assert float(right.answer) == pytest.approx(float(model), rel=0.005)
        assert len({choice.answer for choice in exercise.choices}) == len(exercise.choices) >= 3
        assert all(len(choice.mistakes) == 1 for choice in exercise.choices if not choice.correct)


def test_a_seed_decides_the_exercises():
    first, again, other = ([e.question for e in drawn(seed)] for seed in (1, 1, 2))
    assert first == again
    assert not set(first) & set(other)


def test_a_waveform_that_lacks_the_models_numbers_stops_the_build():
    samples = np.array([0, 5, 7, 0, 5, 7])
    assert first_clock(samples, [5, 7], start=2) == 4
    with pytest.raises(SimulationError):
        first_clock(samples, [5, 8])
