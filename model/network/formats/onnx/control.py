"""An operator for each If, Loop and Scan that has integer products inside, and an LSTM's steps."""

from collections.abc import Mapping, Sequence

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto

from ....errors import InputError
from ...graph import Tensor
from ...operators import ControlFlow
from ...ops.control import Branch, Course, Loop, Scan
from .lstm import STEPS, recurrence
from .protos import attributes

_BODIES = {
    "If": ("then_branch", "else_branch"),
    "Loop": ("body",),
    "Scan": ("body",),
    STEPS: ("products", "gates"),
}
LOOP_DEFAULTS = np.array(np.iinfo(np.int64).max), np.array(True)
"""For the limit and the condition, which a Loop may leave out."""


def bodies_of(node: NodeProto) -> list[GraphProto]:
    """Empty for any other node, and for the Scan of opset 8, which has one more input in front."""
    settings = attributes(node) if node.op_type in _BODIES else {}
    bodies = [settings[name] for name in _BODIES.get(node.op_type, ()) if name in settings]
    if node.op_type == "Scan" and any(len(body.input) != len(node.input) for body in bodies):
        return []
    return bodies


def control_flow(
    node: NodeProto, results: Sequence[Tensor], constants: Mapping[str, TensorProto]
) -> tuple[ControlFlow, list[str]]:
    """The operator and the types of its outputs. `results` are those of its first body."""
    types, settings = [tensor.type for tensor in results], attributes(node)
    if node.op_type == STEPS:
        return recurrence(node, constants), ["float32"] * 3
    if node.op_type == "If":
        return Branch(), types
    if node.op_type == "Loop":
        return _loop(settings["body"], len(node.input) - 2, types), types[1:]
    scanned = settings["num_scan_inputs"]
    carried = len(node.input) - scanned

    def courses(side: str, count: int) -> tuple[Course, ...]:
        axes, ways = (settings.get(f"scan_{side}_{n}", [0] * count) for n in ("axes", "directions"))
        if not len(axes) == len(ways) == count:
            raise InputError(f"it must have an axis and a direction for each of {count} {side}s")
        return tuple(map(Course, axes, map(bool, ways), strict=True))

    return Scan(carried, courses("input", scanned), courses("output", len(types) - carried)), types


def _loop(body: GraphProto, carried: int, types: list[str]) -> Loop:
    number, condition = (len(x.type.tensor_type.shape.dim) for x in body.input[:2])
    never_run = [
        np.zeros((1, 0, *(max(0, axis.dim_value) for axis in y.type.tensor_type.shape.dim)), type)
        for y, type in zip(body.output, types, strict=True)
    ]
    return Loop(carried, number, condition, tuple(never_run[1 + carried :]))
