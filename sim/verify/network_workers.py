"""A network's samples spread over workers, each with an engine of its own."""

import pickle
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any, NamedTuple
from uuid import uuid4

from ...model.network import Plan, Run, Samples
from ...model.network.running import Runner, group_size
from ...model.network.samples import Group
from .workers import Workers

EngineFactory = Callable[[], AbstractContextManager[Any]]

# A worker prepares the network once, not for each task. Those of a cluster have several threads.
_prepared = threading.local()


@dataclass
class Tally:
    """What a worker's engine compared and counted."""

    checked: int = 0
    failures: list[Any] = field(default_factory=list)
    cycles: int = 0
    tops_run: set[Any] = field(default_factory=set)

    @classmethod
    def of(cls, engine: Any) -> "Tally":
        board = engine.scoreboard
        return cls(board.checked, board.failures, engine.cycles, getattr(engine, "tops_run", set()))

    def add_to(self, engine: Any) -> None:
        engine.scoreboard.checked += self.checked
        engine.scoreboard.failures += self.failures
        engine.cycles += self.cycles
        getattr(engine, "tops_run", set()).update(self.tops_run)


class _Work(NamedTuple):
    """What is the same for all tasks of a run."""

    name: str
    recipe: bytes
    """The network and its settings, pickled, so that a worker which has them need not read them."""
    factory: EngineFactory | None
    inferences: int

    def __call__(self, task: tuple[int, list[Group]]) -> tuple[list[Run], Tally | None]:
        plan = self._plan()
        with self.factory() if self.factory else nullcontext() as engine:
            runner = Runner(plan, engine, keep_tensors=plan.settings.keep_tensors)
            runner.expect(self.inferences)
            runs = list(map(runner.run, task[1]))
        return runs, engine and Tally.of(engine)

    def _plan(self) -> Plan:
        if getattr(_prepared, "name", None) != self.name:
            network, settings = pickle.loads(self.recipe)
            _prepared.plan, _prepared.name = Plan(network, **vars(settings)), self.name
        plan: Plan = _prepared.plan
        return plan


def run_on_workers(
    workers: Workers,
    plan: Plan,
    samples: Samples,
    groups_in_task: int,
    factory: EngineFactory | None,
    engine: Any,
) -> Iterator[Run]:
    """The run of each group, in order. What the workers' engines count is added to `engine`."""
    work = _Work(
        uuid4().hex, pickle.dumps((plan.network, plan.settings)), factory, samples.inferences
    )
    groups = samples.groups(group_size(plan, samples))
    if not plan.runtime_nodes:  # a forked worker inherits it, but not a runtime's threads
        _prepared.plan, _prepared.name = plan, work.name
    tasks = enumerate(iter(lambda: list(islice(groups, groups_in_task)), []))
    early: dict[int, tuple[list[Run], Tally | None]] = {}
    numbers = count()
    due = next(numbers)
    try:
        with closing(workers.run(work, tasks)) as finished:
            for (number, _), outcome in finished:
                early[number] = outcome
                while due in early:
                    runs, tally = early.pop(due)
                    if tally:
                        tally.add_to(engine)
                    yield from runs
                    due = next(numbers)
    finally:
        vars(_prepared).clear()
