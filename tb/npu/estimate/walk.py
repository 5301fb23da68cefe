"""A layer's chunks in the order of rtl/npu/walker.py, with gaps where a long loop repeats."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from math import ceil, gcd
from typing import NamedTuple

from ....rtl.npu.build import PARAMETER_BYTES, NpuBuild
from ....rtl.npu.commands import Opcode
from ..geometry import Loops

_MOST_EDGE = 16  # rows of the output
_SHORT_TILE = 32  # chunks: such a tile has no gaps, so its terms need be listed only once


class Strides(NamedTuple):
    """The bytes by which a turn of a loop moves on in each tensor."""

    input: int = 0
    weights: int = 0
    parameters: int = 0
    output: int = 0


class Gap(NamedTuple):
    """Turns that are left out. A loop has two gaps, and the turns between them stand for both."""

    turns: int
    strides: Strides
    repeats: float | None = None
    """In the second gap: the turns in both, divided by those between them."""


class ChunkTerms(NamedTuple):
    """A chunk, as it is in every tile."""

    down: int
    right: int
    """With `down`, its offset from the corner of a window."""
    steps: Sequence[int]
    """For each step, the offset in the block's weights."""
    ends_tile: bool


class WalkedTile(NamedTuple):
    pixels: range
    channels: range
    corners: Sequence[tuple[int, int]]
    """For each pixel, the row of the input in which its window starts, and the offset."""
    weights: int
    """The offset of its block."""
    records: Sequence[int]
    """For each beat of a row of results, the offset in the parameters."""


class Walk:
    """Of a long loop it keeps three stretches: at the start, in the middle and at the end.

    `clock` tells the time, and `long_enough` whether a stretch that began at a time may end. So
    take each chunk only when the one before it has been read, and then take `gaps` too.
    """

    def __init__(
        self,
        loops: Loops,
        build: NpuBuild,
        clock: Callable[[], int],
        long_enough: Callable[[int], bool],
    ) -> None:
        self.loops, self.build, self.clock, self.long_enough = loops, build, clock, long_enough
        self.block = loops.block(build)
        self.step_bytes = self.block * loops.on_array
        block_bytes = loops.block_bytes(build) * loops.on_array
        if loops.opcode is Opcode.ADD:  # its second operand takes the place of the weights
            block_bytes = self.block
        own_input = 0 if loops.opcode is Opcode.CONVOLUTION else self.block
        self.by_block = Strides(
            own_input,
            block_bytes,
            self.step_bytes * PARAMETER_BYTES,
            self.block * loops.result_bytes,
        )
        self.gaps: list[Gap] = []
        """Those since it was last emptied."""

    def __iter__(self) -> Iterator[tuple[WalkedTile, ChunkTerms]]:
        loops, blocks = self.loops, self.loops.blocks(self.build)
        is_short = loops.chunks(self.build) <= _SHORT_TILE
        all_terms = list(self._terms(lambda loop, strides: loop)) if is_short else None
        by_group = Strides(*(size * loops.group_blocks for size in self.by_block))
        for first in self._turns(range(0, blocks, loops.group_blocks), by_group):
            group = range(first, min(blocks, first + loops.group_blocks))
            for pixels in self._strips():
                corners = [loops.corner(pixel) for pixel in pixels]
                for block in self._turns(group, self.by_block):
                    tile = self._tile(pixels, corners, block)
                    for terms in all_terms or self._terms(self._turns):
                        yield tile, terms

    def _strips(self) -> Iterator[range]:
        """The pixels of each tile, taken by the row of the output in which they start."""
        loops = self.loops
        size, across = loops.tile_rows, loops.pixels_across
        period = size // gcd(size, across)  # the rows after which the strips line up again
        by_row = Strides(loops.step_down, output=across * loops.output_step)
        by_strip = Strides(size * loops.step_across, output=size * loops.output_step)
        # Padding is not fetched, so the rows that have some cannot stand for the others.
        padded = ceil(-loops.first_row / max(1, loops.step_down))
        edge = min(padded + (padded > 1), _MOST_EDGE)
        for row in self._turns(range(0, loops.pixels, across), by_row, period, edge):
            for first in self._turns(range(row + -row % size, row + across, size), by_strip):
                yield range(first, min(loops.pixels, first + size))

    def _tile(self, pixels: range, corners: list[tuple[int, int]], block: int) -> WalkedTile:
        loops, build = self.loops, self.build
        own_input, weights, parameters, _ = self.by_block
        channels = range(block * self.block, min(loops.channels, (block + 1) * self.block))
        records: Sequence[int] = (0,)
        if loops.on_array:
            records = range(block * parameters, channels.stop * PARAMETER_BYTES, build.record_bytes)
        elif loops.opcode is Opcode.AVERAGE_POOL:
            records = (loops.padded_taps(pixels.start) * build.record_bytes,)
        starts = [(top, top + left + block * own_input) for top, left in corners]
        return WalkedTile(pixels, channels, starts, block * weights, records)

    def _terms(self, turns: Callable[[range, Strides], Iterable[int]]) -> Iterator[ChunkTerms]:
        loops, size, chunk = self.loops, self.step_bytes, self.build.chunk_bytes
        by_row = Strides(loops.tap_down, loops.taps_across * loops.run * size)
        for i in turns(range(loops.taps_down), by_row):
            for j in turns(range(loops.taps_across), Strides(loops.tap_across, loops.run * size)):
                for k in turns(range(0, loops.run, chunk), Strides(chunk, chunk * size)):
                    first = (i * loops.taps_across + j) * loops.run + k
                    end = first + min(chunk, loops.run - k)
                    # Any zero points take a step of their own, before the first term.
                    rows = range(first and first + loops.w_zero_points, end + loops.w_zero_points)
                    steps = [row * size for row in rows]
                    yield ChunkTerms(
                        i * loops.tap_down, j * loops.tap_across + k, steps, end == loops.depth
                    )

    def _turns(
        self, loop: range, strides: Strides, period: int = 1, edge: int = 1
    ) -> Iterable[int]:
        """The turns to keep, in multiples of `period`, and with `edge` or more at each end."""
        return loop if len(loop) < 4 * period else self._with_gaps(loop, strides, period, edge)

    def _with_gaps(self, loop: range, strides: Strides, period: int, edge: int) -> Iterator[int]:
        def stretch(first: int, last: int) -> Generator[int, None, int]:
            turn, began = first, self.clock()
            while turn + period <= last and (
                turn < max(first + 1, edge) or not self.long_enough(began)
            ):
                yield from loop[turn : turn + period]
                turn += period
            return turn

        head = yield from stretch(0, len(loop))
        spare = (len(loop) - 3 * head) // period
        if spare < 1:
            yield from loop[head:]
            return
        middle = head + spare // 2 * period
        self.gaps.append(Gap(middle - head, strides))
        after = yield from stretch(middle, len(loop) - head)
        tail = after + (len(loop) - head - after) // period * period
        left_out = middle - head + tail - after
        self.gaps.append(Gap(tail - after, strides, left_out / (after - middle)))
        yield from loop[tail:]
