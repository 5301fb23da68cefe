"""Section 8: exercises drawn from a seed, whose wrong choices are the lecture's mistakes."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from ....model import Case
from ....model.scaling import Scaling
from ..explanation import Step
from ..figures import figure, in_full
from ..marking import Mark, mark
from ..mistakes import Mistake, code_mistakes, scale_mistakes, zero_point_mistakes
from ..pencil import LECTURE_DIGITS, Pencil, right_ways
from ..problem import Problem, pose
from ..scale_steps import scale_section
from ..value_steps import value_section

SETS = 5
_CLEAR_OF_TIES = Fraction(1, 10)


@dataclass(frozen=True)
class Exercise:
    problem: Problem
    question: str
    choices: list[Mark]
    working: list[Step]


def section(seed: int) -> dict[str, Any]:
    rng = random.Random(seed)
    kinds = (_find_scale, _find_zero_point, _code_inside, _code_outside)
    sets = [
        {"name": f"Set {number + 1}", "exercises": [_draw(kind, rng) for kind in kinds]}
        for number in range(SETS)
    ]
    return {"seed": seed, "sets": sets}


_Kind = Callable[[Pencil, Fraction], Exercise | None]


def _draw(kind: _Kind, rng: random.Random) -> Exercise:
    """Draw numbers until they make a fair exercise of this kind."""
    while True:
        low, high, r = -rng.randint(20, 250), rng.randint(100, 600), rng.randint(-400, 800)
        scaling = Scaling(rng.choice((2, 3, 4)), range=(low / 100, high / 100))
        [problem] = pose(Case({"x": [r / 100]}), scaling)
        pencil, value = Pencil(problem), Fraction(r, 100)
        if -low < high and _is_clear(pencil, value) and (exercise := kind(pencil, value)):
            rng.shuffle(exercise.choices)
            return exercise


def _is_clear(pencil: Pencil, r: Fraction) -> bool:
    """Whether nothing is near a tie, so that every way of working gives the same answers."""
    rounded = (pencil.unrounded_zero_point, r / pencil.scale)
    results = {(way.zero_point, way.unclamped(r)) for way, _ in right_ways(pencil.problem)}
    return len(results) == 1 and all(abs(v % 1 - Fraction(1, 2)) >= _CLEAR_OF_TIES for v in rounded)


def _find_scale(pencil: Pencil, r: Fraction) -> Exercise | None:
    choices = _choices(pencil.problem, "S", pencil.scale, scale_mistakes(pencil))
    working = scale_section(pencil.problem).steps[:2]
    return _exercise(pencil, f"{_setting(pencil)}. What is S?", choices, working)


def _find_zero_point(pencil: Pencil, r: Fraction) -> Exercise | None:
    choices = _choices(pencil.problem, "Z", pencil.zero_point, zero_point_mistakes(pencil))
    question = f"{_setting(pencil)}, so S = {figure(pencil.scale)}. What is Z?"
    return _exercise(pencil, question, choices, scale_section(pencil.problem).steps)


def _code_inside(pencil: Pencil, r: Fraction) -> Exercise | None:
    return _find_code(pencil, r) if pencil.low < r < pencil.high else None


def _code_outside(pencil: Pencil, r: Fraction) -> Exercise | None:
    return _find_code(pencil, r) if pencil.unclamped(r) != pencil.code(r) else None


def _find_code(pencil: Pencil, r: Fraction) -> Exercise | None:
    code = pencil.code(r)
    first_of_each = {m.name: m for m in reversed(code_mistakes(pencil, r))}
    slips = [m for m in first_of_each.values() if m.gives != code or pencil.unclamped(r) != code]
    question = (
        f"{_setting(pencil)}, so S = {figure(pencil.scale)} and Z = {pencil.zero_point}. "
        f"What is the code of {in_full(r)}?"
    )
    working = value_section(pencil.problem, 0, code).steps
    choices = _choices(pencil.problem, "q", code, slips) if len(slips) > 1 else []
    return _exercise(pencil, question, choices, working)


def _setting(pencil: Pencil) -> str:
    bits = pencil.problem.format.bits
    return f"Reals from {in_full(pencil.low)} to {in_full(pencil.high)} go in {bits} signed bits"


def _choices(
    problem: Problem, quantity: str, right: Fraction | int, mistakes: list[Mistake]
) -> list[Mark]:
    """The right answer and each mistake's, marked. Empty if any two could be confused."""
    answers = [figure(v, LECTURE_DIGITS) for v in (right, *(m.gives for m in mistakes))]
    marks = [mark(problem, {quantity: answer})[0] for answer in answers]
    named = [choice.mistakes for choice in marks[1:]]
    return marks if marks[0].correct and named == [[m.name] for m in mistakes] else []


def _exercise(
    pencil: Pencil, question: str, choices: list[Mark], working: list[Step]
) -> Exercise | None:
    return Exercise(pencil.problem, question, choices, working) if choices else None
