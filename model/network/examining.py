"""What takes a second look at every term of a run: the bits needed, and sums of pairs."""

import time
from collections.abc import Iterable, Sequence

from ..arrays import Array, unbuffered
from ..differences import operand_differences, sentences
from ..grouped import GroupedMatmul
from ..jobs import MatmulJob
from ..profiles import Profile
from .graph import Node
from .lowering import lower
from .operators import Call, expand
from .ops.mac_layers import Depthwise, MacLayer
from .results import Run


class SumExaminer:
    """For all groups of a run, since what the first need spares work on the rest."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._bits: dict[int, tuple[int, int]] = {}
        """Those needed so far and those that are safe, by the layer's index."""
        self._pair_sums_found = False
        self._differences: list[str] = []
        self._seconds = 0.0

    def examine(self, node: Node, operands: Sequence[Array], calls: Iterable[Call] = ()) -> None:
        """`calls` are the node's, if they are at hand."""
        started = time.perf_counter()
        needed, safe = self._bits.get(node.index, (1, 0))
        with unbuffered():
            for layer, (x, *_) in calls or expand(node.operator, operands).calls:  # type: ignore[arg-type]
                if isinstance(layer, MacLayer):
                    needed, safe = layer.needed_bits(x, needed), max(safe, layer.safe_bits(x))
                    if not self._pair_sums_found and x.dtype != layer.w.dtype:
                        self._differences = _pair_sum_differences(layer, x, self._profile)
                        self._pair_sums_found = bool(self._differences)
        self._bits[node.index] = needed, safe
        self._seconds += time.perf_counter() - started

    def report(self, run: Run) -> None:
        """Put into a group's run what it has found, and take out the time that this took."""
        for layer in run.layers:
            if layer.macs:
                layer.acc_bits_needed, layer.acc_bits_safe = self._bits[layer.index]
        run.include_differences(self._differences)
        run.seconds -= self._seconds
        self._differences, self._seconds = [], 0.0


def _pair_sum_differences(layer: MacLayer, x: Array, profile: Profile) -> list[str]:
    lowered = None if isinstance(layer, Depthwise) else lower(layer, x, None)
    if not (lowered and isinstance(job := lowered.job, MatmulJob)):
        return []
    parts = job.parts() if isinstance(job, GroupedMatmul) else [job]
    return sentences(set().union(*(operand_differences(p.x, p.w, profile) for p in parts)))
