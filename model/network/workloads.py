"""The sizes of a call, which are all that its cost on hardware depends on."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..formats import RequantizeMethod
from .operators import Call, Composite, Operator, expand
from .ops.elementwise import Add, Quantize
from .ops.mac_layers import Convolution, Depthwise, MacLayer, MatMul
from .ops.pooling import Mean, Pool
from .windows import Window


class Workload(NamedTuple):
    operator: type[Operator]
    x: tuple[int, ...]
    """(rows, K) for a matmul, (images, rows, columns, channels) under a window, or (elements,).

    A mean along neighbouring axes has them all as its rows.
    """
    channels: int = 1
    """Of the output."""
    window: Window | None = None
    groups: int = 1
    raw: bool = False
    """Whether the hardware gives accumulators, not codes."""
    broadcasts: bool = False
    """Whether two operands differ in shape."""
    w_zero_points: bool = False
    """Whether any weight has a zero point other than 0."""


Work = dict[tuple[Workload, ...], int]
"""How often hardware is given each series of calls."""


def work_of(
    operator: Operator | Composite,
    operands: Sequence[Array],
    known: Sequence[Call],
    at_once: int,
    each: bool,
) -> Work:
    """For an engine that takes `at_once` of the inferences at a time.

    The `known` calls are for them all, or for one if `each` has such calls of its own.
    """
    work, inferences = Work(), len(operands[0]) if operands else at_once
    for size, times in ((at_once, inferences // at_once), (inferences % at_once, 1)):
        if size and times:
            whole = each or size == inferences
            part = known if whole else expand(operator, [x[:size] for x in operands]).calls
            if calls := tuple(filter(None, map(workload, part))) * (size if each else 1):
                work[calls] = work.get(calls, 0) + times
    return work


def workload(call: Call) -> Workload | None:
    """None for an operator that no hardware takes."""
    (operator, operands), kind = call, type(call[0])
    if not isinstance(operator, MacLayer | Pool | Mean | Add | Quantize):
        return None
    x = operands[0]
    if isinstance(operator, Add | Quantize):
        sizes = {operand.size for operand in operands}
        return Workload(kind, (max(sizes),), broadcasts=x.shape != operands[-1].shape)
    if isinstance(operator, Mean):
        axes = sorted(axis + 1 for axis in operator.axes)
        if not axes or axes[-1] - axes[0] >= len(axes):
            return None
        outer, cells, inner = (math.prod(s) for s in np.split(x.shape, [axes[0], axes[-1] + 1]))
        return Workload(kind, (int(outer), int(cells), 1, int(inner)), int(inner))
    if isinstance(operator, MatMul):
        rows = x.size // operator.depth, operator.depth
        return _with_weights(Workload(kind, rows, operator.channels), operator)
    images = (math.prod(x.shape[:-3]), *x.shape[-3:])
    if isinstance(operator, Pool):
        return Workload(kind, images, images[3], operator.window)
    assert isinstance(operator, Convolution | Depthwise)
    groups = operator.groups if isinstance(operator, Convolution) else operator.inputs
    sliding = Workload(kind, images, operator.channels, operator.window, groups)
    return _with_weights(sliding, operator)


def _with_weights(sizes: Workload, layer: MacLayer) -> Workload:
    return sizes._replace(raw=leaves_raw(layer), w_zero_points=bool(np.any(layer.w_zero_point)))


def leaves_raw(layer: MacLayer) -> bool:
    """The hardware does not scale in float64, so then the host scales its accumulators."""
    return layer.output is None or layer.output.method is RequantizeMethod.FLOAT64
