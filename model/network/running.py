"""Running a network, on the model or with all that it can take on an engine."""

import math
import time
from collections.abc import Iterator
from os import PathLike

import numpy as np

from ..arguments import instance, wrong_type
from ..arrays import Array, unbuffered
from ..comparison import first_mismatch
from ..differences import operand_differences, sentences
from ..errors import InputError
from ..formats import Overflow
from ..grouped import GroupedMatmul
from ..jobs import Engine, MatmulJob, ModelEngine
from ..profiles import Profile
from .formats import as_network
from .graph import Network, Node, Tensor, blaming
from .lowering import lower
from .offload import FLAGS, LayerEngine, Offloaded, offload
from .operators import Call, Computed, Expansion, RuntimeStep, count, expand
from .ops.mac_layers import Depthwise, MacLayer
from .plan import Plan
from .results import Layer, LayerMismatch, Run
from .samples import Group, Inputs, Samples, suited
from .workloads import workload

# Inferences go through in groups that hold about this many elements.
_GROUP_ELEMENTS = 1 << 19


def run_network(
    network: Network | str | PathLike[str] | bytes,
    inputs: Inputs,
    *,
    engine: Engine | LayerEngine | None = None,
    profile: Profile | str | None = None,
    acc_bits: int = 32,
    acc_overflow: Overflow | str | None = None,
    overflow: Overflow | str = "saturate",
    reals: bool = False,
) -> Run:
    """Run `inputs`, with samples on axis 0. With `reals`, they are quantized first."""
    plan = Plan(
        suited(as_network(network), inputs),
        profile=profile,
        acc_bits=acc_bits,
        acc_overflow=acc_overflow,
        overflow=overflow,
        keep_tensors=True,
    )
    return run_plan(plan, Samples(plan.network, inputs, reals), engine=engine)


def run_plan(
    plan: Plan,
    samples: Samples,
    *,
    engine: Engine | LayerEngine | None = None,
    keep_tensors: bool = True,
    find_acc_bits: bool = True,
) -> Run:
    """As `run_network`, for a plan made before. Each of the two flags costs memory or time."""
    instance("plan", plan, Plan)
    if not isinstance(samples, Samples):
        samples = Samples(plan.network, samples)
    runner = Runner(plan, engine, keep_tensors=keep_tensors, find_acc_bits=find_acc_bits)
    runner.expect(samples.inferences)
    whole, outputs, tensors = Run(), [], []
    for part in map(runner.run, samples.groups(group_size(plan, samples))):
        whole.include(part)
        outputs.append(part.outputs)
        tensors.append(part.tensors)
    whole.outputs = [end_to_end(list(parts)) for parts in zip(*outputs, strict=True)]
    whole.tensors = {i: end_to_end([part.pop(i) for part in tensors]) for i in list(tensors[0])}
    return whole


