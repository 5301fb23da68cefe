"""The members of a command that decide only its speed, chosen to suit the NPU's buffers."""

from dataclasses import replace
from math import ceil

from ...rtl.npu.build import BURST_BYTES, PARAMETER_BYTES, NpuBuild
from ...rtl.npu.commands import MEMBERS, Opcode
from .geometry import Loops
from .rough_cycles import LOST_BYTES, input_stays, rough_cycles

_SMALL_GROUP = 2
# Weights stream while the array works, but a group waits for its input: they may cost more bytes.
_STREAMING_ALLOWANCE = 1.25


def tiled(loops: Loops, build: NpuBuild) -> Loops:
    """A row of the array for each pixel, unless the input buffer can feed fewer rows sooner."""
    most_rows = min(build.array.rows, loops.pixels) if loops.opcode is Opcode.CONVOLUTION else 1
    choices: list[Loops] = []
    for rows in range(most_rows, 0, -1):
        tried = replace(loops, tile_rows=rows)
        spare = spare_bytes(tried, build)
        if spare >= 0:
            choices.append(replace(tried, input_ahead=min(spare, build.capacities.input // 2)))
        else:
            # All that is fetched early is lost at the next leap, so less may be better.
            aheads = build.ahead.input, 3 * BURST_BYTES, BURST_BYTES, 0
            choices += (replace(tried, input_ahead=n, input_leaps=True) for n in aheads)
        if spare >= build.ahead.input:
            break
    grouped = (replace(each, group_blocks=_group_blocks(each, build)) for each in choices)
    return min(grouped, key=lambda each: rough_cycles(each, build))


def spare_bytes(loops: Loops, build: NpuBuild) -> int:
    """What the input buffer can fetch early. It is negative if a window does not fit."""
    room = build.capacities.input - LOST_BYTES
    return room if input_stays(loops, build) else room - loops.window_bytes(build)


def blocks_on_chip(loops: Loops, build: NpuBuild) -> int:
    """How many blocks' weights and parameters the buffers can keep for the next pixels."""
    blocks = loops.blocks(build)
    if not loops.on_array:
        return blocks
    sizes = loops.block_bytes(build), loops.block(build) * PARAMETER_BYTES

    def fitting(size: int, capacity: int, ahead: int) -> int:
        if blocks * size <= capacity - LOST_BYTES:
            return blocks
        return (capacity - LOST_BYTES - ahead - build.widest_read) // size

    return min(map(fitting, sizes, build.capacities[1:], build.ahead[1:], strict=True))


def _group_blocks(loops: Loops, build: NpuBuild) -> int:
    blocks, kept = loops.blocks(build), blocks_on_chip(loops, build)
    if kept > 1 and loops.opcode is Opcode.CONVOLUTION and input_stays(loops, build):
        # Small groups spread the weights over the whole layer, which then waits less for them.
        return _SMALL_GROUP
    if kept > 0 and loops.input_leaps:  # each tile fetches its own input in any case
        blocks = kept
    elif kept > 0:
        # Either the input is fetched anew for each group, or the weights for each strip of pixels.
        weights, strips = blocks * loops.block_bytes(build), ceil(loops.pixels / loops.tile_rows)
        in_groups = weights + loops.input_bytes * (
            1 if input_stays(loops, build) else ceil(blocks / kept)
        )
        if strips * weights + loops.input_bytes > _STREAMING_ALLOWANCE * in_groups:
            blocks = kept
    return min(blocks, MEMBERS["group_blocks"].values[-1])
