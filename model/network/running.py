"""Running a network, on the model or with its MAC layers and quantizers on an engine."""

import time
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from ..arrays import Array, first_index
from ..errors import InputError
from ..formats import Overflow, RequantizeMethod
from ..jobs import Engine, ModelEngine
from ..profiles import Profile
from .elementwise import Quantize
from .graph import Network, Operator
from .lowering import ArraySize, lower
from .mac_layers import MacLayer
from .plan import Plan, Stage
from .samples import Inputs, Samples
from .steps import NETWORK_PROFILES, Outcome, count

# Inferences go through in groups whose tensors have about this many elements in all.
_GROUP_ELEMENTS = 1 << 22


class Hardware(Engine, Protocol):
    """An engine with an array of some size."""

    @property
    def build(self) -> ArraySize: ...


@dataclass
class Layer:
    """What one operator did, over all samples."""

    index: int
    operator: str
    tensor: int
    """The index of its output, whose name and shape follow."""
    name: str
    shape: tuple[int, ...]
    on: str = "model"
    macs: int = 0
    cycles: int | None = None
    utilization: float | None = None
    overflowed: int = 0
    """Codes that saturated or wrapped."""
    acc_overflowed: int = 0
    """Accumulators that overflowed in any addition."""
    acc_bits_needed: int | None = None
    """The narrowest accumulator that would have held every running sum."""
    mismatches: int = 0


@dataclass(frozen=True)
class Mismatch:
    """The first element at which an engine and the model differ, given the same layer input."""

    layer: int
    operator: str
    tensor: int
    element: tuple[int, ...]
    """Its index in that tensor of `Run.tensors`."""
    model: int
    rtl: int

    def __str__(self) -> str:
        return (
            f"layer {self.layer} ({self.operator}), element t{self.tensor}{list(self.element)}: "
            f"the model gives {self.model}, the RTL {self.rtl}"
        )


@dataclass(eq=False)
class Run:
    """The results of a network. Arrays have samples on axis 0."""

    layers: list[Layer]
    outputs: list[Array] = field(default_factory=list)
    tensors: dict[int, Array] = field(default_factory=dict)
    """Each operator's output, by its tensor's index."""
    mismatch: Mismatch | None = None
    seconds: float = 0.0
    """For the inferences alone: not for making the plan, nor for `acc_bits_needed`."""

    @property
    def output(self) -> Array:
        return self.outputs[0]

    @property
    def predictions(self) -> Array:
        """For each sample, the place of its largest output; the first, if several tie."""
        return np.asarray(self.output.reshape(len(self.output), -1).argmax(axis=1))


def run_network(
    network: Network,
    inputs: Inputs,
    *,
    engine: Engine | None = None,
    profile: Profile | str = NETWORK_PROFILES[0],
    acc_bits: int = 32,
    acc_overflow: Overflow | str = "saturate",
    overflow: Overflow | str = "saturate",
    reals: bool = False,
) -> Run:
    """Run `inputs`, with samples on axis 0. With `reals`, they are quantized first."""
    plan = Plan(
        network, profile=profile, acc_bits=acc_bits, acc_overflow=acc_overflow, overflow=overflow
    )
    return run_plan(plan, Samples(network, inputs, reals), engine=engine)


def run_plan(
    plan: Plan,
    samples: Samples,
    *,
    engine: Engine | None = None,
    keep_tensors: bool = True,
    find_acc_bits: bool = True,
) -> Run:
    """As `run_network`, for a plan made before. Each of the two flags costs memory or time."""
    return _Runner(plan, samples, engine).run(keep_tensors, find_acc_bits)


