"""A layer's loops as the byte offsets of a command."""

from dataclasses import dataclass, replace
from math import ceil

from ...model.network.ops.elementwise import Add
from ...model.network.ops.mac_layers import Convolution, Depthwise, MatMul
from ...model.network.ops.pooling import AveragePool, MaxPool, Mean
from ...model.network.windows import Slide, Window
from ...model.network.workloads import Workload
from ...rtl.npu.build import NpuBuild
from ...rtl.npu.commands import Opcode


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
    output_step: int = 0
    weights_bytes: int = 0
    parameters_bytes: int = 0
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
    def result_bytes(self) -> int:
        return 4 if self.raw else 1

    @property
    def output_bytes(self) -> int:
        return (self.pixels - 1) * self.output_step + self.channels * self.result_bytes

    @property
    def on_array(self) -> bool:
        return self.opcode in (Opcode.CONVOLUTION, Opcode.DEPTHWISE)

    def corner(self, pixel: int) -> tuple[int, int]:
        """The offsets of the top row and the left column of a pixel's window."""
        down, across = divmod(pixel, self.pixels_across)
        return self.first_row + down * self.step_down, self.first_column + across * self.step_across

    def padded_taps(self, pixel: int) -> int:
        top, left = self.corner(pixel)
        rows = _taps_inside(top, self.taps_down, self.tap_down, self.input_bytes)
        columns = _taps_inside(left, self.taps_across, self.tap_across, self.row_bytes)
        return self.taps_down * self.taps_across - rows * columns

    def block(self, build: NpuBuild) -> int:
        """The channels in a tile."""
        if self.opcode is Opcode.CONVOLUTION:
            return build.array.cols
        return build.depthwise_channels if self.on_array else build.array.lanes

    def blocks(self, build: NpuBuild) -> int:
        return ceil(self.channels / self.block(build))

    def chunks(self, build: NpuBuild) -> int:
        """The reads of the input for each row of a tile."""
        return self.taps_down * self.taps_across * ceil(self.run / build.chunk_bytes)

    def block_bytes(self, build: NpuBuild) -> int:
        """The packed weights of one block, in a layer on the array."""
        return (self.depth + self.w_zero_points) * self.block(build)

    def window_bytes(self, build: NpuBuild) -> int:
        """The stretch of input that must stay on chip for none to be fetched twice in a group."""
        straddles = self.pixels_across % self.tile_rows > 0
        new_rows = straddles * ceil((self.tile_rows - 1) / self.pixels_across)
        to_new_row = max(0, self.step_down - self.pixels_across * self.step_across)
        down = (self.taps_down - 1) * self.tap_down + new_rows * to_new_row
        across = (self.tile_rows - 1) * self.step_across + (self.taps_across - 1) * self.tap_across
        own = self.run if self.opcode is Opcode.CONVOLUTION else self.channels * (self.pixels > 1)
        return min(self.input_bytes, down + across + own + build.input_read_bytes)


def _taps_inside(start: int, taps: int, step: int, size: int) -> int:
    """How many of the offsets from `start` on, `step` apart, are from 0 to below `size`."""
    return len(range(max(0, -(start // step)), min(taps, -((start - size) // step))))


def loops_of(workload: Workload, build: NpuBuild) -> tuple[Loops, int] | None:
    """The loops for one image, not yet tiled, and the number of images. None if there are none."""
    kind, images = workload.operator, 1
    if issubclass(kind, MatMul):
        loops = _matmul(workload.x[0], workload.x[1], workload.channels)
    elif issubclass(kind, Add) and not workload.broadcasts:
        [size] = workload.x
        loops = Loops(Opcode.ADD, size, size, 1, 1, size, taps_across=2)
    elif issubclass(kind, Convolution | Depthwise | AveragePool | MaxPool | Mean):
        loops, images = _sliding(workload, build.depthwise_channels)
    else:
        return None
    loops = replace(loops, raw=workload.raw, w_zero_points=workload.w_zero_points)
    return _with_sizes(loops, build), images


def copying_loops(workload: Workload, width: int, build: NpuBuild) -> Loops:
    """What copies `width` channels of each input pixel: a max pool whose window is one tap."""
    _, rows, columns, channels = workload.x
    pixels = rows * columns
    size = (pixels - 1) * channels + width
    loops = Loops(Opcode.MAX_POOL, size, size, pixels, pixels, width, step_across=channels)
    return _with_sizes(loops, build)


def slice_loops(workload: Workload, width: int, whole: Loops, build: NpuBuild) -> Loops:
    """What computes `width` channels from such a copy, and writes them among the others."""
    part = workload._replace(x=(*workload.x[:3], width), channels=width)
    loops = _sliding(part, most_channels=width)[0]
    loops = _with_sizes(replace(loops, raw=whole.raw, w_zero_points=whole.w_zero_points), build)
    return replace(loops, output_step=workload.channels * loops.result_bytes)


def _matmul(m: int, k: int, n: int) -> Loops:
    return Loops(Opcode.CONVOLUTION, m * k, m * k, m, m, n, step_across=k, run=k)


def _sliding(workload: Workload, most_channels: int) -> tuple[Loops, int]:
    """A depthwise layer puts pixels side by side, up to `most_channels`."""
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
        fitting = range(1, max(1, most_channels // inputs) + 1)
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


def _with_sizes(loops: Loops, build: NpuBuild) -> Loops:
    """With the sizes of an output pixel, of the weights and of the parameters."""
    weights, records = 0, 1
    if loops.on_array:
        weights = loops.blocks(build) * loops.block_bytes(build)
        records = ceil(loops.channels / build.array.lanes)
    elif loops.opcode is Opcode.ADD:
        weights = loops.input_bytes
    elif loops.opcode is Opcode.AVERAGE_POOL:
        # Find the row, and then the pixel in it, whose window has the most padding.
        row = max(range(0, loops.pixels, loops.pixels_across), key=loops.padded_taps)
        records += max(map(loops.padded_taps, range(row, row + loops.pixels_across)))
    return replace(
        loops,
        output_step=loops.channels * loops.result_bytes,
        weights_bytes=weights,
        parameters_bytes=records * build.record_bytes,
    )
