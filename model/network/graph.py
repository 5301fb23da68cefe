"""A network, whatever file it came from: tensors, and the nodes between them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..arrays import Array, format_of
from ..errors import InputError
from ..quantization import Quantization
from .operators import Composite, Operator, RuntimeStep
from .settings import Settings

CODE_TYPES = ("int8", "uint8")
ANY_SIZE = -1
"""Stands in a shape for an axis whose size is known only at run time."""


@dataclass(frozen=True, eq=False)
class Tensor:
    index: int
    name: str
    type: str
    """NumPy's name for it, if NumPy has the type."""
    shape: tuple[int, ...] = ()
    """As declared. A run goes by it only for the network's inputs."""
    scale: Array = field(default_factory=lambda: np.empty(0, np.float32))
    """Empty if the tensor is not quantized."""
    zero_point: Array = field(default_factory=lambda: np.empty(0, np.int64))
    axis: int = 0
    """The axis of the channels, if there are several scales."""
    data: Array | None = None
    """A constant's values."""
    ranked: bool = field(default=True, kw_only=True)
    """False for an input that declares no shape at all, and so takes any."""

    def __str__(self) -> str:
        return f"tensor {self.index}" + (f" ({self.name[:100]!r})" if self.name else "")

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def quantization(self) -> Quantization:
        """Its one scale and zero point."""
        return self._quantization

    @cached_property
    def _quantization(self) -> Quantization:
        if self.type not in (*CODE_TYPES, "int16"):
            raise InputError(f"{self} is {self.type}, which holds no codes")
        if self.scale.size != 1 or self.zero_point.size > 1:
            scales = "a scale for each channel" if self.scale.size else "no scale"
            raise InputError(f"{self} has {scales}")
        zero_point = self.zero_point if self.zero_point.size else 0
        with blaming(self):
            return Quantization(self.scale, zero_point, format_of(np.empty(0, self.type)))


@dataclass(frozen=True, eq=False)
class Node:
    """A row of the report."""

    index: int
    kind: str
    """The file's name for it, such as CONV_2D."""
    operator: Operator | Composite | RuntimeStep
    inputs: tuple[Tensor, ...]
    """The operator's operands. Constants that it holds itself are not among them."""
    outputs: tuple[Tensor, ...]
    bodies: tuple[Body, ...] = ()
    """Those of a branch or a loop. Their nodes are the rows that follow."""

    def __str__(self) -> str:
        return f"layer {self.index} ({self.kind})"


@dataclass(frozen=True, eq=False)
class Body:
    """Nodes that run in order. They may read the tensors of the graph around them."""

    nodes: Sequence[Node]
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]

    def rows(self) -> Iterator[Node]:
        """Each node, and after it those of its bodies."""
        for node in self.nodes:
            yield node
            for body in node.bodies:
                yield from body.rows()


class Network(ABC):
    """A file that has been read. Each format has a subclass, which workers get by pickling."""

    name: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    profiles: tuple[str, ...]
    """Those that can run a network of this format."""
    defaults: int = 1
    """How many of the first profiles are tried, in turn, if none is asked for."""
    static: bool = False
    """Whether its nodes give every tensor, with its true shape, whatever `keep_tensors` says."""
    most_at_once: int | None = None
    """A limit to the inferences that go through an operator together."""
    crash_of: Callable[[Callable[[], object]], str | None] | None = None
    """If set, it tries a runtime out in another process first, and names the signal of a crash."""

    @abstractmethod
    def nodes(self, settings: Settings) -> list[Node]:
        """In the order in which they run. It refuses all that it can tell would not run."""

    def resized(self, shapes: Sequence[tuple[int, ...]]) -> Network:
        """The network for input arrays of these shapes, in a format that fixes sizes beforehand."""
        return self

    def saved_name(self, tensor: Tensor) -> str:
        """The tensor's name in the file of all tensors."""
        return f"t{tensor.index}"


class ProfileError(InputError):
    """The profile's runtime cannot run the network, though another's may."""


def axis_of(axis: int, rank: int) -> int:
    """`axis` counted from the front."""
    if not -rank <= axis < rank:
        raise InputError(f"a tensor with {rank} axes has no axis {axis}")
    return int(axis) % rank


@contextmanager
def blaming(culprit: object) -> Iterator[None]:
    """Have each refusal name `culprit`."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{culprit}: {error}") from error
