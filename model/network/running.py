"""Running a network, on the model or with its MAC layers and quantizers on an engine."""

import time

import numpy as np

from ..arrays import Array, first_index, unbuffered
from ..errors import InputError
from ..formats import Overflow, RequantizeMethod
from ..jobs import Engine, ModelEngine, Result
from ..profiles import Profile
from .graph import Network, Operator
from .lowering import ArraySize, lower
from .ops.elementwise import Quantize
from .ops.mac_layers import MacLayer
from .plan import Plan, Stage
from .results import Layer, Mismatch, Run
from .samples import Inputs, Samples
from .steps import NETWORK_PROFILES, Outcome, count

# Inferences go through in groups that hold about this many elements at a time.
_GROUP_ELEMENTS = 1 << 22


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
    def __init__(self, plan: Plan, samples: Samples, engine: Engine | None) -> None:
        self.plan, self.samples = plan, samples
        self.engine = None if isinstance(engine, ModelEngine) else engine
        self.array: ArraySize | None = getattr(engine, "build", None)
        if self.engine and plan.settings.profile.requantize_method is RequantizeMethod.FLOAT64:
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
        self.written = [stage.operator.output for stage in self.stages]
        self.result = Run(
            [
                Layer(stage.operator.index, stage.operator.kind, t.index, t.name, t.shape)
                for stage, t in zip(self.stages, self.written, strict=True)
            ]
        )

    def run(self, keep_tensors: bool, find_acc_bits: bool) -> Run:
        started, samples, result = time.perf_counter(), self.samples, self.result
        outputs, tensors = self.plan.network.outputs, self.written if keep_tensors else []
        kept = {
            t.index: np.empty((samples.inferences, *t.shape), t.type) for t in (*outputs, *tensors)
        }
        group = max(1, _GROUP_ELEMENTS // self._elements_held())
        for first in range(0, samples.inferences, group):
            some = slice(first, min(first + group, samples.inferences))
            with unbuffered():
                values = self._infer(some)
            for index, whole in kept.items():
                whole[some] = values[index]
            result.seconds += time.perf_counter() - started
            if find_acc_bits:
                self._find_acc_bits(values, some.stop - first)
            del values  # so that the next group reuses the memory
            started = time.perf_counter()
        result.outputs = [samples.arranged(kept[t.index]) for t in outputs]
        result.tensors = {t.index: samples.arranged(kept[t.index]) for t in tensors}
        return result

    def _elements_held(self) -> int:
        """For one inference: its tensors and, on an engine, the operands of its largest layer."""
        layers = [s.step for s in self.stages if self.engine and isinstance(s.step, MacLayer)]
        return sum(t.size for t in self.written) + max((s.reads for s in layers), default=0)

    def _infer(self, some: slice) -> dict[int, Array]:
        values = {index: array[some] for index, array in self.samples.values.items()}
        inferences = some.stop - some.start
        for stage, layer in zip(self.stages, self.result.layers, strict=True):
            operands = stage.read(values, inferences)
            outcome = stage.step(*operands)
            if isinstance(stage.step, MacLayer):
                layer.macs += inferences * stage.step.macs
            if self.engine:
                outcome = self._offload(self.engine, stage, layer, operands[0], outcome, some)
            layer.overflowed += outcome.overflowed
            layer.acc_overflowed += outcome.acc_overflowed
            values[layer.tensor] = outcome.values
        return values

    def _offload(
        self, engine: Engine, stage: Stage, layer: Layer, x: Array, model: Outcome, some: slice
    ) -> Outcome:
        """The engine's outcome in place of the model's, if this is a layer that it can do."""
        lowered = lower(stage.step, x, self.array)
        if lowered is None:
            return model
        results = engine.run(lowered.jobs)
        layer.on = engine.name
        if cycles := sum(result.cycles or 0 for result in results):
            layer.cycles = (layer.cycles or 0) + cycles
            if layer.macs and self.array:
                layer.utilization = layer.macs / (layer.cycles * self.array.rows * self.array.cols)

        def gathered(results: list[Result], part: str) -> Array:
            return lowered.gather([getattr(r, part) for r in results]).reshape(model.values.shape)

        rtl = {part: gathered(results, part) for part in ("y", "overflowed", "acc_overflowed")}
        y = rtl["y"].astype(model.values.dtype)
        outcome = Outcome(y, count(rtl["overflowed"]), count(rtl["acc_overflowed"]))
        # The model's direct path shares no lowering with the jobs, so this checks that too.
        expected = {"y": model.values}
        if outcome[1:] != model[1:]:  # it only counts flags, so the jobs must tell which differ
            computed = ModelEngine().run(lowered.jobs)
            expected = {part: gathered(computed, part) for part in rtl} | expected
        self._compare(layer, expected, rtl, some)
        return outcome

    def _compare(
        self, layer: Layer, expected: dict[str, Array], rtl: dict[str, Array], some: slice
    ) -> None:
        layer.mismatches += count(np.logical_or.reduce([expected[p] != rtl[p] for p in expected]))
        for part in expected:
            model, given = (self.samples.arranged(side[part]) for side in (expected, rtl))
            differs, known = model != given, self.result.mismatch
            if differs.any() and (known is None or layer.index < known.layer):
                at = first_index(differs)
                element = (some.start * len(model) // (some.stop - some.start) + at[0], *at[1:])
                place = (layer.index, layer.operator, layer.tensor, element)
                self.result.mismatch = Mismatch(*place, part, int(model[at]), int(given[at]))

    def _find_acc_bits(self, values: dict[int, Array], inferences: int) -> None:
        for stage, layer in zip(self.stages, self.result.layers, strict=True):
            if isinstance(stage.step, MacLayer):
                [x] = stage.read(values, inferences)
                layer.acc_bits_needed = stage.step.needed_bits(x, layer.acc_bits_needed or 1)
