"""Running a network, on the model or with all that it can take on an engine."""

from os import PathLike

from ..arguments import boolean, instance
from ..formats import Overflow
from ..jobs import Engine
from ..profiles import Profile
from .compiled import loops
from .formats import as_network
from .graph import Network
from .group_runner import GroupRunner
from .grouping import end_to_end
from .offload import LayerEngine
from .plan import Plan
from .results import Run
from .samples import Inputs, Samples, suited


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
    samples: Samples | Inputs,
    *,
    engine: Engine | LayerEngine | None = None,
    keep_tensors: bool = True,
    find_acc_bits: bool = True,
) -> Run:
    """As `run_network`, for a plan made before. Each of the two flags costs memory or time."""
    instance("plan", plan, Plan)
    if not isinstance(samples, Samples):
        samples = Samples(plan.network, samples)
    samples.require_for(plan.network)
    runner = GroupRunner(
        plan,
        engine,
        keep_tensors=boolean("keep_tensors", keep_tensors),
        find_acc_bits=boolean("find_acc_bits", find_acc_bits),
    )
    if samples.inferences == 1 and loops():  # a tiny network is done before the rest has started
        alone = runner.run(samples.group(0, 1))
        alone.outputs = [y.copy() for y in alone.outputs]
        alone.tensors = {index: y.copy() for index, y in alone.tensors.items()}
        return alone
    parts = runner.runs(runner.groups(samples), samples.inferences)
    whole = next(parts)
    outputs, tensors = [whole.outputs], [whole.tensors]
    for part in parts:
        whole.include(part)
        outputs.append(part.outputs)
        tensors.append(part.tensors)
    whole.outputs = [end_to_end(list(parts)) for parts in zip(*outputs, strict=True)]
    of_all = [index for index in tensors[0] if all(index in part for part in tensors)]
    whole.tensors = {i: end_to_end([part.pop(i) for part in tensors]) for i in of_all}
    return whole