class _Runner:
    def __init__(self, plan: Plan, samples: Samples, engine: Any) -> None:
        self.plan, self.samples = plan, samples
        self.hardware: Hardware | None = None if isinstance(engine, ModelEngine) else engine
        if self.hardware and plan.settings.profile.requantize_method is RequantizeMethod.FLOAT64:
            raise InputError(
                f"profile {plan.settings.profile.name} scales dense layers in float64, which the "
                "hardware does not do; run it on the model"
            )
        # An input of codes that was given as reals gets a quantizer of its own, as layer -1.
        self.stages = [
            Stage(Operator(-1, "QUANTIZE", (t,), (t,), {}), Quantize(t, plan.settings), (t,))
            for t in plan.network.inputs
            if samples.values[t.index].dtype != t.type
        ] + plan.stages
        operators = [stage.operator for stage in self.stages]
        self.result = Run(
            [
                Layer(o.index, o.kind, o.output.index, o.output.name, o.output.shape)
                for o in operators
            ]
        )

    def run(self, keep_tensors: bool, find_acc_bits: bool) -> Run:
        started, samples, result = time.perf_counter(), self.samples, self.result
        written = [stage.operator.output for stage in self.stages]
        kept = {
            t.index: np.empty((samples.inferences, *t.shape), t.type)
            for t in (*self.plan.network.outputs, *(written if keep_tensors else ()))
        }
        group = max(1, _GROUP_ELEMENTS // sum(t.size for t in written))
        for first in range(0, samples.inferences, group):
            some = slice(first, min(first + group, samples.inferences))
            values = self._infer(some)
            for index, whole in kept.items():
                whole[some] = values[index]
            result.seconds += time.perf_counter() - started
            if find_acc_bits:
                self._find_acc_bits(values, some.stop - first)
            started = time.perf_counter()
        result.outputs = [samples.arranged(kept[t.index]) for t in self.plan.network.outputs]
        if keep_tensors:
            result.tensors = {t.index: samples.arranged(kept[t.index]) for t in written}
        return result

    def _infer(self, some: slice) -> dict[int, Array]:
        values = {index: array[some] for index, array in self.samples.values.items()}
        inferences = some.stop - some.start
        for stage, layer in zip(self.stages, self.result.layers, strict=True):
            operands = stage.read(values, inferences)
            outcome = stage.step(*operands)
            if isinstance(stage.step, MacLayer):
                layer.macs += inferences * stage.step.macs
            if self.hardware:
                outcome = self._offload(self.hardware, stage, layer, operands[0], outcome, some)
            layer.overflowed += outcome.overflowed
            layer.acc_overflowed += outcome.acc_overflowed
            values[layer.tensor] = outcome.values
        return values

    def _offload(
        self, engine: Hardware, stage: Stage, layer: Layer, x: Array, model: Outcome, some: slice
    ) -> Outcome:
        """The engine's outcome in place of the model's, if this is a layer that it can do."""
        lowered = lower(stage.step, x, engine.build)
        if lowered is None:
            return model
        results = engine.run(lowered.jobs)
        y, overflowed, acc_overflowed = (
            lowered.gather([getattr(result, part) for result in results]).reshape(
                model.values.shape
            )
            for part in ("y", "overflowed", "acc_overflowed")
        )
        layer.on = engine.name
        layer.cycles = (layer.cycles or 0) + sum(result.cycles or 0 for result in results)
        if layer.macs and layer.cycles:
            layer.utilization = layer.macs / (layer.cycles * engine.build.rows * engine.build.cols)
        self._compare(layer, self.samples.arranged(model.values), self.samples.arranged(y), some)
        return Outcome(y.astype(model.values.dtype), count(overflowed), count(acc_overflowed))

    def _compare(self, layer: Layer, model: Array, rtl: Array, some: slice) -> None:
        differs, known = model != rtl, self.result.mismatch
        layer.mismatches += count(differs)
        if differs.any() and (known is None or layer.index < known.layer):
            at = first_index(differs)
            earlier = some.start * len(model) // (some.stop - some.start)
            element = (earlier + at[0], *at[1:])
            self.result.mismatch = Mismatch(
                layer.index, layer.operator, layer.tensor, element, int(model[at]), int(rtl[at])
            )

    def _find_acc_bits(self, values: dict[int, Array], inferences: int) -> None:
        for stage, layer in zip(self.stages, self.result.layers, strict=True):
            if isinstance(stage.step, MacLayer):
                [x] = stage.read(values, inferences)
                layer.acc_bits_needed = stage.step.needed_bits(x, layer.acc_bits_needed or 1)
