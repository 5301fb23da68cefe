"""A network on arrays of many sizes and accumulators of many widths, from the model alone.

Cycles depend only on the size, and results only on the width. So one run prices every size, and
only a width that is too narrow for that run's sums needs runs of its own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...model import Overflow
from ...model.arrays import Array
from ...model.network import Plan, Run, Samples
from ...model.network.group_runner import GroupRunner
from ...rtl import timing
from ...rtl.npu.build import NpuBuild
from ...rtl.ports import Build
from .network_cycles import with_cycles


@dataclass(frozen=True)
class Size:
    array: Build
    cycles: int
    utilization: float | None
    macs_on_host: int
    """Of layers that the NPU leaves to the processor, whose time is not in `cycles`."""
    best: bool = False
    """Whether no other size is as fast with less hardware, or faster with no more."""

    @property
    def cells(self) -> int:
        return self.array.rows * self.array.cols


@dataclass(frozen=True)
class Effect:
    """What accumulators of one width and one mode do to the samples."""

    overflows: int
    predictions: Array


def run_once(
    plan: Plan, samples: Samples, advance: Callable[[int], object], find_acc_bits: bool
) -> tuple[Run, Effect]:
    """The layers' figures, with no tensor kept. `advance` hears of each group of inferences."""
    runner = GroupRunner(plan, keep_tensors=False, find_acc_bits=find_acc_bits)
    whole, predictions = Run(), []
    for part in runner.runs(runner.groups(samples), samples.inferences):
        whole.include(part)
        predictions.append(part.predictions)
        advance(part.inferences)
    overflows = sum(layer.acc_overflowed for layer in whole.layers)
    return whole, Effect(overflows, np.concatenate(predictions))


def effect_of(
    plan: Plan, samples: Samples, bits: int, mode: Overflow, advance: Callable[[int], object]
) -> Effect:
    settings = plan.settings
    narrow = Plan(
        plan.network,
        profile=settings.profile,
        acc_bits=bits,
        acc_overflow=mode,
        overflow=settings.overflow,
    )
    return run_once(narrow, samples, advance, find_acc_bits=False)[1]


def price(run: Run, builds: Sequence[Build | NpuBuild], memory_latency: int) -> list[Size]:
    sizes = []
    for build in builds:
        layers = with_cycles(run, build, memory_latency).layers
        array = build.array if isinstance(build, NpuBuild) else build
        cycles = sum(layer.cycles or 0 for layer in layers)
        on_host = sum(layer.macs for layer in layers if not layer.cycles)
        on_array = sum(layer.macs for layer in layers) - on_host
        busy = timing.utilization(on_array, cycles, array) if cycles else None
        sizes.append(Size(array, cycles, busy, on_host))
    costs = np.array([(s.cells, s.array.lanes, s.cycles, s.macs_on_host) for s in sizes])
    return [replace(size, best=best) for size, best in zip(sizes, unbeaten(costs), strict=True)]


def unbeaten(costs: Array) -> list[bool]:
    """For each row of costs, whether no other row is lower in one and higher in none."""
    return [not ((costs <= own).all(axis=1) & (costs < own).any(axis=1)).any() for own in costs]


def narrowest(holds: dict[int, bool]) -> int | None:
    """The least width from which on all hold. One that holds below a failure is only lucky."""
    failed = max((bits for bits, held in holds.items() if not held), default=0)
    return min((bits for bits in holds if bits > failed), default=None)
