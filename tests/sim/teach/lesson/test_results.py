"""What the page works out, against Icarus, `qmac explain` and the model."""

import random
from fractions import Fraction

import numpy as np
import pytest

from qmac.model import Format, MatmulJob, fit
from qmac.model.formats import ACCUMULATOR_BITS
from qmac.model.lectures import tensor_examples
from qmac.model.network import digits, run_network
from qmac.sim.engines import Build, RtlEngine
from qmac.sim.teach import explain, explain_sum
from qmac.sim.teach.answers import Answer
from qmac.sim.teach.figures import figure, sum_text
from qmac.sim.teach.lesson import exercises
from tests.sim.teach.lesson.driving import MODES, SEED, follow, numbers, pose
from tests.sim.teach.typed import TYPED

pytestmark = pytest.mark.browser

# A thousand problems go through Icarus: 600 values, and 50 sums and 30 matmuls at each width.
VALUES, SUMS, MATMULS = 600, 50, 30
WIDTHS = (8, 11, 16, 17, 32)
WORKING = ".working :is(h3, dt, dd)"


def working(explanation):
    """Its texts in order, but for the step that says what a simulator gave."""
    return [
        text
        for title, steps in explanation.sections
        for text in (title, *(part for step in steps if step.label != "icarus" for part in step))
    ]


def random_value(rng):
    """Round numbers, which make ties, and others; mostly near the range, and some far past it."""
    bits, signed = rng.choice((2, 3, 4, 8, rng.randint(2, 16))), rng.random() < 0.6
    scheme = "absmax" if rng.random() < 0.15 else "zero-point"
    size, unit = rng.choice((8, 30, 999, 10**9)), rng.choice((0, -1, -1, -2, rng.randint(-30, 20)))
    lowest = 0 if scheme == "absmax" and not signed else -size
    low, high = sorted(rng.randint(lowest, size) for _ in range(2))
    far = rng.choice((0, 0, 0, 0, rng.randint(1, 8)))
    r = f"{5 * rng.randint(-3 * size, 3 * size)}e{unit - 1 + far}"
    return {
        **{"low": f"{low}e{unit}", "high": f"{high}e{unit}", "r": r, "bits": bits},
        **{"sign": "signed" if signed else "unsigned", "scheme": scheme, "mode": rng.choice(MODES)},
    }


@pytest.fixture(scope="module")
def values():
    """Problems for section 1, each explained with Icarus's codes."""
    rng = random.Random(0)
    with RtlEngine("icarus", Build(code_bits=16)) as icarus:
        return [
            (
                p := random_value(rng),
                explain(
                    float(p["r"]),
                    range=(float(p["low"]), float(p["high"])),
                    bits=p["bits"],
                    signed=p["sign"] == "signed",
                    scheme=p["scheme"],
                    overflow=p["mode"],
                    engine=icarus,
                ),
            )
            for _ in range(VALUES)
        ]


def test_values_are_worked_as_explain_and_icarus_work_them(any_page, values):
    selectors = f"#scale {WORKING}", "#scale .story :is(.saturate, .wrap)"
    shown = pose(any_page, [problem for problem, _ in values], *selectors)
    for (problem, expected), (steps, codes) in zip(values, shown, strict=True):
        assert steps == working(expected), problem
        assert list(map(int, codes)) == expected.results["saturated"] + expected.results["wrapped"]
    labels = {step.label for _, e in values for section in e.sections for step in section.steps}
    assert {"float32", "order", "tie", "unwidened", "by hand", "widen"} <= labels


def check_sums(page, sums, bits, engine=None):
    problems = [{"terms": sum_text(terms), "sum-bits": bits} for terms in sums]
    waves = (f"#accumulator .wave.{mode} i" for mode in MODES)
    shown = pose(page, problems, f"#accumulator {WORKING}", *waves)
    for terms, (steps, saturated, wrapped) in zip(sums, shown, strict=True):
        expected = explain_sum(terms, bits, engine)
        assert steps == working(expected)
        assert list(map(int, saturated)) == [0, *expected.results["saturated"]]
        assert list(map(int, wrapped)) == [0, *expected.results["wrapped"]]


