"""Planning memory: tensors that are never needed together share their bytes."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

ALIGNMENT = 16
"""A tensor that starts at a multiple of this starts on a word of any bus."""


class Lifetime(NamedTuple):
    """A tensor of `size` bytes, written in step `first` and last read in step `last`."""

    size: int
    first: int
    last: int


def aligned(offset: int, alignment: int) -> int:
    return offset + -offset % alignment


def plan_arena[Key: Hashable](
    tensors: Mapping[Key, Lifetime], alignment: int = ALIGNMENT
) -> tuple[dict[Key, int], int]:
    """Each tensor's offset, and the arena's size. The largest go first, each in the lowest gap.

    A step's output never shares with its inputs, since the NPU writes while it still reads.
    """
    offsets: dict[Key, int] = {}
    for key, own in sorted(tensors.items(), key=lambda item: -item[1].size):
        rivals = sorted(
            (offset, tensors[other].size)
            for other, offset in offsets.items()
            if tensors[other].first <= own.last and own.first <= tensors[other].last
        )
        start = 0
        for offset, size in rivals:
            if start + own.size <= offset:
                break
            start = max(start, aligned(offset + size, alignment))
        offsets[key] = start
    ends = (offset + tensors[key].size for key, offset in offsets.items())
    return offsets, aligned(max(ends, default=0), alignment)
