"""Operators that move elements and change none. Their axes leave out that of the inferences."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import Array
from ..operators import Computed, Operator, Recorded
from ..tape import Tape


@dataclass(frozen=True, eq=False)
class Reshape(Operator):
    shape: tuple[int, ...]

    def compute(self, *operands: Array) -> Computed:
        [x] = operands
        return Computed(x.reshape(len(x), *self.shape))

    def record(self, tape: Tape, *operands: Array) -> Recorded:
        return [self.compute(tape.in_order(*operands)).values]


@dataclass(frozen=True, eq=False)
class Transpose(Operator):
    order: tuple[int, ...]

    def compute(self, *operands: Array) -> Computed:
        [x] = operands
        return Computed(x.transpose(0, *(axis + 1 for axis in self.order)))


@dataclass(frozen=True, eq=False)
class Pad(Operator):
    amounts: tuple[tuple[int, int], ...]
    """Before and after, for each axis."""
    fill: float

    def compute(self, *operands: Array) -> Computed:
        [x] = operands
        sides = list(zip(x.shape[1:], self.amounts, strict=True))
        padded = np.full((len(x), *(size + sum(both) for size, both in sides)), self.fill, x.dtype)
        padded[:, *(slice(before, before + size) for size, (before, _) in sides)] = x
        return Computed(padded)


@dataclass(frozen=True, eq=False)
class Slice(Operator):
    index: tuple[Any, ...]
    """As NumPy's basic indexing takes it."""

    def compute(self, *operands: Array) -> Computed:
        [x] = operands
        return Computed(x[:, *self.index])


@dataclass(frozen=True, eq=False)
class Concatenate(Operator):
    axis: int

    def compute(self, *operands: Array) -> Computed:
        return Computed(np.concatenate(operands, self.axis + 1))


@dataclass(frozen=True, eq=False)
class Stack(Operator):
    axis: int

    def compute(self, *operands: Array) -> Computed:
        return Computed(np.stack(operands, self.axis + 1))


@dataclass(frozen=True, eq=False)
class Split(Operator):
    """Into equal parts, which are its outputs."""

    axis: int
    parts: int

    def compute(self, *operands: Array) -> Computed:
        [x] = operands
        first, *others = np.split(x, self.parts, self.axis + 1)
        return Computed(first, others=tuple(others))


@dataclass(frozen=True, eq=False)
class Resample(Operator):
    """Of (..., rows, columns, channels), the given rows and columns, which may repeat."""

    rows: Array
    columns: Array

    def compute(self, *operands: Array) -> Computed:
        [x] = operands
        return Computed(x.take(self.rows, -3).take(self.columns, -2))


@dataclass(frozen=True, eq=False)
class ShapeOf(Operator):
    type: str

    def compute(self, *operands: Array) -> Computed:
        [x] = operands
        return Computed(np.tile(np.array(x.shape[1:], self.type), (len(x), 1)))