def check_matmuls(page, rng, count, bits, run):
    def codes(*shape):
        size = min(2 ** (bits // 2 + 1), 256)
        low = rng.choice((0, -size // 2))
        return rng.integers(low, low + size, shape).astype(np.int8 if low else np.uint8)

    def typed(matrix):
        return "\n".join(" ".join(map(str, row)) for row in matrix)

    jobs = [
        MatmulJob(codes(m, k), codes(k, n), acc_bits=bits, acc_overflow=MODES[i % 2])
        for i, (m, k, n) in enumerate(rng.integers(1, (5, 9, 5), (count, 3)))
    ]
    at_the_end = {"array-bits": bits, "array-clock": 99}
    problems = [
        {"x": typed(job.x), "w": typed(job.w), "array-mode": job.acc_overflow, **at_the_end}
        for job in jobs
    ]
    shown = pose(page, problems, "#array .cell b", "#array .cell.overflowed b")
    for result, (sums, overflowed) in zip(run(jobs), shown, strict=True):
        assert list(map(int, sums)) == result.y.ravel().tolist()
        assert list(map(int, overflowed)) == result.y[result.acc_overflowed].tolist()


@pytest.mark.parametrize("bits", WIDTHS)
def test_sums_and_matmuls_come_out_as_on_icarus(page, bits):
    rng, size = np.random.default_rng(bits), min(2 ** (bits // 2), 128)
    sums = [
        (rng.integers(2 * size, size=n) * rng.integers(-size, size, n)).tolist()
        for n in rng.integers(1, 16, SUMS)
    ]
    with RtlEngine("icarus", Build(2, 2, bits, lanes=2)) as icarus:
        check_sums(page, sums, bits, icarus)
        check_matmuls(page, rng, MATMULS, bits, icarus.run)


def test_every_width_equals_the_model_on_terms_of_any_size(any_page):
    rng = np.random.default_rng(1)
    for bits in ACCUMULATOR_BITS:
        sizes = 2 ** (bits - 1), 2**31
        check_sums(any_page, [rng.integers(-size, size, 6).tolist() for size in sizes], bits)
        check_matmuls(any_page, rng, 2, bits, lambda jobs: [job.compute() for job in jobs])


def test_the_clamp_gives_the_models_codes_and_bits(page):
    cases = [
        (format, whole)
        for format in (Format(bits, signed) for bits in (2, 3, 8, 16) for signed in (True, False))
        for edge in (format.qmin, format.qmax, 1 - 2**31, 2**31 - 2, 159)
        for whole in (edge - 1, edge, edge + 1)
    ]
    problems = [
        {"code-bits": f.bits, "code-sign": "signed" if f.signed else "unsigned", "whole": whole}
        for f, whole in cases
    ]
    shown = pose(page, problems, *(f".bits .{mode} :is(.bit, .reads)" for mode in MODES))
    for (format, whole), rows in zip(cases, shown, strict=True):
        codes = (int(fit(whole, format, mode).values) for mode in MODES)
        assert rows == [[*np.binary_repr(code, format.bits), str(code)] for code in codes]


def test_numbers_are_read_as_the_command_reads_them(any_page):
    read = "t => t.map(x => Object.values(readAnswer(x, true)).map(f => `${f.top}/${f.bottom}`))"
    for text, parts in zip(TYPED, any_page.evaluate(read, list(TYPED)), strict=True):
        answer = Answer.read(text, is_scale=True)
        assert list(map(Fraction, parts)) == [answer.value, answer.last_place]


def test_exercises_are_marked_as_the_command_marks_them(page):
    drawn = [exercise for group in exercises.section(SEED)["sets"] for exercise in group]
    for index, exercise in enumerate(drawn):
        scheme = exercise.scheme
        likely = {Fraction(o.gives) for group in scheme.groups for o in group} | {Fraction(12345)}
        tries = [text for v in likely for text in (str(v), figure(v, 3), f"{float(v):.1f}")]
        script = "([i, tries]) => tries.map(text => mark(exercises[i].scheme, text))"
        for text, shown in zip(tries, page.evaluate(script, [index, tries]), strict=True):
            mark = scheme.mark(Answer.read(text))
            solution = "" if shown["correct"] else f" {scheme.solution}"
            assert (shown["correct"], shown["text"] + solution) == (mark.correct, mark.text)


def test_rounding_shows_where_runtimes_disagree(page):
    half_even = page.locator(".ties tr", has_text="half-even").locator("td")
    assert numbers(half_even) == [-2, -2, 0, 0, 2, 2, 0, 0]
    for acc, codes in {5: [1, 1, 1, 2, 2], -6: [-2, -2, -1, -2, -1]}.items():
        assert numbers(follow(page, "rounding", acc=acc).locator(".runtimes:visible b")) == codes


def test_outliers_show_the_lectures_errors_and_the_cure(page):
    printed = {example.name: example.printed["mse"] for example in tensor_examples()}
    errors = numbers(page.locator("#outliers .story:visible b"))
    assert errors == pytest.approx([printed["outlier-absmax"], printed["outlier-zero-point"]], 0.01)
    page.get_by_role("radiogroup", name="Cure").get_by_text("Outliers set apart").click()
    assert page.locator(".in-float:visible").count() == 8


def test_accuracy_is_the_classifiers(page):
    network, samples, labels = digits()
    for bits in (8, 14, 16, 22):
        figure = follow(page, "cost", cost_bits=bits).locator("[data-when]:visible")
        runs = (run_network(network, samples, acc_bits=bits, acc_overflow=m) for m in MODES)
        accuracies = [100 * np.mean(run.predictions == labels) for run in runs]
        assert numbers(figure.locator("h3 span")) == pytest.approx(accuracies, abs=0.051)
        assert (figure.locator(".digit").count() == 0) == (bits == 22)
