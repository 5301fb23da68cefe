"""Operators as the NPU reads them: commands, packed weights and parameters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...model import UINT8, InputError, MatmulJob, Requantization
from ...model.arrays import Array, format_of
from ...model.formats import MULTIPLIER_BITS, RequantizeMethod, Rounding
from ...model.network.operators import Call
from ...model.network.ops.elementwise import Add
from ...model.network.ops.mac_layers import Depthwise, MacLayer, MatMul
from ...model.network.ops.pooling import MaxPool, Mean, Pool
from ...model.network.workloads import workload
from ...rtl.npu.build import PARAMETER_BYTES, NpuBuild
from ...rtl.npu.commands import (
    ADD_SPARE_BITS,
    COMMAND,
    COMMAND_BYTES,
    MEMBERS,
    PARAMETERS,
    Member,
    Opcode,
)
from ...rtl.ports import encoding
from .geometry import Loops
from .planning import Addresses, LayerPlan, plan_layer

_UNSCALED = 1 << MULTIPLIER_BITS - ADD_SPARE_BITS  # the multiplier that leaves a code as it is
_MOST_TAPS = 1 << 20  # up to here, multiplying by a reciprocal rounds as the division does


@dataclass(frozen=True, eq=False)
class PackedLayer:
    """A layer, less the addresses."""

    plan: LayerPlan
    members: dict[str, int]
    """Those that say what it computes. The plan has the others."""
    weights: bytes
    """Empty for the pools, and for ADD, whose second operand takes their place."""
    parameters: bytes
    dtype: str
    """Of the output's elements."""

    @property
    def loops(self) -> Loops:
        return self.plan.loops

    @property
    def images(self) -> int:
        return self.plan.images

    @property
    def output_bytes(self) -> int:
        return self.images * self.loops.output_bytes

    def commands(
        self, input: int, weights: int, parameters: int, output: int, scratch: int = 0
    ) -> bytes:
        """The layer's commands, for tensors and `plan.scratch_bytes` at these addresses."""
        tensors = Addresses(input, weights, parameters, output)
        return b"".join(map(pack_command, self.command_members(tensors, scratch)))

    def command_members(self, tensors: Addresses, scratch: int) -> Iterator[dict[str, int]]:
        copying = _output_members(Requantization(1, 0, format=UINT8)) | {"x_multiplier": _UNSCALED}
        for loops, addresses, copies in self.plan.commands(tensors, scratch):
            sizes = vars(loops) | {"output_bytes": loops.output_bytes}
            members = (copying if copies else self.members) | sizes | addresses._asdict()
            yield {name: int(value) for name, value in members.items()}


def pack_command(values: Mapping[str, int]) -> bytes:
    """One command. The members that are not given are 0."""
    for name, value in values.items():
        if int(value) not in (allowed := MEMBERS[name].values):
            raise InputError(
                f"a command's {name} is from {allowed[0]} to {allowed[-1]}, not {value}"
            )
    record = np.array(tuple(values.get(member.name, 0) for member in COMMAND), struct_type(COMMAND))
    return record.tobytes().ljust(COMMAND_BYTES, b"\0")


def struct_type(members: tuple[Member, ...]) -> np.dtype[Any]:
    return np.dtype([(m.name, f"<{'i' if m.signed else 'u'}{m.size}") for m in members])


def call_of(job: MatmulJob) -> Call:
    names = ("w", "x_zero_point", "w_zero_point", "bias", "output", "acc_bits", "acc_overflow")
    return Call(MatMul(**{name: getattr(job, name) for name in names}), (job.x,))


def takes(call: Call, build: NpuBuild) -> bool:
    """Whether the NPU can compute this call exactly."""
    return _plan(call, build, scratch=False) is not None


