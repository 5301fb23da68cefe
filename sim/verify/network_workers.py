"""A network's samples spread over workers, each with an engine of its own."""

import pickle
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field
from math import ceil
from typing import Any
from uuid import uuid4

from ...model.network import Plan, Run, Samples
from ...model.network.group_runner import GroupRunner
from ...model.network.samples import InferenceGroup
from .workers import Workers

EngineFactory = Callable[[], AbstractContextManager[Any]]

# A worker prepares the network once, not for each task. Those of a cluster have several threads.
_prepared = threading.local()


@dataclass
class EngineTotals:
    """What a worker's engine compared and counted."""

    checked: int = 0
    failures: list[Any] = field(default_factory=list)
    cycles: int = 0
    tops_run: set[Any] = field(default_factory=set)

    @classmethod
    def of(cls, engine: Any) -> EngineTotals:
        board = engine.scoreboard
        return cls(board.checked, board.failures, engine.cycles, getattr(engine, "tops_run", set()))

    def add_to(self, engine: Any) -> None:
        engine.scoreboard.checked += self.checked
        engine.scoreboard.failures += self.failures
        engine.cycles += self.cycles
        getattr(engine, "tops_run", set()).update(self.tops_run)


@dataclass(frozen=True)
class _GroupWork:
    """What is the same for all tasks of a run."""

    name: str
    recipe: bytes
    """The network and its settings, pickled, so that a worker which has them need not read them."""
    factory: EngineFactory | None
    inferences: int

    def __call__(self, group: InferenceGroup) -> tuple[Run, EngineTotals | None]:
        plan = self._plan()
        with self.factory() if self.factory else nullcontext() as engine:
            runner = GroupRunner(plan, engine, keep_tensors=plan.settings.keep_tensors)
            # On the model, a worker's first task shows whether compiled loops would pay.
            [run] = [runner.run(group)] if engine else runner.runs([group], self.inferences)
        return run, engine and EngineTotals.of(engine)

    def _plan(self) -> Plan:
        if getattr(_prepared, "name", None) != self.name:
            network, settings = pickle.loads(self.recipe)
            _prepared.plan, _prepared.name = Plan(network, **vars(settings)), self.name
        plan: Plan = _prepared.plan
        return plan


def run_on_workers(
    workers: Workers, runner: GroupRunner, samples: Samples, factory: EngineFactory | None
) -> Iterator[Run]:
    """The run of each group, in order. What the workers count is added to the runner's engine."""
    plan, (size, on_engine) = runner.plan, runner.group_sizes(samples)
    if workers.jobs:  # the model's larger groups must not leave a worker idle
        size = min(size, ceil(samples.inferences / workers.jobs / on_engine) * on_engine)
        workers = workers._replace(jobs=min(workers.jobs, ceil(samples.inferences / size)))
    recipe = pickle.dumps((plan.network, plan.settings))
    work = _GroupWork(uuid4().hex, recipe, factory, samples.inferences)
    if not plan.runtime_nodes:  # a forked worker inherits it, but not a runtime's threads
        _prepared.plan, _prepared.name = plan, work.name
    early: dict[int, tuple[Run, EngineTotals | None]] = {}
    due = 0
    try:
        with closing(workers.run(work, samples.groups(size, on_engine))) as finished:
            for group, outcome in finished:
                early[group.first] = outcome
                while due in early:
                    run, tally = early.pop(due)
                    if tally:
                        tally.add_to(runner.engine)
                    due += run.inferences
                    yield run
    finally:
        vars(_prepared).clear()
