"""Matmuls that some hardware computed, and the terms of their sums."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..accumulation import accumulate
from ..arguments import instance
from ..arrays import Array, codes, format_of, integers, per_channel, scalar, set_fields
from ..errors import InputError
from ..formats import CODE_BITS, INT32, Format, FormatLike, Overflow, as_format, require_within
from ..jobs import MatmulJob, require_matmul_shapes
from .behaviour import narrowed

_TERMS_AT_A_TIME = 1 << 18


@dataclass(frozen=True, eq=False, init=False)
class ObservedMatmul:
    """The sums `y` that hardware gave for `(x - x_zero_point) @ (w - w_zero_point) + bias`.

    Unlike a job's, the operands may have up to 16 bits, and the accumulator up to 63.
    """

    x: Array
    w: Array
    y: Array
    x_format: Format
    w_format: Format
    acc_format: Format
    acc_overflow: Overflow
    x_zero_point: int
    w_zero_point: Array
    bias: Array

    def __init__(
        self,
        x: ArrayLike,
        w: ArrayLike,
        y: ArrayLike,
        x_format: FormatLike = "int8",
        w_format: FormatLike = "int8",
        acc_format: FormatLike = INT32,
        acc_overflow: Overflow | str = "wrap",
        x_zero_point: ArrayLike = 0,
        w_zero_point: ArrayLike = 0,
        bias: ArrayLike = 0,
    ) -> None:
        x_format, w_format = as_format(x_format), as_format(w_format)
        require_within("an operand's bits", max(x_format.bits, w_format.bits), CODE_BITS)
        x, w = codes("x", x, x_format), codes("w", w, w_format)
        require_matmul_shapes(x, w)
        y, channels = integers("y", y, -(1 << 63), (1 << 63) - 1), w.shape[1]
        if y.shape != (len(x), channels):
            raise InputError(f"y has shape {y.shape}, but x @ w has shape {(len(x), channels)}")

        def each(name: str, values: ArrayLike, format: Format) -> Array:
            checked = per_channel(name, codes(name, values, format), channels)
            return np.broadcast_to(checked.astype(np.int64), channels)

        set_fields(
            self,
            x=x,
            w=w,
            y=y,
            x_format=x_format,
            w_format=w_format,
            acc_format=as_format(acc_format),
            acc_overflow=Overflow(acc_overflow),
            x_zero_point=scalar("x_zero_point", codes("x_zero_point", x_zero_point, x_format)),
            w_zero_point=each("w_zero_point", w_zero_point, w_format),
            bias=each("bias", bias, INT32),
        )

    @classmethod
    def of(cls, job: MatmulJob, y: ArrayLike) -> Self:
        instance("job", job, MatmulJob)
        formats = format_of(job.x), format_of(job.w), Format(job.acc_bits)
        offsets = job.x_zero_point, job.w_zero_point, job.bias
        return cls(job.x, job.w, y, *formats, job.acc_overflow, *offsets)


@dataclass(frozen=True, eq=False)
class Terms:
    """What goes into some sums: a row for each sum, with k along it. A fault changes a part."""

    x: Array
    w: Array
    x_zero_point: Array
    w_zero_point: Array
    depth: Array
    """The K of each sum. Rows are filled out beyond it."""
    bias: Array
    format: Format
    overflow: Overflow

    @property
    def k(self) -> Array:
        return np.arange(self.x.shape[1])

    @cached_property
    def products(self) -> Array:
        centred = (self.x - self.x_zero_point) * (self.w - self.w_zero_point)
        return np.asarray(centred * (self.k < self.depth))

    def total(self, products: Array | None = None, start: Array | int = 0) -> Array:
        """Each accumulator after `start`, the products and the bias."""
        products = self.products if products is None else products
        exact = start + products.sum(axis=1) + self.bias
        if self.overflow is Overflow.WRAP:
            return narrowed(exact, self.format)
        terms = np.column_stack([np.broadcast_to(start, exact.shape), products, self.bias])
        running = terms.cumsum(axis=1)
        leaves = (running.min(axis=1) < self.format.qmin) | (running.max(axis=1) > self.format.qmax)
        if leaves.any():
            in_order = np.ascontiguousarray(terms[leaves].T)
            exact[leaves] = accumulate(in_order, self.format, self.overflow).values
        return np.asarray(exact)

    def in_accumulator(self, format: Format, overflow: Overflow) -> Array:
        return replace(self, format=format, overflow=overflow).total(self.products)


def gather(
    matmuls: Sequence[ObservedMatmul], matmul: Array, row: Array, column: Array
) -> Iterator[tuple[Array, Terms]]:
    """The terms of the sums at those places, a batch at a time, with which places each holds."""
    depths = np.array([len(each.w) for each in matmuls])[matmul]
    order, done = np.argsort(-depths, kind="stable"), 0
    while done < len(order):
        deepest = depths[order[done]]
        places = order[done : done + max(1, _TERMS_AT_A_TIME // deepest)]
        places = places[4 * depths[places] > deepest]  # much shorter sums would be mostly filling
        done += len(places)
        x, w = np.zeros((2, len(places), deepest), np.int64)
        x_zero_point, w_zero_point, bias = np.zeros((3, len(places)), np.int64)
        for index in np.unique(matmul[places]):
            one, own = matmuls[index], np.flatnonzero(matmul[places] == index)
            i, j = row[places[own]], column[places[own]]
            x[own, : len(one.w)], w[own, : len(one.w)] = one.x[i], one.w.T[j]
            x_zero_point[own], w_zero_point[own] = one.x_zero_point, one.w_zero_point[j]
            bias[own] = one.bias[j]
        offsets = x_zero_point[:, None], w_zero_point[:, None], depths[places, None], bias
        yield places, Terms(x, w, *offsets, matmuls[0].acc_format, matmuls[0].acc_overflow)
