"""A node's calls on an engine, as jobs or as whole layers, beside the model's answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, cast, runtime_checkable

import numpy as np

from ..arrays import Array
from ..fast import requantize
from ..grouped import GroupedMatmul, joined
from ..jobs import Engine, Job, ModelEngine, Result
from .lowering import Lowered, lower
from .operators import Call, Computed, Operator, count
from .ops.mac_layers import MacLayer
from .workloads import leaves_raw, workload

FLAGS = ("overflowed", "acc_overflowed")


class LayerResult(NamedTuple):
    y: Array
    """The output's elements in order, in any shape."""
    overflowed: int = 0
    acc_overflowed: int = 0
    cycles: int | None = None
    bytes_read: int | None = None
    bytes_written: int | None = None


@runtime_checkable
class LayerEngine(Protocol):
    """An engine that takes whole operators. Operands keep the axis that counts the inferences."""

    @property
    def name(self) -> str: ...

    def takes(self, operator: Operator, operands: Sequence[Array]) -> bool: ...

    def run_layer(self, operator: Operator, operands: Sequence[Array]) -> LayerResult: ...


@dataclass
class Offloaded:
    """What an engine made of a node's calls."""

    results: list[LayerResult]
    flags: dict[str, tuple[list[Array], list[Array]]] = field(default_factory=dict)
    """Flags whose counts differ, if the engine shows each: the model's and its own, by call."""


def offload(
    engine: Engine | LayerEngine, calls: list[Call], model: list[Computed]
) -> Offloaded | None:
    """None if the engine does not take these calls. Each `y` has the shape of the model's."""
    if not (calls and all(map(workload, calls))):
        return None
    given = [Call(_for_hardware(operator), operands) for operator, operands in calls]
    if hasattr(engine, "run_layer"):  # isinstance of a protocol takes as long as a small layer
        engine = cast(LayerEngine, engine)
        if not all(engine.takes(*call) for call in given):
            return None
        done = Offloaded([engine.run_layer(*call) for call in given])
    else:
        array = getattr(engine, "build", None)
        lowered = [job for call in given if (job := lower(call[0], call[1][0], array))]
        if len(lowered) < len(calls):
            return None
        done = _as_jobs(engine, lowered, model, scaled=given[0].operator is calls[0].operator)
    for i, (call, result, expected) in enumerate(zip(calls, done.results, model, strict=True)):
        y = result.y.reshape(expected.values.shape)
        if isinstance(layer := call.operator, MacLayer) and layer.output and leaves_raw(layer):
            y, overflowed = requantize(y, layer.output)
            result = result._replace(overflowed=count(overflowed))
        done.results[i] = result._replace(y=y)
    return done


def _for_hardware(operator: Operator) -> Operator:
    if isinstance(operator, MacLayer) and operator.output and leaves_raw(operator):
        return operator.changed(output=None)
    return operator


def _as_jobs(
    engine: Engine, lowered: list[Lowered], model: list[Computed], scaled: bool
) -> Offloaded:
    def gathered(results: list[Result], part: str) -> list[Array]:
        return [
            call.arrange(getattr(result, part)).reshape(expected.values.shape)
            for call, result, expected in zip(lowered, results, model, strict=True)
        ]

    jobs = [call.job for call in lowered]
    results = _run_back_to_back(engine, jobs)
    y, *flags = (gathered(results, part) for part in ("y", *FLAGS))
    done = Offloaded(
        list(map(LayerResult, y, map(count, flags[0]), map(count, flags[1]), strict=True))
    )
    cycles = sum(result.cycles or 0 for result in results)
    done.results[0] = done.results[0]._replace(cycles=cycles or None)
    for part, own in zip(FLAGS, flags, strict=True):
        counts = [getattr(expected, part) for expected in model]
        # The model's direct path only counts flags, so its jobs must tell which differ.
        if (scaled or part != "overflowed") and list(map(np.count_nonzero, own)) != counts:
            done.flags[part] = gathered(ModelEngine().run(jobs), part), own
    return done


def _run_back_to_back(engine: Engine, jobs: list[Job]) -> list[Result]:
    if getattr(engine, "takes_groups", False):
        return engine.run(jobs)
    parts = [job.parts() if isinstance(job, GroupedMatmul) else [job] for job in jobs]
    results = iter(engine.run([part for own in parts for part in own]))
    return [joined([next(results) for _ in own]) for own in parts]
