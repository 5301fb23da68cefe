"""A network checked from end to end, with every operator prepared to run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import InputError
from ..formats import ACCUMULATOR_BITS, Format, Overflow, require_within
from ..profiles import PROFILES, Profile, get_profile
from .graph import CODE_TYPES, Network, Operator, Tensor
from .ops import elementwise, mac_layers, movement, pooling
from .ops.softmax import softmax
from .steps import NETWORK_PROFILES, Settings, Step

_TENSOR_TYPES = (*CODE_TYPES, "float32")


class Kind(NamedTuple):
    prepare: Callable[[Operator, Settings], Step]
    operands: int | None = 1
    """How many of the first inputs the step takes, or None for all. The rest are constants."""
    types: tuple[str, ...] | None = ("int8",)
    """Those that its operands and output may share, or None if it converts between types."""


OPERATORS = {
    "CONV_2D": Kind(mac_layers.convolution),
    "DEPTHWISE_CONV_2D": Kind(mac_layers.depthwise_convolution),
    "FULLY_CONNECTED": Kind(mac_layers.fully_connected),
    "ADD": Kind(elementwise.add, 2),
    "SUB": Kind(elementwise.add, 2),
    "MUL": Kind(elementwise.multiply, 2),
    "RELU": Kind(elementwise.relu),
    "RELU6": Kind(elementwise.relu),
    "QUANTIZE": Kind(elementwise.quantize, types=None),
    "DEQUANTIZE": Kind(elementwise.dequantize, types=None),
    "AVERAGE_POOL_2D": Kind(pooling.pool),
    "MAX_POOL_2D": Kind(pooling.pool),
    "MEAN": Kind(pooling.mean),
    "SOFTMAX": Kind(softmax),
    "PAD": Kind(movement.pad, types=_TENSOR_TYPES),
    "PADV2": Kind(movement.pad, types=_TENSOR_TYPES),
    "RESHAPE": Kind(movement.reshape, types=_TENSOR_TYPES),
    "SQUEEZE": Kind(movement.reshape, types=_TENSOR_TYPES),
    "EXPAND_DIMS": Kind(movement.reshape, types=_TENSOR_TYPES),
    "TRANSPOSE": Kind(movement.transpose, types=_TENSOR_TYPES),
    "STRIDED_SLICE": Kind(movement.strided_slice, types=_TENSOR_TYPES),
    "CONCATENATION": Kind(movement.concatenation, None, _TENSOR_TYPES),
}


class Stage(NamedTuple):
    operator: Operator
    step: Step
    operands: tuple[Tensor, ...]

    def read(self, values: dict[int, Array], inferences: int) -> list[Array]:
        """The step's arguments, from the tensors computed so far or from the file."""
        return [
            values[t.index]
            if t.index in values
            else np.broadcast_to(t.constant(t.type), (inferences, *t.shape))
            for t in self.operands
        ]


class Plan:
    """Make one to run a network many times. It refuses all that could not run."""

    def __init__(
        self,
        network: Network,
        *,
        profile: Profile | str = NETWORK_PROFILES[0],
        acc_bits: int = 32,
        acc_overflow: Overflow | str = "saturate",
        overflow: Overflow | str = "saturate",
    ) -> None:
        profile = get_profile(profile)
        if profile not in (PROFILES[name] for name in NETWORK_PROFILES):
            raise InputError(
                f"profile {profile.name} cannot run a network, since only its matmul and quantize "
                f"are modelled: choose {' or '.join(NETWORK_PROFILES)}"
            )
        require_within("acc_bits", acc_bits, ACCUMULATOR_BITS)
        self.network = network
        self.settings = Settings(
            profile, Format(acc_bits), Overflow(acc_overflow), Overflow(overflow)
        )
        with _blaming(network.name):
            _require_graph(network)
            self.stages = [self._prepare(op) for op in network.operators]
            self._rehearse()

    def _prepare(self, op: Operator) -> Stage:
        kind = OPERATORS[op.kind]
        with _blaming(op):
            operands = tuple(map(op.input, range(kind.operands or len(op.inputs) or 1)))
            for tensor in (*operands, op.output):
                if not tensor.size:
                    raise InputError(f"{tensor} is empty")
                if kind.types and tensor.type not in kind.types:
                    raise InputError(f"{tensor} is {tensor.type}: {_diagnosis(op, tensor)}")
                if kind.types:
                    tensor.require_type(operands[0].type)
            return Stage(op, kind.prepare(op, self.settings), operands)

    def _rehearse(self) -> None:
        """Send zeros through, to see each tensor come out in the shape that the file declares."""
        values = {}
        for tensor in self.network.inputs:
            tensor.require_type(*_TENSOR_TYPES)
            values[tensor.index] = np.zeros((1, *tensor.shape), tensor.type)
        for stage in self.stages:
            op = stage.operator
            with _blaming(op):
                values[op.output.index] = stage.step(*stage.read(values, 1)).values
                op.require_output_shape(values[op.output.index].shape[1:])


def _require_graph(network: Network) -> None:
    """Only known operators, each of which reads what is there by then."""
    if unknown := [op for op in network.operators if op.kind not in OPERATORS]:
        first_of_kind = {op.kind: op for op in reversed(unknown)}
        listed = ", ".join(str(op) for op in unknown if first_of_kind[op.kind] is op)
        raise InputError(f"unsupported operator: {listed}. qmac runs {', '.join(OPERATORS)}")
    if not (network.inputs and network.outputs and network.operators):
        raise InputError("a network needs an input, an output and an operator")
    ready = set(network.inputs)
    for op in network.operators:
        with _blaming(op):
            for tensor in filter(None, op.inputs):
                if tensor not in ready and tensor.data is None and tensor.type in _TENSOR_TYPES:
                    raise InputError(f"it reads {tensor}, which nothing has written")
            if len(op.outputs) != 1 or op.output in ready:
                raise InputError("it must write one tensor, which nothing else writes")
        ready.add(op.output)
    for tensor in network.outputs:
        if tensor not in ready:
            raise InputError(f"nothing writes the output, {tensor}")


def _diagnosis(op: Operator, tensor: Tensor) -> str:
    hybrid = any(t.type == "int8" and t.data is not None for t in filter(None, op.inputs))
    kind = ("hybrid" if hybrid else "float") if tensor.type.startswith("float") else tensor.type
    return f"{kind} models are not supported; convert with full int8 quantization"


@contextmanager
def _blaming(culprit: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{culprit}: {error}") from error
