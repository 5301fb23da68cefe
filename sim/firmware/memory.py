"""Where every element lies while a network is compiled.

Each buffer and each constant gets a range of made-up addresses, and a tensor is an array of those.
An operator that only moves elements then runs on the addresses, and costs nothing until a layer
needs them side by side. The ranges become real places once all lifetimes are known.
"""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...model.arrays import Array
from ...tb.npu.arena import Lifetime, aligned, plan_arena
from .program import IN_CONSTANTS

FIRST_ADDRESS = 1 << 20
"""What is below this in an array of addresses is a code that an operator padded with."""
_CONSTANTS = 1 << 50
_ALIGNMENT = 16


class Copy(NamedTuple):
    """`repeats` runs of `bytes`, each a step further on in the source and in the target."""

    source: int
    target: int
    bytes: int
    repeats: int
    source_step: int
    target_step: int


@dataclass
class AddressSpace:
    constants: bytearray = field(default_factory=bytearray)
    _starts: list[int] = field(default_factory=list)
    _lifetimes: dict[int, Lifetime] = field(default_factory=dict)
    _offsets: dict[int, int] = field(default_factory=dict)

    def buffer(self, like: Array, now: int) -> Array:
        """The addresses of a new buffer in the arena, which is first written at time `now`."""
        start = FIRST_ADDRESS
        if self._starts:  # with a gap, so that two buffers never pass for one
            start = self._starts[-1] + self._lifetimes[self._starts[-1]].size + _ALIGNMENT
        self._starts.append(start)
        self._lifetimes[start] = Lifetime(like.nbytes, now, now)
        return _addresses(start, like)

    def constant(self, values: Array | bytes) -> Array:
        array = np.frombuffer(values, np.uint8) if isinstance(values, bytes) else values
        start = self.table(array.tobytes())
        return _addresses(start, array)

    def table(self, content: bytes) -> int:
        """The address of a new constant."""
        self.constants += bytes(-len(self.constants) % _ALIGNMENT) + content
        return _CONSTANTS + len(self.constants) - len(content)

    def use(self, address: int, now: int) -> int:
        """Keep the buffer that holds `address` until `now`."""
        if address < _CONSTANTS:
            start = self._start_of(address)
            self._lifetimes[start] = self._lifetimes[start]._replace(last=now)
        return address

    def copies(self, addresses: Array, size: int, target: int) -> Iterator[Copy]:
        """What brings elements of `size` bytes from `addresses` to lie in order from `target`."""
        flat = addresses.ravel()
        padding = flat < FIRST_ADDRESS
        starts = np.flatnonzero(np.r_[True, np.diff(flat) != np.where(padding[1:], 0, size)])
        lengths = np.diff(starts, append=flat.size) * size
        sources = flat[starts]
        for code in np.unique(sources[padding[starts]]):
            longest = int(lengths[sources == code].max())
            sources[sources == code] = self.table(bytes([code % 256]) * longest)
        owners = np.searchsorted([*self._starts, _CONSTANTS], sources, "right")
        runs = np.c_[sources, target + starts * size, lengths][np.lexsort((lengths, owners))]
        for same_owner in np.split(runs, np.flatnonzero(np.diff(np.sort(owners))) + 1):
            yield from _repeating(same_owner.tolist())

    def plan(self, reserved: int) -> int:
        """Settle the arena, after `reserved` bytes at its start, and give its size."""
        offsets, size = plan_arena(self._lifetimes, _ALIGNMENT)
        self._offsets = {start: reserved + offset for start, offset in offsets.items()}
        return aligned(reserved, _ALIGNMENT) + size

    def place(self, address: int) -> int:
        """Where an address really is, once there is a plan."""
        if address >= _CONSTANTS:
            return IN_CONSTANTS | address - _CONSTANTS
        start = self._start_of(address)
        return self._offsets[start] + address - start

    def _start_of(self, address: int) -> int:
        return self._starts[bisect_right(self._starts, address) - 1]


def in_order(addresses: Array, size: int) -> bool:
    """Whether elements of `size` bytes already lie side by side."""
    flat = addresses.ravel()
    return bool(flat[0] >= FIRST_ADDRESS and (np.diff(flat) == size).all())


def _addresses(start: int, like: Array) -> Array:
    return start + like.itemsize * np.arange(like.size).reshape(like.shape)


def _repeating(runs: list[list[int]]) -> Iterator[Copy]:
    """Join runs of (source, target, bytes) that follow each other at even steps."""
    copy = Copy._make([*runs[0], 1, 0, 0])
    for (last_source, last_target, _), (source, target, size) in pairwise(runs):
        steps = source - last_source, target - last_target
        if size == copy.bytes and (copy.repeats == 1 or steps == copy[-2:]):
            copy = Copy(copy.source, copy.target, size, copy.repeats + 1, *steps)
        else:
            yield copy
            copy = Copy(source, target, size, 1, 0, 0)
    yield copy
