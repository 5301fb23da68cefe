"""A compiled network: what the driver is given."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple

from ...model.network import Tensor
from ...rtl.npu.build import NpuBuild

IN_CONSTANTS = 1 << 31
"""A place is an offset into the arena or, with this bit set, into the constants."""


class Action(StrEnum):
    """What the driver does in a step. qmac_driver.h says what each one reads."""

    COMMANDS = auto()
    COPY = auto()
    LOOK_UP = auto()
    QUANTIZE = auto()
    SOFTMAX = auto()
    APPLICATION = auto()


class Worker(StrEnum):
    """Who computes a layer."""

    NPU = "NPU"
    DRIVER = "processor, in the driver"
    APPLICATION = "processor, in your code"
    NOBODY = "nothing to compute"


class PlacedTensor(NamedTuple):
    """A tensor whose elements lie in order from `place`."""

    tensor: Tensor
    place: int
    type: str
    shape: tuple[int, ...]
    bytes: int


@dataclass
class DriverStep:
    action: Action
    layer: int
    kind: str
    source: int = 0
    target: int = 0
    table: int = 0
    count: int = 0
    width: int = 0
    inputs: tuple[PlacedTensor, ...] = ()
    outputs: tuple[PlacedTensor, ...] = ()


class CompiledLayer(NamedTuple):
    layer: int
    operator: str
    on: Worker


class Program(NamedTuple):
    build: NpuBuild
    profile: str
    constants: bytes
    commands: list[dict[str, int]]
    """Their addresses are places, which the driver turns into addresses on the bus."""
    arena_bytes: int
    """The driver keeps the commands at its start."""
    steps: list[DriverStep]
    inputs: list[PlacedTensor]
    outputs: list[PlacedTensor]
    layers: list[CompiledLayer]
