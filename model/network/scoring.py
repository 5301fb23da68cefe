"""An engine's output for a layer, held to the model's."""

import numpy as np

from ..arrays import Array
from ..comparison import first_mismatch
from .offload import FLAGS, Offloaded
from .operators import Computed, Expansion, count
from .results import Layer, LayerMismatch
from .samples import InferenceGroup


def compare(
    layer: Layer,
    group: InferenceGroup,
    expansion: Expansion,
    model: list[Computed],
    done: Offloaded,
    codes: tuple[Array, Array],
) -> LayerMismatch | None:
    """Count in `layer` the elements that differ, and give the first.

    `codes` are the model's and the engine's. The model's direct path shares no lowering with the
    jobs, so this checks that too.
    """
    place = layer.index, layer.operator, layer.tensor
    flags = {part: tuple(map(expansion.assemble, both)) for part, both in done.flags.items()}
    sides = {"y": codes} | flags
    layer.mismatches = count(np.logical_or.reduce([a != b for a, b in sides.values()]))
    for part, both in sides.items() if layer.mismatches else ():
        expected, given = map(group.arranged, both)
        if first := first_mismatch(expected, given):
            element = (group.first * len(expected) // len(group) + first.at[0], *first.at[1:])
            return LayerMismatch(*place, element, part, int(first.expected), int(first.observed))
    for part in FLAGS:
        counted = sum(getattr(computed, part) for computed in model)
        if counted != getattr(layer, part):
            layer.mismatches = abs(counted - getattr(layer, part))
            return LayerMismatch(*place, (), part, counted, getattr(layer, part))
    return None
