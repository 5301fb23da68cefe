"""What takes a second look at every term of a run: the bits needed, and sums of pairs."""

import time
from collections.abc import Iterable, Sequence

import numpy as np

from ..arrays import Array, unbuffered
from ..differences import operand_differences, pairs_may_saturate, sentences
from ..grouped import GroupedMatmul
from ..jobs import MatmulJob
from ..profiles import Profile
from .graph import Node
from .lowering import lower
from .operators import Call, expand
from .ops.mac_layers import Depthwise, MacLayer
from .ops.stacked import StackedProduct
from .results import Layer, Run


class SumExaminer:
    """For all groups of a run, since what the first need spares work on the rest."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._bits_so_far: dict[int, int] = {}
        self._pair_sums_found = False
        self._differences: list[str] = []
        self.seconds = 0.0
        """Spent on the present group."""

    def examine(
        self,
        node: Node,
        operands: Sequence[Array],
        layer: Layer,
        calls: list[Call],
        like: list[Call],
    ) -> None:
        """`calls` cover all operands. `like` are as an engine gets them, for some inferences."""
        started = time.perf_counter()
        bits = self._bits_so_far.get(node.index, 1)
        with unbuffered():
            for operator, given in calls:
                if isinstance(operator, MacLayer):
                    bits = operator.needed_bits(given[0], bits)
                elif isinstance(operator, StackedProduct):
                    bits = operator.needed_bits(given[0], given[1], bits)
        layer.acc_bits_needed = self._bits_so_far[node.index] = bits
        layer.acc_bits_safe = max(each.safe_bits(x) for each, x in _mac_layers(like))
        if not self._pair_sums_found and self._may_saturate(like):
            self.look_at_pairs([(node, operands)])
        self.seconds += time.perf_counter() - started

    def suspects(self, node: Node, operands: Sequence[Array]) -> bool:
        """Whether operands of these shapes and types could have pairs whose sums saturate."""
        return self._may_saturate(_calls_of(node, operands, slice(1)))

    def look_at_pairs(self, suspects: Iterable[tuple[Node, Sequence[Array]]]) -> None:
        """One find is enough for a run, and the first inference mostly has one."""
        for node, operands in () if self._pair_sums_found else suspects:
            for inferences in (slice(1), slice(1, None))[: len(operands[0])]:
                for layer, x in _mac_layers(_calls_of(node, operands, inferences)):
                    if found := _pair_sum_differences(layer, x, self._profile):
                        self._differences, self._pair_sums_found = found, True
                        return

    def report(self, run: Run) -> None:
        """Put into a group's run what it has found, and take out the time that this took."""
        run.include_differences(self._differences)
        run.seconds -= self.seconds
        self._differences, self.seconds = [], 0.0

    def _may_saturate(self, calls: list[Call]) -> bool:
        for layer, x in _mac_layers(calls):
            w = np.array(np.iinfo(layer.w.dtype).min, layer.w.dtype) if layer.w_varies else layer.w
            if not isinstance(layer, Depthwise) and pairs_may_saturate(x.dtype, w, self._profile):
                return True
        return False


def _calls_of(node: Node, operands: Sequence[Array], inferences: slice) -> list[Call]:
    return expand(node.operator, [x[inferences] for x in operands]).calls  # type: ignore[arg-type]


def _mac_layers(calls: list[Call]) -> list[tuple[MacLayer, Array]]:
    return [(operator, x[0]) for operator, x in calls if isinstance(operator, MacLayer)]


def _pair_sum_differences(layer: MacLayer, x: Array, profile: Profile) -> list[str]:
    lowered = None if isinstance(layer, Depthwise) else lower(layer, x, None)
    if not (lowered and isinstance(job := lowered.job, MatmulJob)):
        return []
    parts = job.parts() if isinstance(job, GroupedMatmul) else [job]
    return sentences(set().union(*(operand_differences(p.x, p.w, profile) for p in parts)))
