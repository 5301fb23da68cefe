"""A layer's loops as the byte offsets of a command, tiled to suit the NPU's buffers."""

from dataclasses import dataclass, replace
from math import ceil

from ...model.network.ops.elementwise import Add
from ...model.network.ops.mac_layers import Convolution, Depthwise, MatMul
from ...model.network.ops.pooling import AveragePool, MaxPool, Mean
from ...model.network.windows import Slide, Window
from ...model.network.workloads import Workload
from ...rtl.npu.build import BURST_BYTES, PARAMETER_BYTES, NpuBuild
from ...rtl.npu.commands import MEMBERS, Opcode

# What a buffer cannot use: it fetches whole bursts, and gives one up early.
_LOST_BYTES = 2 * BURST_BYTES
_SMALL_GROUP = 2
# Weights stream while the array works, but a group waits for its input: they may cost more bytes.
_STREAMING_ALLOWANCE = 1.25


@dataclass(frozen=True)
class Loops:
    """The members of a command that say what it reads and writes. docs/npu.md has the loops."""

    opcode: Opcode
    input_bytes: int
    row_bytes: int
    pixels: int
    pixels_across: int
    channels: int
    first_row: int = 0
    first_column: int = 0
    step_down: int = 0
    step_across: int = 0
    taps_down: int = 1
    taps_across: int = 1
    tap_down: int = 0
    tap_across: int = 0
    run: int = 1
    raw: bool = False
    w_zero_points: bool = False
    tile_rows: int = 1
    group_blocks: int = 1
    input_ahead: int = 0
    input_leaps: bool = False

    @property
    def depth(self) -> int:
        """The terms in each sum."""
        return self.taps_down * self.taps_across * self.run

    @property
    def output_step(self) -> int:
        return self.channels * (4 if self.raw else 1)

    @property
    def output_bytes(self) -> int:
        return self.pixels * self.output_step

    @property
    def on_array(self) -> bool:
        return self.opcode in (Opcode.CONVOLUTION, Opcode.DEPTHWISE)

    def block(self, build: NpuBuild) -> int:
        """The channels in a tile."""
        if self.opcode is Opcode.CONVOLUTION:
            return build.array.cols
        return build.depthwise_channels if self.on_array else build.array.lanes

    def blocks(self, build: NpuBuild) -> int:
        return ceil(self.channels / self.block(build))

    def block_bytes(self, build: NpuBuild) -> int:
        """The packed weights of one block, in a layer on the array."""
        return (self.depth + self.w_zero_points) * self.block(build)

    def window_bytes(self, build: NpuBuild) -> int:
        """The stretch of input that must stay on chip for none to be fetched twice in a group."""
        straddles = self.pixels_across % self.tile_rows > 0
        new_rows = straddles * ceil((self.tile_rows - 1) / self.pixels_across)
        to_new_row = max(0, self.step_down - self.pixels_across * self.step_across)
        taps = (self.taps_down - 1) * self.tap_down + new_rows * to_new_row
        return min(self.input_bytes, taps + self.tap_row_bytes(build))

    def tap_row_bytes(self, build: NpuBuild) -> int:
        """The stretch of input that a tile reads for one row of taps."""
        own = self.run if self.opcode is Opcode.CONVOLUTION else self.channels * (self.pixels > 1)
        taps = (self.taps_across - 1) * self.tap_across + own + build.input_read_bytes
        return (self.tile_rows - 1) * self.step_across + taps


def loops_of(
    workload: Workload, build: NpuBuild, w_zero_points: bool = False
) -> tuple[Loops, int] | None:
    """A command's loops, and how many such commands there are: one for each image.

    None if the NPU has no command for the workload, or if it is too large for one.
    """
    kind, images = workload.operator, 1
    if issubclass(kind, MatMul):
        loops = _matmul(workload.x[0], workload.x[1], workload.channels)
    elif issubclass(kind, Add) and not workload.broadcasts:
        [size] = workload.x
        loops = Loops(Opcode.ADD, size, size, 1, 1, size, taps_across=2)
    elif issubclass(kind, Convolution | Depthwise | AveragePool | MaxPool | Mean):
        loops, images = _sliding(workload, build)
    else:
        return None
    loops = _tiled(replace(loops, raw=workload.raw, w_zero_points=w_zero_points), build)
    weights_bytes = loops.blocks(build) * loops.block_bytes(build) * loops.on_array
    sizes = vars(loops) | {"output_bytes": loops.output_bytes, "weights_bytes": weights_bytes}
    sizes["parameters_bytes"] = loops.blocks(build) * loops.block(build) * PARAMETER_BYTES
    fits = all(int(value) in MEMBERS[name].values for name, value in sizes.items())
    return (loops, images) if fits else None


def _matmul(m: int, k: int, n: int) -> Loops:
    return Loops(Opcode.CONVOLUTION, m * k, m * k, m, m, n, step_across=k, run=k)


