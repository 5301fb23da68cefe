"""Running one trial, and naming the cause if it fails."""

import re
from typing import NamedTuple

import numpy as np

from ....rtl.ports import Build
from ....tb import Mismatch, Scoreboard
from ....tb.coverage.facts import job_facts
from ....tb.streams.packing import code_format
from ....tb.streams.playback import Observation
from ...engines import RtlEngine, SimulationError
from .trials import Trial

_FLAGS = {"overflowed": "overflow flags", "acc_overflowed": "accumulator overflow flags"}
_TELLING_AXES = (
    *("method", "rounding", "sign", "fraction", "overflow", "codes", "end", "activation"),
    *("corner", "float", "result", "x", "w", "acc_overflow", "sum", "output"),
)


class Failure(NamedTuple):
    cause: str
    """The same for failures of one kind."""
    detail: str
    traits: frozenset[str] = frozenset()
    """What was so of the first wrong element, such as `rounding = half-even`."""


class Attempt(NamedTuple):
    seen: Observation | None
    checked: int
    mismatches: int
    failure: Failure | None


def attempt(engine: RtlEngine, trial: Trial) -> Attempt:
    """Run `trial` on an engine of its build."""
    board = engine.scoreboard = Scoreboard()
    top, build = trial.target
    try:
        seen = engine.observe(trial.jobs, top, trial.traffic)
    except SimulationError as error:
        cause = re.sub(r" \(.*|:$", "", str(error).splitlines()[0])
        return Attempt(None, 0, 0, Failure(re.sub(r"\b\d+\b", "N", cause), str(error)))
    if not board.failures:
        return Attempt(seen, board.checked, 0, None)
    first = board.failures[0]
    wrong = _FLAGS.get(first.field) or ("codes" if code_format(first.job) else "accumulators")
    failure = Failure(f"the {top} gave wrong {wrong}", str(first), _traits(first, build))
    return Attempt(seen, board.checked, board.mismatches, failure)


def _traits(mismatch: Mismatch, build: Build) -> frozenset[str]:
    job, traits = mismatch.job, set[str]()
    facts = job_facts(job, job.compute(), build)
    for axis in facts.keys() & _TELLING_AXES:
        fact = facts[axis]
        for value, mask in ({fact: True} if isinstance(fact, str) else fact).items():
            if np.broadcast_to(mask, job.shape)[mismatch.index]:
                traits.add(f"{axis} = {value}")
    return frozenset(traits)
