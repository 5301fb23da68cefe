"""A layer's tiles, and the clocks that each part of the NPU spends on them."""

from math import ceil, gcd

import numpy as np

from ...rtl.npu.build import NpuBuild
from .geometry import Loops

_SAMPLE = 64


class Tiles:
    """A sample of a layer's tiles: those at its ends and at its groups' ends, and some between.

    A strip is the `tile_rows` pixels of a tile. `block` counts from the group's `first_block`.
    """

    def __init__(self, loops: Loops, build: NpuBuild) -> None:
        self.loops, self.build = loops, build
        self.strips, self.blocks = ceil(loops.pixels / loops.tile_rows), loops.blocks(build)
        self.count, group = self.strips * self.blocks, min(loops.group_blocks, self.blocks)
        ends = np.r_[:_SAMPLE, self.count - _SAMPLE : self.count]
        groups = self.strips * group * np.arange(min(_SAMPLE, ceil(self.blocks / group)))
        between = np.linspace(0, self.count - 1, _SAMPLE).astype(np.int64)
        self.index = np.r_[ends, between, groups - 1, groups, groups + group - 1].clip(
            0, self.count - 1
        )
        self.group, within = np.divmod(self.index, self.strips * group)
        self.first_block = self.group * group
        self.group_blocks = np.minimum(group, self.blocks - self.first_block)
        self.strip, self.block = np.divmod(within, self.group_blocks)

        rows, channels = (
            parts(loops.pixels, loops.tile_rows),
            parts(loops.channels, loops.block(build)),
        )
        self.work = sum(m * n * self._clocks(r, c) for r, m in rows for c, n in channels)
        """The clocks of all tiles, if none ever waits for the bus."""
        self.last_drain = self._drain(rows[-1][0], channels[-1][0])
        self.first_work = self._clocks(rows[0][0], channels[0][0], drained=False)
        self.beats_written, self.pieces_written = self._writes()

    def _clocks(self, rows: int, channels: int, drained: bool = True) -> int:
        """A tile takes the longest of its steps, its reads of the input and its drain."""
        loops = self.loops
        chunks = loops.taps_down * loops.taps_across * ceil(loops.run / self.build.chunk_bytes)
        drain = drained * (self._drain(rows, channels) + 1)
        return max(loops.depth + loops.w_zero_points, rows * chunks, drain)

    def _drain(self, rows: int, channels: int) -> int:
        return rows * ceil(channels / self.build.array.lanes)

    def _writes(self) -> tuple[float, int]:
        """The beats and the pieces in which the output is written."""
        loops, build = self.loops, self.build
        lanes, block, step = build.array.lanes, loops.block(build), loops.output_step
        together = block * (loops.group_blocks if loops.tile_rows == 1 else 1)
        # Runs of bytes that leave the requantizer one after another.
        runs = [(size, count * loops.pixels) for size, count in parts(loops.channels, together)]
        if loops.raw:
            runs = [(4 * size, n * loops.pixels) for size, n in parts(loops.channels, lanes)]
        elif loops.pixels == 1 or (together >= loops.channels and loops.channels % lanes == 0):
            runs, step = [(loops.output_bytes, 1)], 0
        pieces = [
            (size, n * count) for run, count in runs for size, n in parts(run, build.piece_bytes)
        ]
        # A piece starts at any multiple of `grain` within a word.
        grain = gcd(step * (loops.pixels > 1), pieces[0][0], build.bus_bytes)
        beats = sum(n * ((size - 1) // grain * grain / build.bus_bytes + 1) for size, n in pieces)
        return beats, sum(count for _, count in pieces)


def parts(total: int, size: int) -> list[tuple[int, int]]:
    """The sizes of the full parts of `total` and of its last, each with how many there are."""
    full, rest = divmod(total, size)
    return [(part, count) for part, count in ((size, full), (rest, 1)) if part and count]
