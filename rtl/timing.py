"""How many clocks the stream tops take when no stream stalls, worked out without building them."""

from collections.abc import Iterable, Sequence
from math import prod

from .ports import Build, Top

# Clocks from taking a beat (for a tile, its last) to the first beat out.
LATENCY = {Top.ACCELERATOR: 31, Top.ARRAY: 9, Top.REQUANTIZER: 24, Top.QUANTIZER: 56}


def cycles(shapes: Iterable[Sequence[int]], top: Top, build: Build) -> list[int]:
    """`Result.cycles` for each of some jobs that run back to back.

    That is the clocks from the previous job's last beat out to its own, so the first job pays
    the latency. A matmul's shape is (M, K, N); any other job's is that of its tensor.
    """
    counts = []
    # The clock of the last beat in and of the last beat out, and how many beats the one gives.
    taken, given, owed = 0, 0, 0
    for shape in shapes:
        if top in (Top.ACCELERATOR, Top.ARRAY):
            clocks, owed = _matmul_clocks(shape, build, owed)
        else:
            lanes = 1 if top is Top.QUANTIZER else build.lanes
            clocks, owed = -(-prod(shape) // lanes), 1
        taken += clocks
        end = taken + LATENCY[top] + owed - 1
        counts.append(end - given)
        given = end
    return counts


def _matmul_clocks(shape: Sequence[int], build: Build, draining: int) -> tuple[int, int]:
    """The clocks that a matmul's beats take to go in, and the beats out of its last tile.

    A tile takes K clocks, or as many as the tile before it needs to drain, if that is more.
    """
    m, k, n = map(int, shape)
    strips, (wide_tiles, rest) = -(-m // build.rows), divmod(n - 1, build.cols)
    wide, final = build.drain_beats(build.cols), build.drain_beats(rest + 1)
    after_wide_tiles = strips * wide_tiles * max(k, wide)
    after_final_tiles = (strips - 1) * max(k, final)
    return max(k, draining) + after_wide_tiles + after_final_tiles, final


def utilization(macs: int, cycles: int, build: Build) -> float:
    """The share of the array's multiplications, over `cycles` clocks, that were wanted."""
    return macs / (cycles * build.rows * build.cols)
