"""Calls on arrays that keep their place in memory, so that they can be made again and again.

On small tensors, most of a layer's time goes into working out what to call. A tape does that once.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Array
from .compiled import loops

if TYPE_CHECKING:
    from .graph import Node

_SHORTEST_ROW = 64  # for a loop along it to run in vectors


class OffTapeError(Exception):
    """A call met values that only the usual way can compute, refuse or report."""


class Tape:
    """What one node calls. Nothing runs yet, and the operands hold no values."""

    def __init__(self) -> None:
        self.calls: list[Callable[[], Any]] = []
        self.counts: dict[int, Node | None] = {}
        """The calls that count overflowed codes, and for which node of a body, if any."""
        self.inner: list[tuple[Node, Sequence[Array]]] = []
        """The nodes of bodies for which the calls stand in, and any operands that they leave."""

    def do(self, function: Callable[..., object], *arguments: object) -> None:
        self.calls.append(partial(loops().specialized(function, arguments), *arguments))

    def count(self, loop: Callable[..., int], *arguments: object, of: Node | None = None) -> None:
        """As `do`, for a loop that gives how many codes overflowed."""
        self.counts[len(self.calls)] = of
        self.do(loop, *arguments)

    def in_order(self, x: Array) -> Array:
        """`x` as the loops take it. Another layout would be compiled anew."""
        if x.flags.carray:
            return x
        copy = np.empty(x.shape, x.dtype)
        self.do(np.copyto, copy, x)
        return copy

    def flat(self, x: Array) -> Array:
        return self.in_order(x).ravel()


class AtOnce(Tape):
    """It makes each call as it comes, so that the usual way can share an operator's `record`."""

    def __init__(self) -> None:
        self.overflowed = 0

    def do(self, function: Callable[..., object], *arguments: object) -> None:
        function(*arguments)

    def count(self, loop: Callable[..., int], *arguments: object, of: Node | None = None) -> None:
        self.overflowed += loop(*arguments)


def repeating_part(arrays: Array) -> Array:
    """Each of `arrays` flat, or only its first row if all rows are alike and long enough."""
    rows = arrays.reshape(len(arrays), -1, arrays.shape[-1])
    alike = rows.shape[2] >= _SHORTEST_ROW and (rows == rows[:, :1]).all()
    return np.array(rows[:, 0] if alike else rows.reshape(len(rows), -1), order="C")