def _sliding(workload: Workload, build: NpuBuild) -> tuple[Loops, int]:
    kind, channels, (images, height, width, inputs) = (
        workload.operator,
        workload.channels,
        workload.x,
    )
    down, across = window = workload.window or Window(Slide(height))
    if issubclass(kind, Convolution | Depthwise):
        # Other groupings run as a convolution whose weights are 0 outside each group.
        alone = issubclass(kind, Depthwise) and channels == inputs
        opcode = Opcode.DEPTHWISE if alone else Opcode.CONVOLUTION
    else:
        opcode = Opcode.MAX_POOL if issubclass(kind, MaxPool) else Opcode.AVERAGE_POOL
    if opcode is Opcode.CONVOLUTION and window == Window():
        return _matmul(images * height * width, inputs, channels), 1

    (rows, columns), row_bytes = window.outputs(height, width), width * inputs
    run, taps_across, together = 1, across.taps, 1
    if opcode is Opcode.CONVOLUTION:
        run = inputs
        if across.dilation == 1:  # a row of taps is one run of bytes
            run, taps_across = across.taps * inputs, 1
    elif opcode is Opcode.DEPTHWISE and across.stride == 1:
        # Neighbouring pixels with few channels go side by side, as one pixel with many.
        fitting = range(1, max(1, build.depthwise_channels // inputs) + 1)
        together = max(count for count in fitting if columns % count == 0)
    loops = Loops(
        opcode,
        input_bytes=height * row_bytes,
        row_bytes=row_bytes,
        pixels=rows * columns // together,
        pixels_across=columns // together,
        channels=channels * together,
        first_row=-down.before * row_bytes,
        first_column=-across.before * inputs,
        step_down=down.stride * row_bytes,
        step_across=across.stride * inputs * together,
        taps_down=down.taps,
        taps_across=taps_across,
        tap_down=down.dilation * row_bytes,
        tap_across=across.dilation * inputs,
        run=run,
    )
    return loops, images


def _tiled(loops: Loops, build: NpuBuild) -> Loops:
    """As many rows in a tile as the input buffer can feed, and the rest of it to fetch ahead."""
    capacity, least_ahead = build.capacities.input, build.ahead.input
    room, stays = capacity - _LOST_BYTES, input_stays(loops, build)
    most_rows = min(build.array.rows, loops.pixels) if loops.opcode is Opcode.CONVOLUTION else 1
    choices = [replace(loops, tile_rows=rows) for rows in range(most_rows, 0, -1)]
    # Idle rows cost less than fetching each window anew, unless most of them are idle.
    whole = [
        c
        for c in choices
        if stays or (c.window_bytes(build) + least_ahead <= room and 4 * c.tile_rows >= most_rows)
    ]
    by_tap_rows = [c for c in choices if c.tap_row_bytes(build) + least_ahead <= room]
    loops = [*whole, *by_tap_rows, choices[-1]][0]
    spare = room if stays else room - loops.window_bytes(build)
    return replace(
        loops,
        group_blocks=_group_blocks(loops, build),
        input_ahead=min(spare, capacity // 2) if spare >= 0 else least_ahead,
        input_leaps=spare < 0,
    )


def input_stays(loops: Loops, build: NpuBuild) -> bool:
    """Whether the buffer holds the whole input, so that it is fetched once for all groups."""
    return loops.input_bytes <= build.capacities.input - _LOST_BYTES


def blocks_on_chip(loops: Loops, build: NpuBuild) -> int:
    """How many blocks' weights and parameters the buffers can keep for the next pixels."""
    blocks = loops.blocks(build)
    if not loops.on_array:
        return blocks
    sizes = loops.block_bytes(build), loops.block(build) * PARAMETER_BYTES

    def fitting(size: int, capacity: int, ahead: int) -> int:
        if blocks * size <= capacity - _LOST_BYTES:
            return blocks
        return (capacity - _LOST_BYTES - ahead - build.widest_read) // size

    return min(map(fitting, sizes, build.capacities[1:], build.ahead[1:]))


def _group_blocks(loops: Loops, build: NpuBuild) -> int:
    blocks, kept = loops.blocks(build), blocks_on_chip(loops, build)
    if kept > 1 and loops.opcode is Opcode.CONVOLUTION and input_stays(loops, build):
        # Small groups spread the weights over the whole layer, which then waits less for them.
        return _SMALL_GROUP
    if kept > 0:
        # Either the input is fetched anew for each group, or the weights for each strip of pixels.
        weights, strips = blocks * loops.block_bytes(build), ceil(loops.pixels / loops.tile_rows)
        in_groups = weights + loops.input_bytes * (
            1 if input_stays(loops, build) else ceil(blocks / kept)
        )
        if strips * weights + loops.input_bytes > _STREAMING_ALLOWANCE * in_groups:
            blocks = kept
    return min(blocks, MEMBERS["group_blocks"].values[-1])
