"""Functional coverage: which bins of the test plan a run has hit."""

import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ...model import Job
from ...rtl.ports import Build, Top
from ..streams.playback import Observation
from .facts import Facts, job_facts, stream_facts


@dataclass(frozen=True)
class Group:
    """A cross: one bin for each combination of the values of `axes`."""

    name: str
    about: str
    axes: Mapping[str, Sequence[str]]
    needs: Mapping[str, int]
    """The least sizes of a build that can reach these bins."""

    def bins(self, top: Top, build: Build) -> list[str]:
        """Those that this hardware can hit."""
        large_enough = all(getattr(build, size) >= least for size, least in self.needs.items())
        if not large_enough or top not in self.axes["top"]:
            return []
        return replace(self, axes={**self.axes, "top": [top]}).names()

    def names(self) -> list[str]:
        return [self._bin(values) for values in product(*self.axes.values())]

    def hits(self, facts: Facts) -> Iterator[tuple[str, int]]:
        """Each bin that `facts` fall in, and how many times."""
        if not self.axes.keys() <= facts.keys():
            return
        found: dict[tuple[str, ...], Any] = {(): True}
        for axis, wanted in self.axes.items():
            fact = facts[axis]
            masks = {fact: True} if isinstance(fact, str) else fact
            found = {
                (*values, value): so_far & mask
                for values, so_far in found.items()
                for value, mask in masks.items()
                if value in wanted
            }
        for values, mask in found.items():
            if count := int(np.count_nonzero(mask)):
                yield self._bin(values), count

    def _bin(self, values: Iterable[str]) -> str:
        return f"{self.name}: {', '.join(values)}"


@cache
def load_plan() -> tuple[Group, ...]:
    tables = tomllib.loads(Path(__file__).with_name("test_plan.toml").read_text("utf-8"))
    return tuple(
        Group(name, about=table.pop("about"), needs=table.pop("needs", {}), axes=table)
        for name, table in tables.items()
    )


def sample(top: Top, build: Build, jobs: Sequence[Job], seen: Observation) -> Counter[str]:
    """The bins that one run of `jobs` hit."""
    everything = [
        job_facts(job, result, build) for job, result in zip(jobs, seen.results, strict=True)
    ]
    hits: Counter[str] = Counter()
    for facts in (*everything, *stream_facts(seen)):
        for group in load_plan():
            hits.update(dict(group.hits({"top": top.value, **facts})))
    return hits


def plan_bins(top: Top, build: Build) -> list[str]:
    """The part of the plan that this hardware can reach."""
    return [name for group in load_plan() for name in group.bins(top, build)]


class Coverage:
    """How often each of some bins was hit. Add what `sample` gives to `hits`."""

    def __init__(self, names: Iterable[str]) -> None:
        self.hits: Counter[str] = Counter()
        self.groups: dict[str, list[str]] = {}
        """The names of each group's bins."""
        for name in dict.fromkeys(names):
            self.groups.setdefault(name.partition(":")[0], []).append(name)

    @property
    def bins(self) -> dict[str, int]:
        return {name: self.hits[name] for names in self.groups.values() for name in names}

    @property
    def holes(self) -> list[str]:
        return [name for name, count in self.bins.items() if not count]

    @property
    def fraction(self) -> float:
        return 1 - len(self.holes) / len(self.bins)
