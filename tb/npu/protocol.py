"""What goes down the pipe to a simulated system, which is the NPU, a memory and a processor.

Both systems speak it: `server.py` under cocotb, and sim/engines/npu/system.cpp on Verilator.
"""

from collections.abc import Sequence
from itertools import chain
from typing import IO, NamedTuple, Self

from ...rtl.npu.registers import Cause
from ..streams.protocol import read_block, read_numbers, write_block, write_numbers

MEMORY_LATENCY = 32
LATENCIES = range(1, 10_001)
CHANNELS = ("ar", "r", "aw", "w", "b")
"""Bit i of a clock's byte of `stalls` holds up the i-th of these."""


class NpuRequest(NamedTuple):
    """Load `memory` at `base`, write registers, wait for the interrupt, and read registers."""

    base: int
    latency: int
    limit: int
    """The most clocks to wait."""
    memory: bytes
    stalls: bytes
    """A byte for each clock, over and over."""
    writes: Sequence[tuple[int, int]]
    reads: Sequence[int]

    def write(self, pipe: IO[bytes]) -> None:
        write_numbers(pipe, self.base, self.latency, self.limit, len(self.writes), len(self.reads))
        write_numbers(pipe, *chain(*self.writes), *self.reads)
        write_block(pipe, self.memory)
        write_block(pipe, self.stalls)

    @classmethod
    def read(cls, pipe: IO[bytes]) -> Self:
        base, latency, limit, writes, reads = read_numbers(pipe, 5)
        pairs, offsets = read_numbers(pipe, 2 * writes), read_numbers(pipe, reads)
        written = list(zip(pairs[::2], pairs[1::2], strict=True))
        return cls(base, latency, limit, read_block(pipe), read_block(pipe), written, offsets)


class NpuReply(NamedTuple):
    interrupted: bool
    beats_read: int
    beats_written: int
    words: Sequence[int]
    memory: bytes

    def write(self, pipe: IO[bytes]) -> None:
        write_numbers(pipe, self.interrupted, self.beats_read, self.beats_written, *self.words)
        write_block(pipe, self.memory)

    @classmethod
    def read(cls, pipe: IO[bytes], reads: int) -> Self:
        interrupted, beats_read, beats_written, *words = read_numbers(pipe, 3 + reads)
        return cls(bool(interrupted), beats_read, beats_written, words, read_block(pipe))


class Ending(NamedTuple):
    """How a run ended: the registers, the bytes that crossed the bus, and the memory."""

    cause: Cause
    completed: int
    cycles: int
    overflows: int
    acc_overflows: int
    bytes_read: int
    bytes_written: int
    memory: bytes
