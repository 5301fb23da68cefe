"""Inputs on which behaviours differ."""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from .behaviour import Behaviour, ObservedSamples, Work
from .search import predictions

_MOST_COMPARED = 1 << 16


class Example(NamedTuple):
    """One input, worked through under two behaviours."""

    inputs: dict[str, Any]
    at: tuple[int, ...] | None
    """Where it is in `y`. None if it was made up."""
    steps: list[tuple[str, str, str]]
    """Each step's name, and its result under each behaviour."""


class Separator(NamedTuple):
    """An input that tells some of the matches apart."""

    inputs: dict[str, Any]
    codes: list[int]
    """What each match would give."""


def smallest_difference(
    samples: ObservedSamples, differing: Array, expected: Behaviour, found: Behaviour, invent: bool
) -> Example | None:
    """The smallest input on which two behaviours differ.

    It is one of the samples `differing` or, with `invent`, a smaller one with the same settings.
    """
    differing = differing[:_MOST_COMPARED]
    sources = [samples.take(differing)]
    if invent and all(fault.step != "accumulator" for fault in found.faults):
        sources.append(next(sources[0].probes()))
    smallest = []
    for source in sources:
        differ = np.flatnonzero(source.codes(expected) != source.codes(found))
        if differ.size:
            at = differ[source.sizes()[differ].argmin()]
            smallest.append((source.sizes()[at], source, at))
    if not smallest:
        return None
    _, source, at = min(smallest, key=lambda entry: entry[0])
    one = source.take(np.array([at]))
    left, right = (_steps(one, behaviour) for behaviour in (expected, found))
    names = max(left, right, key=len)
    return Example(
        one.inputs(),
        position(samples, differing[at]) if source is sources[0] else None,
        [(name, left.get(name, ""), right.get(name, "")) for name in names],
    )


def position(samples: ObservedSamples, flat_index: int) -> tuple[int, ...]:
    return tuple(int(i) for i in np.unravel_index(flat_index, samples["y"].shape))


def _steps(one: ObservedSamples, behaviour: Behaviour) -> dict[str, str]:
    work = Work(one, behaviour)
    if behaviour.method is None:
        return {"accumulator": str(work["code"][0])}
    fused = behaviour.method == "multiply-add"
    return one.worked(work) | {
        "rounded": str(work["sum" if fused else "scaled"][0]),
        "with the zero point": str(work["sum"][0]),
        f"as {one.format}": str(work["code"][0]),
    }


def separators(samples: ObservedSamples, matches: list[Behaviour]) -> list[Separator]:
    """A few small inputs that, between them, tell apart all the matches that any probe does."""
    found: list[Separator] = []
    groups = [list(range(len(matches)))]  # matches that nothing has told apart yet
    for probes in samples.probes() if len(matches) > 1 else ():
        codes = np.array(list(predictions(probes, matches)))
        useful = np.flatnonzero((codes != codes[0]).any(axis=0))
        useful = useful[probes.sizes()[useful].argsort(kind="stable")]
        codes = codes[:, useful]
        while useful.size:
            splits = np.sum([_distinct(codes[group]) - 1 for group in groups], axis=0)
            if not splits.any():
                break
            at = int(splits.argmax())
            given = codes[:, at].tolist()
            found.append(Separator(probes.take(useful[at : at + 1]).inputs(), given))
            groups = [
                [member for member in group if given[member] == code]
                for group in groups
                for code in {given[member] for member in group}
            ]
        if len(groups) == len(matches):
            break
    return found


def _distinct(codes: Array) -> Array:
    """How many different values each column has."""
    return np.asarray(1 + np.count_nonzero(np.diff(np.sort(codes, axis=0), axis=0), axis=0))
