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


class OffTapeError(Exception):
    """A call met values that only the usual way can compute, refuse or report."""


class NewShapeError(OffTapeError):
    """A node's output turns out to be shaped by values, so the node will not be recorded again."""


class Tape:
    """What one node calls. Nothing runs yet, and the operands hold no values."""

    def __init__(self, node: Node, measuring: bool) -> None:
        self.measuring = measuring
        """Whether runs ask for the accumulator bits needed."""
        self.calls: list[Callable[[], Any]] = []
        self.counts: list[tuple[int, Node]] = []
        """The places of the calls that count overflowed codes."""
        self.measures: list[tuple[Callable[[], int], Node]] = []
        """Further calls, which follow all others, and give the bits needed."""
        self.inner: list[tuple[Node, Sequence[Array]]] = []
        self._node = node

    def stand_in_for(self, node: Node, *operands: Array) -> None:
        """What follows is for this node of a body. A product's operands count its iterations."""
        self._node = node
        self.inner.append((node, operands))

    def do(self, function: Callable[..., object], *arguments: object) -> None:
        self.calls.append(_bound(function, arguments))

    def count(self, loop: Callable[..., int], *arguments: object) -> None:
        self.counts.append((len(self.calls), self._node))
        self.do(loop, *arguments)

    def measure(self, loop: Callable[..., int], *arguments: object) -> None:
        self.measures.append((_bound(loop, arguments), self._node))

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
        self.measuring, self.overflowed, self.bits = False, 0, 1

    def do(self, function: Callable[..., object], *arguments: object) -> None:
        function(*arguments)

    def count(self, loop: Callable[..., int], *arguments: object) -> None:
        self.overflowed += loop(*arguments)

    def measure(self, loop: Callable[..., int], *arguments: object) -> None:
        self.bits = max(self.bits, loop(*arguments))


def _bound(function: Callable[..., object], arguments: Sequence[object]) -> Callable[[], Any]:
    return partial(loops().specialized(function, arguments), *arguments)
