"""Layers laid out in a stretch of memory, with their operands and commands."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...model.arrays import Array
from ...rtl.npu.commands import COMMAND_BYTES
from .arena import aligned
from .packing import PackedLayer

_FILLER = b"\xa5"


class Output(NamedTuple):
    """Where a layer writes. Another layer may take it as an operand."""

    address: int
    size: int
    dtype: str


class Image:
    """The memory from `base` on. `gap` gives the spare bytes before each tensor, if not aligned."""

    def __init__(self, base: int = 0, gap: Callable[[], int] | None = None) -> None:
        self.base, self.outputs, self.commands = base, list[Output](), b""
        self.layers = list[PackedLayer]()
        self._gap, self._memory = gap, bytearray()

    def add(self, layer: PackedLayer, operands: Sequence[Array | Output]) -> Output:
        x, *second = (
            o.address if isinstance(o, Output) else self._put(o.tobytes()) for o in operands
        )
        weights = second[0] if second else self._put(layer.weights)
        parameters, output = self._put(layer.parameters), self._put(_FILLER * layer.output_bytes)
        self.commands += layer.commands(x, weights, parameters, output)
        self.layers.append(layer)
        self.outputs.append(Output(output, layer.output_bytes, layer.dtype))
        return self.outputs[-1]

    @property
    def commands_address(self) -> int:
        return aligned(self.base + len(self._memory), COMMAND_BYTES)

    @property
    def count(self) -> int:
        return len(self.commands) // COMMAND_BYTES

    @property
    def memory(self) -> bytes:
        return bytes(self._memory).ljust(self.commands_address - self.base, _FILLER) + self.commands

    def read(self, memory: bytes, output: Output) -> Array:
        """An output's elements, from the memory as a run left it."""
        start = output.address - self.base
        return np.frombuffer(memory[start : start + output.size], output.dtype).copy()

    def first_stray(self, memory: bytes) -> int | None:
        """The first address outside all outputs at which `memory` has changed."""
        changed = np.frombuffer(memory, np.uint8) != np.frombuffer(self.memory, np.uint8)
        for address, size, _ in self.outputs:
            changed[address - self.base :][:size] = False
        return self.base + int(changed.argmax()) if changed.any() else None

    def _put(self, content: bytes) -> int:
        self._memory += _FILLER * (self._gap() if self._gap else -len(self._memory) % 16)
        self._memory += content
        return self.base + len(self._memory) - len(content)
