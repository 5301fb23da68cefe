"""An operator for each node that is qmac's.

In ONNX, weights, scales and zero points are inputs like any other. Those that are constants go
into the operator once. If some are not, it is made anew for each inference.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from onnx import NodeProto

from ....arrays import Array, format_of, per_channel, scalar
from ....errors import InputError
from ....formats import UINT8
from ....quantization import Quantization
from ....requantization import Requantization
from ...graph import CODE_TYPES, Tensor
from ...operators import Composite, Operator
from ...ops.composites import BatchMatMul, Late
from ...ops.elementwise import Quantize
from ...ops.mac_layers import MatMul
from ...ops.reals import Dequantize, DynamicQuantize, ScaleSums
from ...settings import Settings
from .claiming import PRODUCTS
from .products import ByMatrix, ByStack, ByTensor, Conv, Dynamic, IntegerProduct
from .protos import attributes

_X, _W = ("x", "x_scale", "x_zero_point"), ("w", "w_scale", "w_zero_point")
_Y = ("y_scale", "y_zero_point")
# What each input is, in the node's order.
_ROLES = {
    "QLinearConv": (*_X, *_W, *_Y, "bias"),
    "QLinearMatMul": (*_X, *_W, *_Y),
    "QGemm": (*_X, *_W, "bias", *_Y),
    "ConvInteger": ("x", "w", "x_zero_point", "w_zero_point"),
    "MatMulInteger": ("x", "w", "x_zero_point", "w_zero_point"),
    "QuantizeLinear": ("reals", *_Y),
    "DequantizeLinear": _X,
    "DynamicQuantizeLinear": ("reals",),
    "ScaleSums": ("sums", "x_scale", "w_scale", "real_bias"),
}
_TYPES = {
    **dict.fromkeys(("x", "w", "x_zero_point", "w_zero_point", "y_zero_point"), CODE_TYPES),
    **dict.fromkeys(("reals", "real_bias", "x_scale", "w_scale", "y_scale"), ("float32",)),
    **dict.fromkeys(("sums", "bias"), ("int32",)),
}
_OPTIONAL = ("x_zero_point", "w_zero_point", "y_zero_point", "bias", "real_bias")

Values = dict[str, Array]
Computation = Operator | Composite


@dataclass(frozen=True, eq=False)
class OwnNode:
    kind: str
    attributes: dict[str, Any]
    inputs: dict[str, Tensor]
    """By role."""

    @classmethod
    def of(cls, node: NodeProto, tensor: Callable[[str], Tensor]) -> OwnNode:
        roles = _ROLES[node.op_type]
        inputs = {role: tensor(name) for role, name in zip(roles, node.input, strict=False) if name}
        optional = (*_OPTIONAL, "y_scale") if node.op_type == "QGemm" else _OPTIONAL
        if missing := [role for role in roles if role not in inputs and role not in optional]:
            raise InputError(f"it lacks its {' and '.join(missing)}")
        for role, given in inputs.items():
            coded = inputs.get(role.removesuffix("_zero_point"), given)
            types = (coded.type,) if coded is not given else _TYPES[role]
            if given.type not in types:
                raise InputError(f"its {role}, {given}, is {given.type}, not {' or '.join(types)}")
        settings = attributes(node)
        if not (
            isinstance(settings.get("axis", 1), int) and type(settings.get("alpha", 1.0)) is float
        ):
            raise InputError("its axis or its alpha is not a number of the right kind")
        return cls(node.op_type, settings, inputs)

    @property
    def output_types(self) -> list[str]:
        if self.kind == "DynamicQuantizeLinear":
            return ["uint8", "float32", "uint8"]
        if "y_scale" not in self.inputs:
            return ["int32" if self.kind in PRODUCTS else "float32"]
        return [self.inputs["y_zero_point"].type if "y_zero_point" in self.inputs else "uint8"]

    def prepare(self, settings: Settings) -> tuple[Computation, tuple[Tensor, ...]]:
        """The operator, and the tensors that are its operands."""
        if self.kind == "DynamicQuantizeLinear":
            return DynamicQuantize(settings.profile, settings.overflow), tuple(self.inputs.values())
        if self.kind == "ScaleSums":
            alpha, first = self.attributes.get("alpha", 1.0), self.attributes.get("channels_first")
            sums, *factors = self.inputs.values()
            operator = ScaleSums(tuple(factor.data for factor in factors), alpha, bool(first))
            return operator, (sums, *(factor for factor in factors if factor.data is None))

        streamed = [next(iter(self.inputs))]
        if "MatMul" in self.kind and ((w := self.inputs["w"].data) is None or w.ndim != 2):
            streamed.append("w")
        held = {role: t.data for role, t in self.inputs.items() if role not in streamed}
        constants = {role: values for role, values in held.items() if values is not None}
        late = [role for role in held if role not in constants]
        operands = tuple(self.inputs[role] for role in (*streamed, *late))
        if not late:
            return self._operator(constants, settings), operands
        if late == ["x_zero_point"] and self.kind in PRODUCTS:  # as in dynamic quantization
            return Dynamic(self._product(constants, settings)), operands
        return Late(partial(self._bind, constants, late, settings)), operands

    def _bind(
        self, constants: Values, late: list[str], settings: Settings, *operands: Array
    ) -> tuple[Computation, Sequence[Array]]:
        values = constants | dict(zip(late, operands[-len(late) :], strict=True))
        return self._operator(values, settings), operands[: -len(late)]

    def _operator(self, values: Values, settings: Settings) -> Computation:
        if self.kind in PRODUCTS:
            return self._product(values, settings)
        axis = self.attributes.get("axis", 1)
        axis += axis >= 0  # past the axis that counts inferences
        if self.kind == "DequantizeLinear":
            format = format_of(np.empty(0, self.inputs["x"].type))
            zero_point = values.get("x_zero_point", 0)
            return Dequantize(Quantization(values["x_scale"], zero_point, format, axis))
        zero_point = values.get("y_zero_point", np.zeros((), np.uint8))
        y = Quantization(values["y_scale"], zero_point, format_of(zero_point), axis)
        return Quantize(y, settings.profile, settings.overflow)

    def _product(self, values: Values, settings: Settings) -> IntegerProduct:
        w, gemm = values.get("w"), self.kind == "QGemm"
        if w is not None and not (w.size and w.ndim):
            raise InputError(f"its weights have shape {w.shape}")
        stacked = {r: values[r] for r in _W[1:] if r in values and values[r].ndim > 2}
        if w is None and stacked:
            stack = next(iter(stacked.values())).shape[:-2]
            if any(given.shape[:-2] != stack for given in stacked.values()):
                raise InputError("its weights' scales and zero points differ in shape")
            each = (
                {role: given[at] for role, given in stacked.items()} for at in np.ndindex(stack)
            )
            return ByStack([self._product(values | own, settings) for own in each], stack)
        channel_axis = 0 if "Conv" in self.kind or (gemm and self.attributes.get("transB")) else -1
        channels = None if w is None else w.shape[channel_axis]

        def by_channel(role: str) -> Array:
            return per_channel(role, np.squeeze(values.get(role, 0)), channels)

        fields: dict[str, Any] = {
            "x_zero_point": int(scalar("x_zero_point", np.asarray(values.get("x_zero_point", 0)))),
            "w_zero_point": by_channel("w_zero_point"),
            "x_zero_point_varies": self._varies("x_zero_point"),
            "acc_bits": settings.acc_bits,
            "acc_overflow": settings.acc_overflow,
        }
        if "y_scale" in values:
            fields["output"] = self._output_stage(values, by_channel("w_scale"), settings)
        if w is None:
            return ByTensor(BatchMatMul(constant_w=not self._varies("w"), **fields))
        fields["w_varies"] = self._varies("w")
        if gemm:
            return ByMatrix.gemm(w, self.attributes, values.get("bias", 0), **fields)
        if "Conv" in self.kind:
            return Conv.of(w, self.attributes, bias=by_channel("bias"), **fields)
        return ByMatrix([MatMul(w=w, **fields)])

    def _varies(self, role: str) -> bool:
        return role in self.inputs and self.inputs[role].data is None

    def _output_stage(self, values: Values, w_scale: Array, settings: Settings) -> Requantization:
        x_scale, y_scale = (
            np.float32(scalar(role, values[role])) for role in ("x_scale", "y_scale")
        )
        x_scale *= np.float32(self.attributes.get("alpha", 1.0))
        zero_point = values.get("y_zero_point")
        return Requantization.from_scale(
            settings.profile.combined_scale(x_scale, w_scale, y_scale),
            settings.profile,
            zero_point=0 if zero_point is None else zero_point,
            format=UINT8 if zero_point is None else format_of(zero_point),
            overflow=settings.overflow,
        )
