"""The messages between a session and a player: the cocotb one, or Verilator's clock loop.

A player knows streams and beats, and nothing of jobs. It is asked to reset, and to play beats.
Numbers are little-endian uint64s.

    start   the player sends one number when it is ready
    reset   RESET, patience, pattern length, the stall pattern           (there is no reply)
    play    PLAY, beats out to wait for, clock to stop at,
            then for each input: a length in bytes, and the beats
    reply   breach, clock now, clock of the first beat in,
            (beats, gaps, waits) for each stream, each counter,
            a length and the output beats, a length and the clock of each
"""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from typing import IO, NamedTuple

RESET, PLAY = 0, 1
NEVER = (1 << 64) - 1
MORE_TO_COME = NEVER
"""In place of the beats to wait for: pause the clock as soon as an input needs another beat."""
QUIET_CLOCKS = 64
"""How long a player listens after the last beat that is due, in case more come."""


class Breach(IntEnum):
    NONE = 0
    HANG = 1
    RETRACTED = 2
    UNKNOWN_BITS = 3
    VALID_IN_RESET = 4
    FLOOD = 5


class Reset(NamedTuple):
    patience: int
    pattern: bytes

    def write(self, file: IO[bytes]) -> None:
        write_numbers(file, RESET, self.patience)
        write_block(file, self.pattern)


class Play(NamedTuple):
    blocks: list[bytes]
    beats_out: int
    stop_at: int

    def write(self, file: IO[bytes]) -> None:
        write_numbers(file, PLAY, self.beats_out, self.stop_at)
        for block in self.blocks:
            write_block(file, block)


class StreamCounts(NamedTuple):
    beats: int
    gaps: int
    """Clocks on which the bench stalled the stream."""
    waits: int
    """Clocks on which a beat was valid and not taken."""


class Reply(NamedTuple):
    """What has happened since the reset. `beats` and `clocks` are only those that are new."""

    breach: Breach
    clock: int
    first_clock: int
    streams: list[StreamCounts]
    counters: list[int]
    beats: bytes
    clocks: bytes

    def write(self, file: IO[bytes]) -> None:
        counts = [count for stream in self.streams for count in stream]
        write_numbers(file, self.breach, self.clock, self.first_clock, *counts, *self.counters)
        write_block(file, self.beats)
        write_block(file, self.clocks)
        file.flush()

    @classmethod
    def read(cls, file: IO[bytes], streams: int, counters: int) -> Reply:
        breach, clock, first_clock = read_numbers(file, 3)
        counts = [StreamCounts(*read_numbers(file, 3)) for _ in range(streams)]
        totals = list(read_numbers(file, counters))
        return cls(
            Breach(breach), clock, first_clock, counts, totals, read_block(file), read_block(file)
        )


@contextmanager
def session_pipes() -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """A simulator's requests and replies, once it has said it is ready, until the requests end."""
    incoming, outgoing = map(int, os.environ["QMAC_PIPES"].split())
    with (
        os.fdopen(incoming, "rb") as requests,
        os.fdopen(outgoing, "wb") as replies,
        suppress(EOFError),
    ):
        write_numbers(replies, 0)
        replies.flush()
        yield requests, replies


def write_numbers(file: IO[bytes], *numbers: int) -> None:
    file.write(struct.pack(f"<{len(numbers)}Q", *numbers))


def write_block(file: IO[bytes], block: bytes | memoryview) -> None:
    write_numbers(file, len(block))
    file.write(block)


def read_numbers(file: IO[bytes], count: int) -> tuple[int, ...]:
    return struct.unpack(f"<{count}Q", _read(file, 8 * count))


def read_block(file: IO[bytes]) -> bytes:
    return _read(file, *read_numbers(file, 1))


def _read(file: IO[bytes], size: int) -> bytes:
    block = file.read(size)
    if len(block) < size:
        raise EOFError
    return block
