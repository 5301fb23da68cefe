"""Branches and loops. Their operands are those of one inference, and so are their bodies'."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...arrays import Array, require_size, scalar
from ...errors import InputError
from ..graph import axis_of
from ..operators import BodyRunner, ControlFlow

MAX_ITERATIONS = 1 << 20


class Branch(ControlFlow):
    """The first body if the operand is true, and otherwise the second."""

    repeats = False

    def run(self, run_body: BodyRunner, *operands: Array) -> Sequence[Array]:
        return run_body(0 if scalar("its condition", operands[0]) else 1, [])


@dataclass(frozen=True, eq=False)
class Loop(ControlFlow):
    """The operands are a limit to the iterations, whether to start, and the carried values.

    The body takes the iteration's number in place of the limit. It gives whether to go on, the
    carried values, and then values to gather along a new first axis.
    """

    carried: int
    number_rank: int
    """Of the iteration's number, as the body takes it."""
    condition_rank: int
    never_run: tuple[Array, ...]
    """What is gathered if there is no iteration."""

    def run(self, run_body: BodyRunner, *operands: Array) -> Sequence[Array]:
        limit, go_on, *state = operands[: 2 + self.carried]
        gathered: list[Sequence[Array]] = []
        most, number = scalar("its limit", limit), np.zeros((1,) * (1 + self.number_rank), np.int64)
        condition = (1,) * (1 + self.condition_rank)
        while len(gathered) < most and scalar("its condition", go_on):
            if len(gathered) == MAX_ITERATIONS:
                raise InputError(f"it goes on past the limit of {MAX_ITERATIONS:,} iterations")
            number = number.copy()
            number.fill(len(gathered))
            go_on, *results = run_body(0, [number, go_on.reshape(condition), *state])
            state = results[: self.carried]
            gathered.append(results[self.carried :])
        each = (_stacked(values, Course()) for values in zip(*gathered, strict=True))
        return [*state, *(each if gathered else self.never_run)]


class Course(NamedTuple):
    """The way in which iterations go through a tensor."""

    axis: int = 0
    backwards: bool = False


@dataclass(frozen=True, eq=False)
class Scan(ControlFlow):
    """The operands are the carried values, and then tensors of which the body takes a slice each.

    The body gives the carried values, and then a slice of each further output.
    """

    carried: int
    reading: tuple[Course, ...]
    writing: tuple[Course, ...]

    def run(self, run_body: BodyRunner, *operands: Array) -> Sequence[Array]:
        state, scanned = operands[: self.carried], operands[self.carried :][: len(self.reading)]
        slices = list(map(_slices, scanned, self.reading, strict=True))
        if len(lengths := set(map(len, slices))) != 1 or 0 in lengths:
            raise InputError(f"it must scan tensors of one length from 1, not {sorted(lengths)}")
        gathered = []
        for given in zip(*slices, strict=True):
            results = run_body(0, [*state, *given])
            state = tuple(results[: self.carried])
            gathered.append(results[self.carried :])
        return [*state, *map(_stacked, zip(*gathered, strict=True), self.writing, strict=True)]


def _slices(x: Array, course: Course) -> Array:
    return np.moveaxis(x, 1 + axis_of(course.axis, x.ndim - 1), 0)[:: -1 if course.backwards else 1]


def _stacked(slices: Sequence[Array], course: Course) -> Array:
    if len(shapes := {values.shape[1:] for values in slices}) > 1:
        raise InputError(f"it gathers values of different shapes: {sorted(shapes)[:2]}")
    require_size("what it gathers", len(slices) * slices[0].size)
    axis = 1 + axis_of(course.axis, slices[0].ndim)
    return np.stack(slices[:: -1 if course.backwards else 1], axis)
