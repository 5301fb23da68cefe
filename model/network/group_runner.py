"""A group of inferences on its way through a plan's nodes."""

import time
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..arguments import wrong_type
from ..arrays import Array, unbuffered
from ..errors import InputError
from ..jobs import Engine, ModelEngine
from .compiled import expect_more, load_if_worth
from .examining import SumExaminer
from .grouping import group_sizes, stacked
from .ledger import Ledger
from .offload import LayerEngine, offload
from .operators import Expansion, RuntimeStep, expand
from .ops.mac_layers import MacLayer
from .plan import Plan
from .results import Layer, Run
from .routine import PlanStep, Routine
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
        self.plan, self.keep_tensors = plan, keep_tensors
        self.engine = None if isinstance(engine, ModelEngine) else engine
        build = getattr(self.engine, "build", None)
        self._cells = build.rows * build.cols if build else None
        self._examiner = SumExaminer(plan.settings.profile) if find_acc_bits else None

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
                layers = probe.run(samples.group(0, 1)).layers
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
        started = time.perf_counter()
        routine = self.plan.routine(self.keep_tensors, bool(self._examiner), group)
        run, values = Run(inferences=len(group), cells=self._cells), dict(group.values)
        ledger = Ledger()
        for step in self.plan.quantizers(group):
            run.layers += self._step(step, values, group, run, self.keep_tensors)
        run.outputs = list(map(group.arranged, self._follow(routine, values, group, run, ledger)))
        run.layers += ledger.close(routine.rows)
        for layer in run.layers if self.engine else ():
            layer.find_utilization(self._cells)
        if self._examiner:
            self._examiner.report(run)
        run.seconds += time.perf_counter() - started
        return run

    def _follow(
        self,
        routine: Routine,
        values: dict[int, Array],
        group: InferenceGroup,
        run: Run,
        ledger: Ledger,
    ) -> list[Array]:
        """The routine's outputs. `values` are the tensors at hand, and it uses them up."""
        for index, x in routine.constants.items():
            many = run.inferences > 1
            values[index] = np.broadcast_to(x, (run.inferences, *x.shape[1:])) if many else x
        place, examiner = 0, self._examiner
        while place < len(routine.steps):
            replay = not self.engine and routine.replay_at(place, values, group.on_engine, examiner)
            if replay and (tally := replay.run(values, examiner)) is not None:
                ledger.add_tally(replay, tally)
                for index in replay.kept:
                    run.tensors[index] = group.arranged(values[index])
                place += len(replay.steps)
            else:
                step = routine.steps[place]
                ledger.add(self._step(step, values, group, run, routine.keeps_tensors))
                place += 1
        return [values[index] for index in routine.outputs]

    def _step(
        self, step: PlanStep, values: dict[int, Array], group: InferenceGroup, run: Run, keep: bool
    ) -> list[Layer]:
        """Take `values` past it in the usual way. It gives its row, and those of its bodies."""
        operands, layer, inner = [values[i] for i in step.reads], Layer(*step.heading), Ledger()
        try:
            if step.runtime:
                written = self._in_runtime(step.runtime, operands, layer, group, run)
            elif step.bodies:
                written = self._in_bodies(step, operands, values, group, run, inner)
            else:
                written = self._in_qmac(step, operands, layer, group, run)
        except InputError as error:
            raise InputError(f"{step.node}: {error}") from error
        layer.shape = written[0].shape[1:] if written else ()
        for index in step.spent:
            del values[index]
        for position, index in step.writes:
            values[index] = written[position]
            if keep:
                run.tensors[index] = group.arranged(written[position])
        layers = [layer, *inner.close(step.inner)]
        if not self.engine:
            step.remember(operands, group.on_engine, written, layers)
        return layers

    def _in_bodies(
        self,
        step: PlanStep,
        operands: list[Array],
        values: dict[int, Array],
        group: InferenceGroup,
        run: Run,
        ledger: Ledger,
    ) -> Sequence[Array]:
        assert run.inferences == 1

        def run_body(number: int, given: Sequence[Array]) -> list[Array]:
            body, visible = step.bodies[number], values.copy()
            visible.update(zip(body.inputs, given))  # noqa: B905 (strict is slow)
            return self._follow(body, visible, group, run, ledger)

        written: Sequence[Array] = step.operator.run(run_body, *operands)
        return written

    def _in_qmac(
        self, step: PlanStep, operands: list[Array], layer: Layer, group: InferenceGroup, run: Run
    ) -> Sequence[Array]:
        operator, merged = step.operator, step.operator.merged(*operands)
        with unbuffered():
            expansion = (not self.engine and merged) or expand(operator, operands)
            written = self._call_by_call(expansion, layer, group, run)
        # The figures go by the calls that an engine gets. If merged, one inference shows them.
        calls = expand(operator, [x[:1] for x in operands]).calls if merged else expansion.calls
        if (known := step.precedent) and known.covers(operands, group.on_engine):
            layer.macs, layer.work = known.layers[0].macs, known.layers[0].work
        else:
            macs = sum(o.macs(x[0].shape) for o, x in calls if isinstance(o, MacLayer))
            layer.macs = macs * (run.inferences if merged else 1)
            layer.work = work_of(operator, operands, calls, group.on_engine, each=bool(merged))
        if self._examiner and layer.macs:
            self._examiner.examine(layer, (operator, operands), (merged or expansion).calls, calls)
        return written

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
                run.include_differences([step.caveat])
        if run.inferences == 1:
            return [y[None] for y in step.run(*[x[0, ...] for x in operands])]
        results = [step.run(*[x[i, ...] for x in operands]) for i in range(run.inferences)]
        return [stacked(each) for each in zip(*results, strict=True)]

    def _call_by_call(
        self, expansion: Expansion, layer: Layer, group: InferenceGroup, run: Run
    ) -> Sequence[Array]:
        """An engine's output takes the place of the model's."""
        calls, assemble = expansion
        model = [called.compute(*given) for called, given in calls]
        for called, given in calls:
            for text in called.differences(*given):
                run.include_differences([f"Layer {layer.index} ({layer.operator}): {text}"])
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
            run.include_mismatch(compare(layer, group, expansion, model, done, (expected, y)))
            run.checked += y.size
            y = y.astype(expected.dtype, copy=False)
        return y, *(model[0].others if model else ())
