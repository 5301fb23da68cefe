"""How many cycles the NPU takes, worked out without simulating it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...model.arrays import Array
from ...model.network.ops.mac_layers import MatMul
from ...model.network.workloads import Workload
from ...rtl.npu.build import (
    BURST_BYTES,
    BURSTS_IN_FLIGHT,
    LEAP_BYTES,
    PARAMETER_BYTES,
    URGENT_BYTES,
    WRITES_IN_FLIGHT,
    NpuBuild,
)
from ...rtl.npu.commands import COMMAND_BYTES, Opcode
from .geometry import Loops, input_stays, loops_of
from .protocol import MEMORY_LATENCY
from .tiles import Tiles, parts

_PIPELINE_CLOCKS = 80  # through all stages, from the start to the interrupt, with no memory
_RESULT_CLOCKS = 45  # from a tile's last step until its results reach the bus
_REWIND_CLOCKS = 20  # to start a stream anew, besides the memory's latency
_PATIENCE = 10
_SPARE_SHARE = 0.5  # the input that is fetched early for each byte that a tile waits for


def cycles(workload: Workload, build: NpuBuild, memory_latency: int = MEMORY_LATENCY) -> int | None:
    """From the start to the interrupt, or None if the NPU leaves this work to the processor."""
    if not (planned := loops_of(workload, build)):
        return None
    loops, images = planned
    return images * layer_cycles(loops, build, memory_latency)


def matmul_cycles(
    m: int, k: int, n: int, build: NpuBuild, raw: bool = False, memory_latency: int = MEMORY_LATENCY
) -> int | None:
    return cycles(Workload(MatMul, (m, k), n, raw=raw), build, memory_latency)


def layer_cycles(loops: Loops, build: NpuBuild, latency: int) -> int:
    """One command's cycles."""
    # The command, the first data and the last write each take a trip to the memory.
    fixed = 3 * latency + COMMAND_BYTES // build.bus_bytes + _PIPELINE_CLOCKS
    if loops.opcode is not Opcode.CONVOLUTION or input_stays(loops, build):
        return round(fixed + _busy_clocks(loops, build, latency))
    # Each group fetches the input anew, and nothing can be fetched for it before it starts.
    groups = parts(loops.channels, loops.group_blocks * loops.block(build))
    rewind = latency + _REWIND_CLOCKS
    each = (
        n * (rewind + _busy_clocks(replace(loops, channels=size), build, latency))
        for size, n in groups
    )
    return round(fixed + sum(each) - rewind)


def _busy_clocks(loops: Loops, build: NpuBuild, latency: int) -> float:
    """Each tile waits for the bus, or for the tile before it.

    So the layer ends at the latest, over all tiles, of when the bus has brought what that tile
    needs, plus the work from that tile on.
    """
    tiles = Tiles(loops, build)
    # A strip starts with a read for its last row, which may lie beyond what was fetched early.
    late = (loops.tile_rows - 1) * loops.step_across - loops.input_ahead
    stalls = (tiles.strips - 1) * (late / build.bus_bytes + latency) if late > 0 else 0
    each = (tiles.work + stalls - tiles.first_work) / max(1, tiles.count - 1)
    later = each * (tiles.count - 1 - tiles.index)
    own = np.where(tiles.index > 0, each, tiles.first_work)
    starts, ends = (_bus_clocks(tiles, latency, whole) for whole in (False, True))
    computed = max(np.max(starts + own + later), np.max(ends + later)) + tiles.last_drain
    # The writer spends a clock on each piece, besides its beats, and has few unanswered.
    writing = max(
        tiles.beats_written + tiles.pieces_written,
        tiles.pieces_written * latency / WRITES_IN_FLIGHT,
    )
    written = max(starts[0] + tiles.first_work, ends[0]) + writing
    return float(max(computed, written))


class _Stream(NamedTuple):
    """For each sampled tile: the bytes fetched up to those it needs, and the restarts so far."""

    needed: Array
    rest: Array
    """What lies beyond, and could be fetched early."""
    rewinds: Array | int = 0


def _bus_clocks(tiles: Tiles, latency: int, whole: bool) -> Array:
    """When each sampled tile has the bytes that it starts with or, if `whole`, all of them."""
    loops, build = tiles.loops, tiles.build
    codes, *constants = streams = _input(tiles, whole), *_constants(tiles, whole)
    # The streams share the bus, so those that need less than another have got ahead.
    most = np.max([stream.needed for stream in streams], axis=0)
    early = [np.minimum(most - stream.needed, URGENT_BYTES) for stream in streams]
    spare = _SPARE_SHARE * (sum(stream.needed for stream in constants) - codes.needed).clip(0)
    early[0] = np.minimum(early[0] + spare, loops.input_ahead)
    read = sum(s.needed + np.minimum(more, s.rest) for s, more in zip(streams, early, strict=True))
    read = np.asarray(read) / build.bus_bytes

    behind = 1 + _RESULT_CLOCKS * tiles.count / max(tiles.work, read.max())
    written = tiles.beats_written * (tiles.index - behind).clip(0) / tiles.count
    in_flight = BURSTS_IN_FLIGHT * BURST_BYTES / build.bus_bytes
    trip = latency + BURST_BYTES / build.bus_bytes + 3
    waiting = (read - in_flight / 2).clip(0) * trip / in_flight
    rewinds = sum(stream.rewinds for stream in streams)
    return np.asarray(np.maximum(waiting, read + written) + rewinds * (latency + _REWIND_CLOCKS))


