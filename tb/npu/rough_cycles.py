"""A command's cycles by a formula: good enough to choose between plans and to notice a hang."""

from math import ceil, gcd

from ...rtl.npu.build import BURST_BYTES, BURSTS_IN_FLIGHT, LEAP_BYTES, WRITES_IN_FLIGHT, NpuBuild
from .geometry import Loops
from .protocol import MEMORY_LATENCY

LOST_BYTES = 2 * BURST_BYTES
"""What a buffer cannot use: it fetches whole bursts, and gives one up early."""
_PIPELINE_CLOCKS = 100
_RESTART_CLOCKS = 20  # to start a stream anew, besides the memory's latency
_PATIENCE = 10


def input_stays(loops: Loops, build: NpuBuild) -> bool:
    """Whether the buffer holds the whole input, so that it is fetched once for all groups."""
    return loops.input_bytes <= build.capacities.input - LOST_BYTES


def rough_cycles(loops: Loops, build: NpuBuild, latency: int = MEMORY_LATENCY) -> int:
    """The time of the array or that of the bus, whichever is longer."""
    strips, blocks, rows = (
        ceil(loops.pixels / loops.tile_rows),
        loops.blocks(build),
        loops.tile_rows,
    )
    beats = ceil(min(loops.channels, loops.block(build)) / build.array.lanes)
    work = strips * blocks * max(loops.depth, rows * loops.chunks(build), rows * beats + 1)

    groups = ceil(blocks / loops.group_blocks)
    if loops.input_leaps:
        bus = strips * blocks * _leaping_tile(loops, build, latency)
    else:
        passes = groups if not input_stays(loops, build) else 1
        bus = passes * _stream(loops.input_bytes, loops.input_ahead, build, latency)
    sizes = loops.weights_bytes, loops.parameters_bytes
    for size, capacity, ahead in zip(sizes, build.capacities[1:], build.ahead[1:], strict=True):
        stays = size * min(1, loops.group_blocks / blocks) <= capacity - LOST_BYTES
        bus += (1 if stays else strips) * _stream(size, ahead, build, latency)
    written = loops.pixels * loops.channels * loops.result_bytes
    pieces = loops.pixels * blocks * (beats if loops.raw else 1)
    bus += max(written / build.bus_bytes, pieces * latency / WRITES_IN_FLIGHT)
    return round(_PIPELINE_CLOCKS + 2 * latency + max(work, bus))


def most_cycles(loops: Loops, build: NpuBuild, latency: int) -> int:
    """Far more than a command can take, so that an NPU which takes longer has hung."""
    reads = loops.pixels * loops.blocks(build) * loops.chunks(build)
    restart = latency + _stream(loops.input_ahead + LEAP_BYTES, 0, build, 0)
    # With leaps, each read may start the stream anew.
    leaps = loops.input_leaps * reads * round(latency + restart)
    return _PATIENCE * rough_cycles(loops, build, latency) + leaps


def clocks_per_byte(ahead: int, build: NpuBuild, latency: int) -> float:
    """For a stream that fetches `ahead` bytes early. Only so many can be on their way at once."""
    in_flight = min(ahead + BURST_BYTES, BURSTS_IN_FLIGHT * BURST_BYTES)
    return max(1 / build.bus_bytes, (latency + BURST_BYTES / build.bus_bytes) / in_flight)


def _stream(size: int, ahead: int, build: NpuBuild, latency: int) -> float:
    return latency + _RESTART_CLOCKS + size * clocks_per_byte(ahead, build, latency)


def _leaping_tile(loops: Loops, build: NpuBuild, latency: int) -> float:
    """The clocks to fetch one tile's input, in stretches that each start the stream anew."""
    ahead = loops.input_ahead
    leap = ahead + BURST_BYTES // 2 + LEAP_BYTES

    def clocks(stretches: float, size: int) -> float:
        return stretches * (_stream(size, ahead, build, latency) + ahead / build.bus_bytes)

    # If a tile's rows lie a leap apart, or further than the buffer holds, each read is a stretch.
    row_by_row = clocks(loops.tile_rows * loops.chunks(build), build.input_read_bytes)
    rows = (loops.tile_rows - 1) * loops.step_across
    if rows and (loops.step_across > leap or rows + ahead > build.capacities.input - LOST_BYTES):
        return row_by_row
    stretches, size = 1, rows + loops.run + build.input_read_bytes
    unpadded = min(loops.taps_down, ceil(loops.input_bytes / max(1, loops.tap_down)))
    for taps, step in ((loops.taps_across, loops.tap_across), (unpadded, loops.tap_down)):
        if step > size + leap:
            stretches *= taps
        else:
            size += (taps - 1) * step
    # So may the two parts of a strip that goes on in the next row of the output.
    across = loops.pixels_across
    is_torn = loops.pixels > across and loops.step_down - across * loops.step_across > leap
    torn = is_torn * min(1, (loops.tile_rows - gcd(loops.tile_rows, across)) / across)
    return (1 - torn) * clocks(stretches, size) + torn * clocks(2 * loops.chunks(build), rows // 2)