def group_size(plan: Plan, samples: Samples) -> int:
    """Every engine and worker gets the same groups, so cycles do not depend on who counts them."""
    most = min(samples.inferences, plan.network.most_at_once or samples.inferences)
    shapes = tuple(values.shape[1:] for values in samples.values.values())
    if most > 1 and shapes not in plan.group_sizes:
        if plan.network.static:
            held = [t.shape for node in plan.nodes for t in node.outputs]
        else:
            runner = Runner(plan, keep_tensors=plan.settings.keep_tensors, find_acc_bits=False)
            layers = runner.run(next(samples.groups(1))).layers
            held = [layer.shape for layer in layers if layer.on == "model"]
        fitting = max(1, _GROUP_ELEMENTS // sum(map(math.prod, (*shapes, *held))))
        plan.group_sizes[shapes] = 1 << fitting.bit_length() - 1  # fills the rows of most arrays
    return min(most, plan.group_sizes.get(shapes, 1))


def require_alike(first: tuple[int, ...], later: tuple[int, ...]) -> None:
    """Refuse the shapes of two samples' tensors if they cannot share an array."""
    if first != later:
        raise InputError(
            f"a tensor has shape {first} for one sample and {later} for another: "
            "run such samples one at a time"
        )


def end_to_end(parts: list[Array]) -> Array:
    for part in parts:
        require_alike(parts[0].shape[1:], part.shape[1:])
    return np.concatenate(parts)


class Runner:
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

    def expect(self, inferences: int) -> None:
        """Prepare for so many, which may make the compiled loops worth loading."""

    def run(self, group: Group) -> Run:
        """The group's own figures and arrays. State carries over, unless it is the first."""
        started, result, values = time.perf_counter(), Run(cells=self._cells), dict(group.values)
        result.inferences = len(group)
        nodes, outputs = self.plan.nodes_for(group, self.keep_tensors), self.plan.network.outputs
        last_reader = {t.index: node for node in nodes for t in node.inputs}
        for tensor in outputs:
            last_reader.pop(tensor.index, None)

        def read(t: Tensor) -> Array:
            if t.index in values:
                return values[t.index]
            return np.broadcast_to(np.asarray(t.data), (len(group), *np.shape(t.data)))

        with unbuffered():
            for node in nodes:
                with blaming(node):
                    written = self._run_node(node, list(map(read, node.inputs)), group, result)
                for tensor in node.inputs:
                    if last_reader.get(tensor.index) is node:
                        values.pop(tensor.index, None)
                for tensor, y in zip(node.outputs, written, strict=True):
                    values[tensor.index] = y
                    if self.keep_tensors:
                        result.tensors[tensor.index] = group.arranged(y)
        result.outputs = [group.arranged(read(tensor)) for tensor in outputs]
        result.seconds += time.perf_counter() - started
        return result

    def _run_node(self, node: Node, operands: list[Array], group: Group, run: Run) -> list[Array]:
        first = node.outputs[0] if node.outputs else Tensor(-1, "", "")
        layer = Layer(node.index, node.kind, first.index, first.name, ())
        run.layers.append(layer)
        if isinstance(step := node.operator, RuntimeStep):
            if group.first == 0:
                step.reset()
                run.differences += filter(None, [step.caveat])
            layer.on, written = step.runtime, _in_runtime(step, operands, len(group))
        else:
            expansion = expand(step, operands)
            written = self._compute(expansion, layer, group, run)
            if self.find_acc_bits and layer.macs:
                started = time.perf_counter()
                self._examine_sums(node, layer, expansion.calls, run)
                run.seconds -= time.perf_counter() - started
        layer.shape = written[0].shape[1:] if written else ()
        return written

    def _compute(self, expansion: Expansion, layer: Layer, group: Group, run: Run) -> list[Array]:
        calls = expansion.calls
        model = [operator.compute(*operands) for operator, operands in calls]
        for (operator, operands), computed in zip(calls, model, strict=True):
            if isinstance(operator, MacLayer):
                layer.macs += computed.values.size * operator.depth
            for text in operator.differences(*operands):
                run.differences.append(f"Layer {layer.index} ({layer.operator}): {text}")
        if work := tuple(filter(None, map(workload, calls))):
            layer.work[work] += 1
        y = expansion.assemble([computed.values for computed in model])
        done = offload(self.engine, calls, model) if self.engine and work else None
        for part in done.results if done else model:
            layer.overflowed += part.overflowed
            layer.acc_overflowed += part.acc_overflowed
        if done and self.engine:
            layer.on = self.engine.name
            for name in ("cycles", "bytes_read", "bytes_written"):
                figures = [n for part in done.results if (n := getattr(part, name)) is not None]
                setattr(layer, name, sum(figures) if figures else None)
            layer.find_utilization(self._cells)
            expected, y = y, expansion.assemble([part.y for part in done.results])
            found = list(_compare(layer, group, expansion, model, done, (expected, y)))
            run.mismatch = run.mismatch or next(iter(found), None)
            run.checked += y.size
            y = y.astype(expected.dtype, copy=False)
        return [y, *model[0].others]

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


def _in_runtime(step: RuntimeStep, operands: list[Array], inferences: int) -> list[Array]:
    results = [step.run(*(x[i, ...] for x in operands)) for i in range(inferences)]
    return [end_to_end([y[None] for y in each]) for each in zip(*results, strict=True)]


def _compare(
    layer: Layer,
    group: Group,
    expansion: Expansion,
    model: list[Computed],
    done: Offloaded,
    codes: tuple[Array, Array],
) -> Iterator[LayerMismatch]:
    """Count the elements that differ, and give the first for the codes and for each flag.

    The model's direct path shares no lowering with the jobs, so this checks that too.
    """
    place = layer.index, layer.operator, layer.tensor
    flags = {part: tuple(map(expansion.assemble, both)) for part, both in done.flags.items()}
    sides = {"y": codes} | flags
    layer.mismatches = count(np.logical_or.reduce([a != b for a, b in sides.values()]))
    for part, both in sides.items() if layer.mismatches else ():
        expected, given = map(group.arranged, both)
        if first := first_mismatch(expected, given):
            at = first.at
            element = (group.first * len(expected) // len(group) + at[0], *at[1:])
            yield LayerMismatch(*place, element, part, int(first.expected), int(first.observed))
    for part in FLAGS if not layer.mismatches else ():
        counted = sum(getattr(computed, part) for computed in model)
        if counted != getattr(layer, part):
            layer.mismatches += abs(counted - getattr(layer, part))
            yield LayerMismatch(*place, (), part, counted, getattr(layer, part))
