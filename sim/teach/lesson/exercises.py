"""Section 8: exercises drawn from a seed, each with the mark scheme of `qmac explain`."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

from ....model import Case, Format, Overflow
from ....model.scaling import Scaling
from ..explanation import Step
from ..figures import figure, in_full, sum_text
from ..mark_scheme import MarkScheme
from ..marking import Marker
from ..paper import PaperWorking, right_ways
from ..problem import pose
from ..scale_steps import scale_section
from ..sum_marking import final_sum, sum_scheme, width_for
from ..sums import explain_sum
from ..value_steps import value_section
from .scale import ScaleExample

SETS = 5
_CLEAR_OF_TIES = Fraction(1, 10)
# How a question about a range ends, its mark scheme and its working.
_Posed = tuple[str, MarkScheme, list[Step]]
_Quantizing = Callable[[PaperWorking, Fraction], _Posed | None]


@dataclass(frozen=True)
class Exercise:
    question: str
    scheme: MarkScheme
    working: list[Step]
    section: str
    fields: dict[str, object]
    """Those that pose the same problem in that section of the page."""


def section(seed: int) -> dict[str, Any]:
    rng = random.Random(seed)
    return {"seed": seed, "sets": [_draw_set(rng, number) for number in range(SETS)]}


def _draw_set(rng: random.Random, number: int) -> list[Exercise]:
    """Every other set has unsigned codes, and asks for the width of a sum of products."""
    odd = number % 2 == 1
    quantizing: list[_Quantizing] = [_scale, _zero_point, _code_inside, _saturated, _wrapped]
    kinds: list[Callable[[random.Random], Exercise | None]] = [
        *(partial(_quantization, kind, not odd) for kind in quantizing),
        *(partial(_overflowing_sum, mode) for mode in Overflow),
        _width_of_products if odd else _width_of_terms,
    ]
    exercises = []
    for kind in kinds:
        while not (exercise := kind(rng)):  # until the numbers make a fair exercise
            pass
        exercises.append(exercise)
    return exercises


def _quantization(kind: _Quantizing, signed: bool, rng: random.Random) -> Exercise | None:
    low, high, r = -rng.randint(20, 400), rng.randint(50, 600), rng.randint(-700, 900)
    example = ScaleExample((low / 100, high / 100), Format(rng.randint(3, 5), signed), [r / 100])
    mode = Overflow.WRAP if kind is _wrapped else Overflow.SATURATE
    scaling = Scaling(example.format.bits, signed, range=(low / 100, high / 100), overflow=mode)
    [problem] = pose(Case({"x": example.values}), scaling)
    paper, value = PaperWorking(problem), Fraction(r, 100)
    if not paper.zero_point or not (posed := kind(paper, value)) or not _is_clear(paper, value):
        return None
    ending, scheme, working = posed
    codes = f"{example.format.bits} {example.fields['sign']} bits"
    question = f"Reals from {in_full(paper.low)} to {in_full(paper.high)} go in {codes}{ending}"
    fields = example.fields | {"mode": mode, "r": in_full(value)}
    return Exercise(question, scheme, working, "scale", fields)


def _is_clear(paper: PaperWorking, r: Fraction) -> bool:
    """Whether nothing is near a tie, so that every way of working gives the same answers."""
    rounded = (paper.unrounded_zero_point, r / paper.scale)
    results = {(way.zero_point, way.unclamped(r)) for way, _ in right_ways(paper.problem)}
    return len(results) == 1 and all(abs(v % 1 - Fraction(1, 2)) >= _CLEAR_OF_TIES for v in rounded)


def _scale(paper: PaperWorking, r: Fraction) -> _Posed:
    scheme, working = Marker(paper.problem).scale_scheme(), scale_section(paper.problem).steps
    return ". What is S, to three digits or as a fraction?", scheme, working[:2]


def _zero_point(paper: PaperWorking, r: Fraction) -> _Posed:
    scheme = Marker(paper.problem, given=["S"]).zero_point_scheme()
    return f", so S = {figure(paper.scale)}. What is Z?", scheme, scale_section(paper.problem).steps


def _code_inside(paper: PaperWorking, r: Fraction) -> _Posed | None:
    return _code(paper, r, "") if paper.low < r < paper.high else None


def _saturated(paper: PaperWorking, r: Fraction) -> _Posed | None:
    return _code(paper, r, "Codes saturate. ") if _modes_differ(paper, r) else None


def _wrapped(paper: PaperWorking, r: Fraction) -> _Posed | None:
    return _code(paper, r, "Codes wrap. ") if _modes_differ(paper, r) else None


def _modes_differ(paper: PaperWorking, r: Fraction) -> bool:
    return len({paper.fit(paper.unclamped(r), mode) for mode in Overflow}) > 1


def _code(paper: PaperWorking, r: Fraction, mode: str) -> _Posed:
    given = f"S = {figure(paper.scale)} and Z = {paper.zero_point}"
    return (
        f", so {given}. {mode}What is the code of {in_full(r)}?",
        Marker(paper.problem, given=["S", "Z"]).code_scheme(0),
        value_section(paper.problem, 0, paper.code(r)).steps,
    )


def _overflowing_sum(mode: Overflow, rng: random.Random) -> Exercise | None:
    """Saturating, wrapping, and saturating only at the end all give different answers."""
    format = Format(rng.choice((8, 8, 10)))
    terms = [5 * rng.randint(format.qmin // 5, format.qmax // 5) for _ in range(4)]
    ends = [final_sum(terms, format, each) for each in Overflow]
    if not all(terms) or len({*ends, sum(terms), final_sum([sum(terms)], format, mode)}) < 3:
        return None
    if mode is Overflow.SATURATE and ends[0] in (format.qmin, format.qmax):
        return None
    question = (
        f"An accumulator of {format.bits} signed bits {mode}s. It adds {sum_text(terms)}, in that "
        "order. What does it hold at the end?"
    )
    limits, *by_mode, _ = explain_sum(terms, format.bits).sections
    working = limits.steps + by_mode[list(Overflow).index(mode)].steps
    return _of_sum(question, sum_scheme(terms, format, mode), working, terms, format)


def _width_of_terms(rng: random.Random) -> Exercise | None:
    """The widest partial sum needs more bits than the total, or than any term."""
    size = rng.choice((12, 50, 200, 900))
    terms = [10 * rng.randint(-size, size) for _ in range(4)]
    if not all(terms) or any(width_for([t]) >= width_for(terms) for t in (*terms, sum(terms))):
        return None
    return _width(f"An accumulator adds {sum_text(terms)}, in that order.", terms)


def _width_of_products(rng: random.Random) -> Exercise | None:
    count, x, w = rng.choice((9, 25, 27, 49, 64, 100)), *rng.choices((7, 15, 100, 127), k=2)
    setting = f"An accumulator adds {count} products, each as large as {x} * {w}."
    return _width(setting, [x * w] * count)


def _width(setting: str, terms: list[int]) -> Exercise | None:
    if (bits := width_for(terms)) <= 8:
        return None
    question = f"{setting} How many signed bits does it need, at the least, never to overflow?"
    working, format = explain_sum(terms).sections[-1].steps[-1:], Format(bits)
    return _of_sum(question, sum_scheme(terms, format, "bits"), working, terms, format)


def _of_sum(
    question: str, scheme: MarkScheme, working: list[Step], terms: list[int], format: Format
) -> Exercise:
    fields: dict[str, object] = {"terms": sum_text(terms), "sum-bits": format.bits}
    return Exercise(question, scheme, working, "accumulator", fields)
