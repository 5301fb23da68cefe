"""The commands that run a layer: one for each image or, where that is much quicker, several.

If the input rows under a window exceed the input buffer, each tile must fetch its own taps. In a
depthwise layer or a pool, no channel needs another. So a slice of the channels can be copied to
scratch memory, where its rows are short enough, and computed from there.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from ...model.network.workloads import Workload
from ...rtl.npu.build import PARAMETER_BYTES, NpuBuild
from ...rtl.npu.commands import MEMBERS, Opcode
from .geometry import Loops, copying_loops, loops_of, slice_loops
from .rough_cycles import rough_cycles
from .tiling import spare_bytes, tiled

_WORTH_SCRATCH = 1.5  # times quicker


class Addresses(NamedTuple):
    input: int
    weights: int
    parameters: int
    output: int


class PlannedCommand(NamedTuple):
    loops: Loops
    addresses: Addresses
    copies: bool = False
    """Whether it only copies a slice to the scratch memory."""


class ChannelSlice(NamedTuple):
    copying: Loops
    computing: Loops
    first: int
    """Its first channel."""
    weights: int
    parameters: int
    """With `weights`, where that channel's lie among the layer's."""


@dataclass(frozen=True)
class LayerPlan:
    """`loops` are for a whole image. With `slices`, they only lay out the constants."""

    loops: Loops
    images: int
    slices: tuple[ChannelSlice, ...] = ()

    @property
    def each_image(self) -> list[Loops]:
        """The loops of one image's commands."""
        sliced = [loops for part in self.slices for loops in (part.copying, part.computing)]
        return sliced or [self.loops]

    @property
    def scratch_bytes(self) -> int:
        return self.slices[0].copying.output_bytes if self.slices else 0

    @property
    def parameters_bytes(self) -> int:
        """The copies' parameters follow the layer's."""
        copying = self.slices[0].copying.parameters_bytes if self.slices else 0
        return self.loops.parameters_bytes + copying

    def commands(self, tensors: Addresses, scratch: int) -> Iterator[PlannedCommand]:
        loops, (_, weights, parameters, _) = self.loops, tensors
        for_copies = parameters + loops.parameters_bytes
        for image in range(self.images):
            x = tensors.input + image * loops.input_bytes
            y = tensors.output + image * loops.output_bytes
            if not self.slices:
                yield PlannedCommand(loops, Addresses(x, weights, parameters, y))
            for part in self.slices:
                copy = Addresses(x + part.first, weights, for_copies, scratch)
                yield PlannedCommand(part.copying, copy, copies=True)
                constants = weights + part.weights, parameters + part.parameters
                output = y + part.first * loops.result_bytes
                yield PlannedCommand(part.computing, Addresses(scratch, *constants, output))


@lru_cache(maxsize=1024)
def plan_layer(workload: Workload, build: NpuBuild, scratch: bool = True) -> LayerPlan | None:
    """None if the NPU has no command for the workload, or if it is too large for one.

    Without `scratch`, it is always one command for each image.
    """
    if not (found := loops_of(workload, build)):
        return None
    loops, images = tiled(found[0], build), found[1]
    sizes = vars(loops) | {"output_bytes": loops.output_bytes}
    if not all(int(value) in MEMBERS[name].values for name, value in sizes.items()):
        return None
    plans = [LayerPlan(loops, images)]
    if scratch and loops.input_leaps and loops.opcode is not Opcode.CONVOLUTION:
        widths = _widths(workload, loops, build)
        plans += (LayerPlan(loops, images, _slices(workload, loops, n, build)) for n in widths)

    def cost(plan: LayerPlan) -> float:
        cycles = sum(rough_cycles(each, build) for each in plan.each_image)
        return cycles * (_WORTH_SCRATCH if plan.slices else 1)

    return min(plans, key=cost)


def _widths(workload: Workload, whole: Loops, build: NpuBuild) -> list[int]:
    """Channels in a slice: the most whose windows fit the input buffer, and about half as many."""
    channels, block, lanes = workload.channels, whole.block(build), build.array.lanes

    def is_too_wide(width: int) -> bool:
        loops = slice_loops(workload, width, whole, build)
        return spare_bytes(loops, build) < build.ahead.input

    # A slice finds its weights in those of the layer, if it is whole blocks or lies within one.
    within = [width for width in range(lanes, min(block, channels), lanes) if block % width == 0]
    widths = [*within, *range(block, channels, block)]
    fitting = bisect_left(widths, True, key=is_too_wide)
    return [widths[fitting - 1], widths[(fitting - 1) // 2]] if fitting else []


def _slices(
    workload: Workload, whole: Loops, width: int, build: NpuBuild
) -> tuple[ChannelSlice, ...]:
    channels, block, slices = workload.channels, whole.block(build), []
    for first in range(0, channels, width):
        size, (blocks, column) = min(width, channels - first), divmod(first, block)
        computing = slice_loops(workload, size, whole, build)
        weights = parameters = 0
        if whole.on_array:
            weights = blocks * whole.block_bytes(build) + column
            parameters = first * PARAMETER_BYTES
            computing = replace(computing, weights_bytes=computing.weights_bytes - column)
        copying = copying_loops(workload, size, build)
        slices.append(
            ChannelSlice(tiled(copying, build), tiled(computing, build), first, weights, parameters)
        )
    return tuple(slices)
