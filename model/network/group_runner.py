"""A group of inferences on its way through a plan's nodes."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..arguments import wrong_type
from ..arrays import Array, unbuffered
from ..differences import operand_differences, sentences
from ..errors import InputError
from ..grouped import GroupedMatmul
from ..jobs import Engine, MatmulJob, ModelEngine
from ..profiles import Profile
from .compiled import expect_more, load_if_worth, loops
from .graph import Node
from .grouping import group_sizes, stacked
from .lowering import lower
from .offload import LayerEngine, offload
from .operators import Call, Computed, RuntimeStep, expand
from .ops.mac_layers import Depthwise, MacLayer
from .plan import Plan
from .results import Layer, Run
from .routine import PlanStep, Precedent, Routine
from .samples import InferenceGroup, Samples
from .scoring import compare
from .workloads import work_of

_MODEL_SHARE = 0.05  # of the time of a run on a simulator


class GroupRunner:
    """Takes one group of inferences after another through a plan."""

    def __init__(
        self,
        plan: Plan,
        engine: Engine | LayerEngine | None = None,
        *,
        keep_tensors: bool = True,
        find_acc_bits: bool = True,
    ) -> None:
        if not (engine is None or hasattr(engine, "run") or isinstance(engine, LayerEngine)):
            raise wrong_type("engine", engine, "an engine, such as RtlEngine(...)")
        self.plan, self.keep_tensors, self.find_acc_bits = plan, keep_tensors, find_acc_bits
        self.engine = None if isinstance(engine, ModelEngine) else engine
        build = getattr(self.engine, "build", None)
        self._cells = build.rows * build.cols if build else None
        self._bits_so_far: dict[Node, int] = {}
        self._pair_sums_found = False

    def group_sizes(self, samples: Samples) -> tuple[int, int]:
        """The inferences that this runner takes at once, and that any engine would.

        Every engine and worker gets the same groups, so cycles do not depend on who counts them.
        """
        plan, count = self.plan, samples.inferences
        most = min(count, plan.network.most_at_once or count)
        if most <= (1 if plan.network.static else 2):  # two do not pay for a trial of one
            return 1, 1
        shapes = tuple(values.shape[1:] for values in samples.values.values())
        if shapes not in plan.group_sizes:
            held = [t.shape for node in plan.nodes for t in node.outputs]
            if not plan.network.static:
                probe = GroupRunner(plan, keep_tensors=self.keep_tensors, find_acc_bits=False)
                layers = probe.run(next(samples.groups(1))).layers
                held = [layer.shape for layer in layers if layer.on == "model"]
            plan.group_sizes[shapes] = group_sizes([*shapes, *held])
        on_engine, on_model = (min(most, size) for size in plan.group_sizes[shapes])
        return on_engine if self.engine else on_model, on_engine

    def groups(self, samples: Samples) -> Iterator[InferenceGroup]:
        return samples.groups(*self.group_sizes(samples))

    def runs(self, groups: Iterable[InferenceGroup], inferences: int) -> Iterator[Run]:
        """The first group shows whether the rest of the `inferences` pay for compiled loops."""
        load_if_worth(0)
        started = time.perf_counter()
        for number, group in enumerate(groups):
            yield self.run(group)
            if number == 0:
                spent = (time.perf_counter() - started) * (_MODEL_SHARE if self.engine else 1)
                load_if_worth(spent * (inferences / len(group) - 1))
        if not self.engine:
            expect_more(time.perf_counter() - started)

    def run(self, group: InferenceGroup) -> Run:
        """The group's own figures and arrays. State carries over, unless it is the first."""
        started, routine = time.perf_counter(), self.plan.routine(self.keep_tensors)
        run, values = Run(inferences=len(group), cells=self._cells), dict(group.values)
        outputs = self._follow(routine, values, group, run, self.plan.quantizers(group))
        run.outputs = [group.arranged(y) for y in outputs]
        run.seconds += time.perf_counter() - started
        return run

    def _follow(
        self,
        routine: Routine,
        values: dict[int, Array],
        group: InferenceGroup,
        run: Run,
        first: Sequence[PlanStep] = (),
    ) -> list[Array]:
        """The routine's outputs. `values` are the tensors at hand, and it uses them up."""
        for index, constant in routine.constants.items():
            values[index] = np.broadcast_to(constant, (run.inferences, *constant.shape))
        for step in (*first, *routine.steps):
            operands, layer = [values[index] for index in step.reads], Layer(*step.heading)
            run.layers.append(layer)
            try:
                if step.runtime:
                    written = self._in_runtime(step.runtime, operands, layer, group, run)
                elif step.bodies:
                    written = self._in_bodies(step, operands, values, group, run)
                else:
                    written = self._in_qmac(step, operands, layer, group, run)
            except InputError as error:
                raise InputError(f"{step.node}: {error}") from error
            layer.shape = written[0].shape[1:] if written else ()
            for index in step.spent:
                del values[index]
            for position, index in step.writes:
                values[index] = written[position]
                if self.keep_tensors:
                    run.tensors[index] = group.arranged(written[position])
        return [values[index] for index in routine.outputs]

    def _in_bodies(
        self,
        step: PlanStep,
        operands: list[Array],
        values: dict[int, Array],
        group: InferenceGroup,
        run: Run,
    ) -> Sequence[Array]:
        """A layer of a body has one row, for all the times that it runs."""
        assert run.inferences == 1
        totals = [Run() for _ in step.bodies]

        def run_body(number: int, given: Sequence[Array]) -> list[Array]:
            body, once = step.bodies[number], Run(inferences=1, cells=self._cells)
            outputs = self._follow(
                body, values | dict(zip(body.inputs, given, strict=True)), group, once
            )
            totals[number].include(once)
            if not step.operator.repeats:
                run.tensors |= once.tensors
            return outputs

        written: Sequence[Array] = step.operator.run(run_body, *operands)
        for body, total in zip(step.bodies, totals, strict=True):
            run.layers += total.layers or body.idle_layers()
            run.include_findings(total)
        return written

    def _in_qmac(
        self, step: PlanStep, operands: list[Array], layer: Layer, group: InferenceGroup, run: Run
    ) -> Sequence[Array]:
        # Only the shapes decide the MACs, and the calls that an engine would get.
        case, known = (group.on_engine, [x.shape for x in operands]), step.precedent
        computed = calls = None
        if known and known.case == case and not self.engine:
            if not known.repeated and loops():
                known.shortcut, known.repeated = step.operator.shortcut(*operands), True
            if known.shortcut:
                computed = known.shortcut(*operands)
        if not computed:
            with unbuffered():
                computed, calls = self._call_by_call(step.operator, operands, layer, group, run)
            if not (known and known.case == case):
                macs = sum(o.macs(x[0].shape) for o, x in calls if isinstance(o, MacLayer))
                work = work_of(step.operator, operands, calls, group.on_engine)
                known = step.precedent = Precedent(case, macs, work)

        assert known
        y, layer.overflowed, layer.acc_overflowed, others = computed
        layer.macs, layer.work = known.macs, known.work
        if self.engine:
            layer.find_utilization(self._cells)
        if self.find_acc_bits and layer.macs:
            started = time.perf_counter()
            with unbuffered():
                self._examine_sums(
                    step.node, layer, calls or expand(step.operator, operands).calls, run
                )
            run.seconds -= time.perf_counter() - started
        return (y, *others) if others else (y,)

    def _in_runtime(
        self,
        step: RuntimeStep,
        operands: list[Array],
        layer: Layer,
        group: InferenceGroup,
        run: Run,
    ) -> Sequence[Array]:
        layer.on = step.runtime
        if group.first == 0:
            step.reset()
            if step.caveat:
                run.differences.append(step.caveat)
        if run.inferences == 1:
            return [y[None] for y in step.run(*[x[0, ...] for x in operands])]
        results = [step.run(*[x[i, ...] for x in operands]) for i in range(run.inferences)]
        return [stacked(each) for each in zip(*results, strict=True)]

    def _call_by_call(
        self, operator: Any, operands: list[Array], layer: Layer, group: InferenceGroup, run: Run
    ) -> tuple[Computed, list[Call]]:
        """The usual way, in which an engine's output takes the place of the model's."""
        calls, assemble = expansion = expand(operator, operands)
        model = [called.compute(*given) for called, given in calls]
        for called, given in calls:
            for text in called.differences(*given):
                run.differences.append(f"Layer {layer.index} ({layer.operator}): {text}")
        y = expected = assemble([computed.values for computed in model])
        done = offload(self.engine, calls, model) if self.engine else None
        for part in done.results if done else model:
            layer.overflowed += part.overflowed
            layer.acc_overflowed += part.acc_overflowed
        if done and self.engine:
            layer.on = self.engine.name
            for name in ("cycles", "bytes_read", "bytes_written"):
                figures = [n for part in done.results if (n := getattr(part, name)) is not None]
                setattr(layer, name, sum(figures) if figures else None)
            y = assemble([part.y for part in done.results])
            mismatch = compare(layer, group, expansion, model, done, (expected, y))
            run.mismatch = run.mismatch or mismatch
            run.checked += y.size
            y = y.astype(expected.dtype, copy=False)
        others = model[0].others if model else ()
        return Computed(y, layer.overflowed, layer.acc_overflowed, others), calls

    def _examine_sums(self, node: Node, layer: Layer, calls: list[Call], run: Run) -> None:
        """What takes a second look at every term: the bits needed, and sums of pairs."""
        for operator, operands in calls:
            if isinstance(operator, MacLayer):
                [x] = operands
                bits = operator.needed_bits(x, self._bits_so_far.get(node, 1))
                layer.acc_bits_needed = self._bits_so_far[node] = bits
                layer.acc_bits_safe = max(layer.acc_bits_safe or 0, operator.safe_bits(x))
                if not self._pair_sums_found and x.dtype != operator.w.dtype:
                    found = _pair_sum_differences(operator, x, self.plan.settings.profile)
                    run.differences += found
                    self._pair_sums_found = bool(found)


def _pair_sum_differences(layer: MacLayer, x: Array, profile: Profile) -> list[str]:
    lowered = None if isinstance(layer, Depthwise) else lower(layer, x, None)
    if not (lowered and isinstance(job := lowered.job, MatmulJob)):
        return []
    parts = job.parts() if isinstance(job, GroupedMatmul) else [job]
    return sentences(set().union(*(operand_differences(p.x, p.w, profile) for p in parts)))
