"""The ways in which a node of a network is computed. None knows a file format.

Tensors go through with one more axis, in front, which counts the inferences.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from operator import itemgetter
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import InputError
from .tape import Tape

if TYPE_CHECKING:
    from .graph import Body


class Computed(NamedTuple):
    """An operator's output, and how many of its codes and accumulators overflowed."""

    values: Array
    overflowed: int = 0
    acc_overflowed: int = 0
    others: tuple[Array, ...] = ()
    """The further outputs of an operator that has several."""


Recorded = Sequence[Array] | None
"""The arrays that a tape fills with an operator's outputs, or None if it cannot."""


class OwnArithmetic:
    """What qmac computes itself: an `Operator` or a `Composite`."""

    def merged(self, *operands: Array) -> Expansion | None:
        """For the model, if each inference would have calls of its own: one call for them all."""
        return None

    def multiplications(self, *operands: Array) -> Iterable[Call]:
        """Calls that multiply the same codes as its own do, but may be fewer, to be looked at."""
        return expand(self, operands).calls  # type: ignore[arg-type]

    def record(self, tape: Tape, *operands: Array) -> Recorded:
        """For operands of shapes that have been the usual way once, and so are known to suit.

        It must not read their values, nor copy them other than on the tape.
        """
        return None


class Operator(OwnArithmetic, ABC):
    """Arithmetic in one step. Each is a frozen dataclass of its constants."""

    @abstractmethod
    def compute(self, *operands: Array) -> Computed: ...

    def prepare(self, *operands: Array) -> None:
        """Work out now what the first `compute` would, for operands of these shapes and types."""

    def differences(self, *operands: Array) -> list[str]:
        """Where the profile's runtime would give another answer for these operands."""
        return []


class Call(NamedTuple):
    operator: Operator
    operands: tuple[Array, ...]


class Expansion(NamedTuple):
    calls: list[Call]
    assemble: Callable[[list[Array]], Array] = itemgetter(0)
    """From an array for each call to the output. It only moves elements, so flags go through."""


class Composite(OwnArithmetic, ABC):
    """What becomes calls of operators once its operands are known."""

    @abstractmethod
    def expand(self, *operands: Array) -> Expansion: ...


Shapes = list[tuple[int, ...]]
BodyRunner = Callable[[int, Sequence[Array]], Sequence[Array]]
"""Runs the node's body of this number on these inputs, and gives its outputs."""


class ControlFlow(Composite):
    """A branch or a loop: it says which of its node's bodies run, and on what.

    It takes one inference at a time. After its own operands come the tensors that its bodies read.
    """

    repeats: ClassVar[bool] = True
    """Whether a body may run more than once, so that its tensors have no one value to keep."""

    @abstractmethod
    def run(self, run_body: BodyRunner, *operands: Array) -> Sequence[Array]: ...

    def lengthened(self, before: Shapes, now: Shapes) -> tuple[Fraction, Shapes] | None:
        """If new operands change only how often its bodies run: the factor, and its outputs."""
        return None

    def record_bodies(self, tape: Tape, bodies: Sequence[Body], *operands: Array) -> Recorded:
        """As `record`, with calls that stand in for all runs of its bodies."""
        return None

    def expand(self, *operands: Array) -> Expansion:
        raise InputError("a branch or a loop cannot be laid out ahead of its run")


class RuntimeStep(ABC):
    """What qmac leaves to a real runtime: one node of a file, or a run of them.

    It takes one inference at a time, in order. That suits qmac's own variables too.
    """

    runtime: str
    """The runtime's name, for the report."""
    reason: str = ""
    """Why qmac does not compute it, if its kind alone does not say."""
    caveat: str = ""
    """A sentence for the user, if the runtime at hand is not quite the profile's."""
    has_macs: bool = False
    """Whether it sums products, which then pass by the array and its accumulators."""
    stateful: bool = False
    """Whether an inference depends on those before it."""

    @abstractmethod
    def run(self, *operands: Array) -> list[Array]:
        """The outputs of one inference. These arrays have no axis that counts inferences."""

    def record(self, tape: Tape, operands: Sequence[Array], outputs: Sequence[Array]) -> bool:
        """Have the tape fill `outputs`, if it can. These arrays do count inferences."""
        return False

    def reset(self) -> None:  # noqa: B027 (most steps have no state)
        """Forget all earlier inferences."""


def expand(operator: Operator | Composite, operands: Sequence[Array]) -> Expansion:
    if hasattr(operator, "expand"):  # several times as fast as isinstance of an abstract class
        return operator.expand(*operands)
    return Expansion([Call(operator, tuple(operands))])


def joined(parts: Sequence[Expansion], join: Callable[[list[Array]], Array]) -> Expansion:
    """All calls of `parts`. `join` makes the output from theirs."""

    def assemble(arrays: list[Array]) -> Array:
        rest = iter(arrays)
        return join([part.assemble([next(rest) for _ in part.calls]) for part in parts])

    return Expansion([call for part in parts for call in part.calls], assemble)


def count(flags: Array) -> int:
    return int(np.count_nonzero(flags))
