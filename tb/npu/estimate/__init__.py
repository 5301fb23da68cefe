"""How many cycles the NPU takes, worked out from a layer's sizes and with no RTL.

It follows when each part of the NPU works and when it waits, but moves no data. Of a long loop it
follows only three stretches, so its own time hardly grows with the layer.
"""

from collections import defaultdict
from itertools import accumulate, islice
from statistics import fmean

from ....model.network.ops.mac_layers import MatMul
from ....model.network.workloads import Workload
from ....rtl.npu.build import NpuBuild
from ..arena import ALIGNMENT, aligned
from ..geometry import Loops
from ..planning import Addresses, LayerPlan, plan_layer
from ..protocol import MEMORY_LATENCY
from . import delays
from .pipeline import TimedLayer

_SAMPLED_CLOCKS = 10_000


def cycles(workload: Workload, build: NpuBuild, memory_latency: int = MEMORY_LATENCY) -> int | None:
    """From the start to the interrupt, or None if the NPU leaves this work to the processor."""
    plan = plan_layer(workload, build)
    return plan_cycles(plan, build, memory_latency) if plan else None


def matmul_cycles(
    m: int,
    k: int,
    n: int,
    build: NpuBuild,
    raw: bool = False,
    memory_latency: int = MEMORY_LATENCY,
    w_zero_points: bool = False,
) -> int | None:
    workload = Workload(MatMul, (m, k), n, raw=raw, w_zero_points=w_zero_points)
    return cycles(workload, build, memory_latency)


def plan_cycles(plan: LayerPlan, build: NpuBuild, latency: int) -> int:
    """With the layer's tensors one after another, as an `Image` has them."""
    loops, images = plan.loops, plan.images
    constants = loops.weights_bytes, plan.parameters_bytes
    sizes = images * loops.input_bytes, *constants, images * loops.output_bytes
    *tensors, scratch = accumulate((aligned(size, ALIGNMENT) for size in sizes), initial=0)

    # An output that does not start on a word of the bus takes more beats.
    kinds: dict[tuple[Loops, bool], list[Addresses]] = defaultdict(list)
    for command in plan.commands(Addresses(*tensors), scratch):
        on_word = command.addresses.output % build.bus_bytes == 0
        kinds[command.loops, on_word].append(command.addresses)
    total = float(delays.START)
    for (loops, _), alike in kinds.items():
        # Other differences of address matter only in short commands, so follow more of those.
        each = (TimedLayer(loops, build, latency, addresses).cycles() for addresses in alike)
        first = next(each)
        total += len(alike) * fmean([first, *islice(each, _SAMPLED_CLOCKS // first)])
    return round(total)
