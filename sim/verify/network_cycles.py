"""A network's cycles on hardware of any size, from a run on the model and with no RTL."""

from dataclasses import replace
from functools import cache, partial

from ...model.network import Run
from ...model.network.lowering import matmul_shapes
from ...model.network.ops.elementwise import Quantize
from ...model.network.ops.mac_layers import MacLayer
from ...model.network.workloads import Workload
from ...rtl import timing
from ...rtl.npu.build import NpuBuild
from ...rtl.ports import Build, Top


def with_cycles(run: Run, build: Build | NpuBuild, memory_latency: int | None = None) -> Run:
    """A copy whose layers have their cycles: exact for the stream tops, estimated for the NPU."""
    if isinstance(build, NpuBuild):
        cost, array = cache(partial(_on_npu, build, memory_latency)), build.array
    else:
        cost, array = cache(partial(_on_streams, build)), build
    layers, cells = [], array.rows * array.cols
    for layer in run.layers:
        cycles = sum((cost(calls) or 0) * times for calls, times in layer.work.items())
        layers.append(replace(layer, cycles=cycles or None))
        layers[-1].find_utilization(cells)
    return replace(run, layers=layers, cells=cells)


def _on_npu(build: NpuBuild, latency: int | None, calls: tuple[Workload, ...]) -> int | None:
    from ...tb.npu import estimate, protocol  # the testbench is slow to import

    cycles = [estimate.cycles(call, build, latency or protocol.MEMORY_LATENCY) for call in calls]
    return None if None in cycles else sum(filter(None, cycles))


def _on_streams(build: Build, calls: tuple[Workload, ...]) -> int | None:
    if all(issubclass(call.operator, MacLayer) for call in calls):
        shapes = [shape for call in calls for shape in matmul_shapes(call, build)]
        return sum(timing.cycles(shapes, Top.ACCELERATOR, build))
    if all(issubclass(call.operator, Quantize) for call in calls):
        return sum(timing.cycles([call.x for call in calls], Top.QUANTIZER, build))
    return None
