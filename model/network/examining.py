"""What takes a second look at every term of a run: the bits needed, and sums of pairs."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..arrays import Array, unbuffered
from ..differences import Difference, sentences
from ..profiles import Profile
from .operators import Call
from .ops.mac_layers import MacLayer
from .ops.stacked import StackedProduct
from .results import Layer, Run

Suspect = tuple[Any, Sequence[Array]]
"""An operator or a composite, and its operands."""


class SumExaminer:
    """For all groups of a run, since what the first need spares work on the rest."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._bits_so_far: dict[int, int] = {}
        self._pairs_saturated = False
        self.seconds = 0.0
        """Spent on the present group."""

    def examine(self, layer: Layer, whole: Suspect, calls: list[Call], like: list[Call]) -> None:
        """`calls` cover all operands. `like` are as an engine gets them, for some inferences."""
        started = time.perf_counter()
        bits = self._bits_so_far.get(layer.index, 1)
        with unbuffered():
            for operator, given in calls:
                if isinstance(operator, MacLayer):
                    bits = operator.needed_bits(given[0], bits)
                elif isinstance(operator, StackedProduct):
                    bits = operator.needed_bits(given[0], given[1], bits)
        layer.acc_bits_needed = self._bits_so_far[layer.index] = bits
        layer.acc_bits_safe = max(each.safe_bits(x) for each, x in _mac_layers(like))
        if not self._pairs_saturated and self.suspects(like):
            self.look_at_pairs([whole])
        self.seconds += time.perf_counter() - started

    def suspects(self, calls: Iterable[Call]) -> bool:
        """Whether calls like these could have pairs whose sums saturate."""
        return any(layer.may_saturate_pairs(x, self._profile) for layer, x in _mac_layers(calls))

    def look_at_pairs(self, suspects: Iterable[Suspect]) -> None:
        """One find is enough for a run."""
        self._pairs_saturated = self._pairs_saturated or any(
            layer.saturates_pairs(x)
            for operator, operands in suspects
            for layer, x in _mac_layers(operator.multiplications(*operands))
        )

    def report(self, run: Run) -> None:
        """Put into a group's run what it has found, and take out the time that this took."""
        if self._pairs_saturated:
            run.include_differences(sentences({Difference.PAIR_SUMS}))
        run.seconds -= self.seconds
        self.seconds = 0.0


def _mac_layers(calls: Iterable[Call]) -> Iterator[tuple[MacLayer, Array]]:
    return ((operator, x[0]) for operator, x in calls if isinstance(operator, MacLayer))