def _constants(tiles: Tiles, whole: bool) -> list[_Stream]:
    """The weights and the parameters."""
    loops, build, none = tiles.loops, tiles.build, np.zeros(len(tiles.index))
    if not loops.on_array:
        second = (tiles.index + 1) * build.array.lanes * (loops.opcode is Opcode.ADD)
        rest = loops.input_bytes * (loops.opcode is Opcode.ADD) - second
        return [_Stream(second, rest.clip(0)), _Stream(none + build.record_bytes, none)]
    blocks = tiles.first_block + np.where(tiles.strip > 0, tiles.group_blocks, tiles.block + whole)
    sizes = loops.block_bytes(build), loops.block(build) * PARAMETER_BYTES
    totals = tiles.blocks * sizes[0], loops.channels * PARAMETER_BYTES
    streams = []
    for size, total, capacity in zip(sizes, totals, build.capacities[1:], strict=True):
        if min(loops.group_blocks * size, total) > capacity:  # it streams anew for each strip
            streams.append(
                _Stream(tiles.strip * total + (tiles.block + whole) * size, none, tiles.strip)
            )
        else:
            needed = np.minimum(blocks * size, total)
            streams.append(_Stream(needed, total - needed))
    return streams


def _input(tiles: Tiles, whole: bool) -> _Stream:
    loops, build = tiles.loops, tiles.build
    if loops.input_leaps:
        size, rewinds = _leaps(loops, build)
        done = tiles.index + whole
        return _Stream(done * size, 0 * done, done * rewinds)

    def reach(pixel: Array | int, whole: bool) -> Array:
        down, across = np.divmod(pixel, loops.pixels_across)
        top = (
            loops.first_row
            + down * loops.step_down
            + whole * (loops.taps_down - 1) * loops.tap_down
        )
        left = loops.first_column + across * loops.step_across
        left += whole * ((loops.taps_across - 1) * loops.tap_across + loops.run)
        if loops.opcode is not Opcode.CONVOLUTION:
            left = left + (tiles.first_block + tiles.block) * loops.block(build)
        return np.asarray(top + left + build.input_read_bytes).clip(0, loops.input_bytes)

    last_pixel = np.minimum((tiles.strip + 1) * loops.tile_rows, loops.pixels) - 1
    needed, all_pixels = reach(last_pixel, whole), reach(loops.pixels - 1, True)
    if loops.opcode is Opcode.ADD or input_stays(loops, build):
        needed = np.where(tiles.group > 0, all_pixels, needed)
        return _Stream(needed, loops.input_bytes - needed)
    each_group = np.minimum(all_pixels + loops.input_ahead, loops.input_bytes)
    return _Stream(tiles.group * each_group + needed, loops.input_bytes - needed, tiles.group)


def _leaps(loops: Loops, build: NpuBuild) -> tuple[int, int]:
    """Roughly, a tile's bytes of input and restarts of the stream, if its window does not fit."""
    wasted = loops.input_ahead + BURST_BYTES
    size, rewinds = (loops.tile_rows - 1) * loops.step_across + loops.run, 1
    rows = min(loops.taps_down, -(-loops.input_bytes // max(1, loops.tap_down)))  # not padding
    for taps, step in ((loops.taps_across, loops.tap_across), (rows, loops.tap_down)):
        if step > size + wasted + LEAP_BYTES:
            rewinds *= taps
        else:
            size += (taps - 1) * step
    return rewinds * (size + wasted), rewinds


def most_cycles(loops: Loops, build: NpuBuild, latency: int) -> int:
    """Far more than a command can take, so that an NPU which takes longer has hung."""
    chunks = loops.taps_down * loops.taps_across * -(-loops.run // build.chunk_bytes)
    reads = loops.pixels * loops.blocks(build) * chunks
    # Where windows do not fit, the estimate is rough, and each read may start the stream anew.
    restart = 2 * latency + (loops.input_ahead + LEAP_BYTES) // build.bus_bytes + _REWIND_CLOCKS
    return _PATIENCE * layer_cycles(loops, build, latency) + loops.input_leaps * reads * restart