def pack(call: Call, build: NpuBuild, scratch: bool = False) -> PackedLayer:
    """Only the shapes and types of the operands matter. Each has an axis for the inferences.

    With `scratch`, a layer whose windows exceed the input buffer may use memory of its own.
    """
    operator, x = call.operator, call.operands[0]
    if not (plan := _plan(call, build, scratch)):
        raise InputError(f"the NPU has no command for this {type(operator).__name__}")
    loops = plan.loops
    members: dict[str, int] = {"x_signed": x.dtype == np.int8, "x_multiplier": _UNSCALED}
    weights, bias, count = b"", np.array(0), loops.parameters_bytes // PARAMETER_BYTES
    output: Requantization | None
    if isinstance(operator, MacLayer):
        weights, output, bias = (
            _weights(operator, loops, build),
            operator.output,
            np.array(operator.bias),
        )
        members |= {
            "x_zero_point": operator.x_zero_point % 256,
            "w_signed": operator.w.dtype == np.int8,
            "acc_overflow": encoding(operator.acc_overflow),
        }
    elif isinstance(operator, Add):
        output = operator.output
        members |= {"subtract": operator.subtract, "w_signed": call.operands[1].dtype == np.int8}
        for name, way in (("x", operator.a), ("w", operator.b)):
            members[f"{name}_zero_point"] = way.zero_point % 256
            members[f"{name}_multiplier"] = way.multiplier
            members[f"{name}_shift"] = way.shift - MULTIPLIER_BITS
    elif isinstance(operator, Mean):
        output, members["x_zero_point"] = operator.output, operator.x_zero_point % 256
    else:
        assert isinstance(operator, Pool)
        output = _pool_output(operator, x, loops, build)
        members["x_zero_point"] = output.zero_point % 256

    parameters = np.zeros(plan.parameters_bytes // PARAMETER_BYTES, struct_type(PARAMETERS))
    own, copying = parameters[:count], parameters[count:]
    own["bias"], copying["multiplier"] = np.resize(bias, count), 1
    if output:
        own["multiplier"] = np.resize(output.multiplier, count)
        own["shift"] = np.resize(output.shift, count)
    dtype = output.format.dtype if output else "<i4"
    return PackedLayer(
        plan, members | _output_members(output), weights, parameters.tobytes(), dtype
    )


def _plan(call: Call, build: NpuBuild, scratch: bool) -> LayerPlan | None:
    operator, sizes = call.operator, workload(call)
    if sizes is None or any(
        x.dtype not in (np.int8, np.uint8) or not x.size for x in call.operands
    ):
        return None
    output = getattr(operator, "output", None)
    if output and (output.format.bits > 8 or output.method is RequantizeMethod.FLOAT64):
        return None
    if isinstance(operator, Add | Mean) and operator.output.multiplier.size > 1:
        return None
    if isinstance(operator, Add):
        rounds = operator.output.method, operator.output.rounding, operator.spare_bits
        shrinks = min(operator.a.shift, operator.b.shift) >= MULTIPLIER_BITS
        if rounds != (RequantizeMethod.DOUBLE, Rounding.HALF_AWAY, ADD_SPARE_BITS) or not shrinks:
            return None
    plan = plan_layer(sizes, build, scratch)
    return None if plan and not plan.loops.on_array and plan.loops.depth > _MOST_TAPS else plan


def _weights(layer: MacLayer, loops: Loops, build: NpuBuild) -> bytes:
    """Block after block of channels. Each has a row for each term, after any zero points."""
    zero_points = np.broadcast_to(layer.w_zero_point, layer.channels).astype(layer.w.dtype)
    w = layer.w.reshape(-1, layer.channels)
    if loops.opcode is Opcode.CONVOLUTION and (groups := loops.depth // layer.depth) > 1:
        # An output reads the other groups' channels with weight 0, which changes no running sum.
        inputs = 1 if isinstance(layer, Depthwise) else layer.w.shape[2]
        own = np.arange(layer.channels) // (layer.channels // groups) == np.c_[:groups]
        w = np.where(own[:, None], w.reshape(-1, 1, inputs, layer.channels), zero_points)
    rows = w.reshape(-1, layer.channels)
    if loops.w_zero_points:
        rows = np.vstack([zero_points, rows])
    blocks, block = loops.blocks(build), loops.block(build)
    padded = np.zeros((len(rows), blocks * block), w.dtype)
    padded[:, : loops.channels] = np.tile(rows, loops.channels // layer.channels)
    return padded.reshape(len(rows), blocks, block).transpose(1, 0, 2).tobytes()


def _pool_output(pool: Pool, x: Array, loops: Loops, build: NpuBuild) -> Requantization:
    format = format_of(x)
    limits: dict[str, Any] = {"activation_min": pool.low, "activation_max": pool.high}
    if isinstance(pool, MaxPool):
        # The codes count up from qmin, which also fills the padding and so never wins.
        return Requantization(1, 0, format.qmin, format, **limits)
    # A record for each number of padded taps, with the reciprocal of the rest, rounded up.
    cells = (loops.depth - np.arange(loops.parameters_bytes // build.record_bytes)).clip(1)
    cells = cells.repeat(build.array.lanes)
    shifts = MULTIPLIER_BITS - 1 + np.frexp(cells - 1)[1].astype(np.int64)
    return Requantization(
        -(-(1 << shifts) // cells), shifts, 0, format, "single", "half-away", **limits
    )


def _output_members(output: Requantization | None) -> dict[str, int]:
    if output is None:
        return {"bits": 8}
    return {
        "method": encoding(output.method),
        "rounding": encoding(output.rounding),
        "overflow": encoding(output.overflow),
        "bits": output.format.bits,
        "signed": output.format.signed,
        "zero_point": output.zero_point,
        "activation_min": output.activation_min,
        "activation_max": output.activation_max,
    }
