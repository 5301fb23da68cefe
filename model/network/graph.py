"""A network as its file describes it: tensors, and the operators between them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array, format_of
from ..errors import InputError
from ..quantization import Quantization

CODE_TYPES = ("int8", "uint8")


@dataclass(frozen=True, eq=False)
class Tensor:
    index: int
    name: str
    type: str
    """The schema's name in lower case, which for all types that run is also NumPy's."""
    shape: tuple[int, ...]
    scale: Array
    """Empty if the tensor is not quantized."""
    zero_point: Array
    axis: int
    """The axis of the channels, if there are several scales."""
    data: Array | None
    """A constant's values."""

    def __str__(self) -> str:
        return f"tensor {self.index}" + (f" ({self.name[:100]!r})" if self.name else "")

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def require_type(self, *types: str) -> None:
        if self.type not in types:
            raise InputError(f"{self} is {self.type}, but must be {' or '.join(types)}")

    def require_rank(self, rank: int) -> None:
        if len(self.shape) != rank:
            raise InputError(f"{self} must have {rank} axes, but has shape {self.shape}")

    def constant(self, *types: str) -> Array:
        """The values, which must be in the file and of one of `types`."""
        self.require_type(*types)
        if self.data is None:
            raise InputError(f"{self} must be a constant")
        return self.data

    def quantization(self, *, per_channel: bool = False) -> Quantization:
        self.require_type(*CODE_TYPES)
        if not self.scale.size:
            raise InputError(f"{self} has no scale")
        if not per_channel and (self.scale.size > 1 or self.zero_point.size > 1):
            raise InputError(f"{self} has a scale per channel, which only weights may have")
        zero_point = self.zero_point if self.zero_point.size else 0
        try:
            return Quantization(
                self.scale, zero_point, format_of(np.empty(0, self.type)), self.axis
            )
        except InputError as error:
            raise InputError(f"{self}: {error}") from error


@dataclass(frozen=True, eq=False)
class Operator:
    index: int
    kind: str
    """The schema's name, such as CONV_2D."""
    inputs: tuple[Tensor | None, ...]
    """None stands for an optional input that is left out."""
    outputs: tuple[Tensor, ...]
    options: Mapping[str, Any]
    """By the schema's names. One that is missing has the schema's default."""

    def __str__(self) -> str:
        return f"layer {self.index} ({self.kind})"

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    def optional_input(self, position: int) -> Tensor | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def input(self, position: int = 0) -> Tensor:
        tensor = self.optional_input(position)
        if tensor is None:
            raise InputError(f"its input {position} is missing")
        return tensor

    def integers(self, position: int) -> Array:
        """An input that holds axes, sizes or indices."""
        return self.input(position).constant("int32", "int64")

    def require_output_shape(self, shape: tuple[int, ...]) -> None:
        if shape != self.output.shape:
            raise InputError(
                f"it gives shape {shape}, but the file says that {self.output} "
                f"has shape {self.output.shape}"
            )


@dataclass(frozen=True, eq=False)
class Network:
    name: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    operators: tuple[Operator, ...]
    """In the order in which they run."""


def axis_of(axis: int, rank: int) -> int:
    """`axis` counted from the front."""
    if not -rank <= axis < rank:
        raise InputError(f"a tensor with {rank} axes has no axis {axis}")
    return int(axis) % rank
