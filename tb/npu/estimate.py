"""How many cycles the NPU takes, worked out without simulating it."""

from math import ceil

from ...model.network.ops.mac_layers import MatMul
from ...model.network.workloads import Workload
from ...rtl.npu.build import NpuBuild
from .geometry import Loops, loops_of
from .protocol import MEMORY_LATENCY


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
    tiles = ceil(loops.pixels / loops.tile_rows) * loops.blocks(build)
    drain = loops.tile_rows * ceil(loops.block(build) / build.array.lanes) + 1
    moved = (loops.input_bytes + loops.output_bytes) // build.bus_bytes
    return max(moved, tiles * max(loops.depth, drain)) + 3 * latency + 150
