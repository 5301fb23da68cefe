"""Layers laid out in a stretch of memory, with their operands and commands."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...model.arrays import Array
from ...rtl.npu.commands import COMMAND_BYTES
from .arena import ALIGNMENT, aligned
from .packing import PackedLayer

_FILLER = b"\xa5"


@dataclass(frozen=True)
class Output:
    """Where a layer writes. Another layer may take it as an operand."""

    address: int
    size: int
    dtype: str


class Image:
    """The memory from `base` on: the layers' tensors, and then their commands."""

    def __init__(self, base: int = 0) -> None:
        self.base, self.commands, self._tensors = base, bytearray(), bytearray()
        self.layers: list[PackedLayer] = []
        self.outputs: list[Output] = []
        self._scratch: list[Output] = []

    def add(self, layer: PackedLayer, operands: Sequence[Array | Output], gap: int = 0) -> Output:
        """`gap` spare bytes go before each tensor. With none, each is aligned to any bus."""

        def put(content: bytes) -> int:
            self._tensors += _FILLER * (gap or -len(self._tensors) % ALIGNMENT) + content
            return self.base + len(self._tensors) - len(content)

        x, *second = (o.address if isinstance(o, Output) else put(o.tobytes()) for o in operands)
        weights = second[0] if second else put(layer.weights)
        parameters, output = put(layer.parameters), put(_FILLER * layer.output_bytes)
        scratch = 0
        if size := layer.plan.scratch_bytes:
            scratch = put(_FILLER * size)
            self._scratch.append(Output(scratch, size, "u1"))
        self.commands += layer.commands(x, weights, parameters, output, scratch)
        self.layers.append(layer)
        self.outputs.append(Output(output, layer.output_bytes, layer.dtype))
        return self.outputs[-1]

    @property
    def commands_address(self) -> int:
        return aligned(self.base + len(self._tensors), COMMAND_BYTES)

    @property
    def count(self) -> int:
        return len(self.commands) // COMMAND_BYTES

    @property
    def memory(self) -> bytes:
        return (
            bytes(self._tensors).ljust(self.commands_address - self.base, _FILLER) + self.commands
        )

    def read(self, memory: bytes, output: Output) -> Array:
        """An output's elements, from the memory as a run left it."""
        start = output.address - self.base
        return np.frombuffer(memory[start : start + output.size], output.dtype).copy()

    def first_stray(self, memory: bytes) -> int | None:
        """The first address at which `memory` has changed, outside all outputs and scratch."""
        changed = np.frombuffer(memory, np.uint8) != np.frombuffer(self.memory, np.uint8)
        for output in (*self.outputs, *self._scratch):
            changed[output.address - self.base :][: output.size] = False
        return self.base + int(changed.argmax()) if changed.any() else None
