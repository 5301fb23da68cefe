"""SearchResult the behaviours that explain samples with the fewest faults.

A fault that no sample triggers would explain them too, so faults are tried only when no faultless
behaviour fits, and pairs only when no single fault does. Candidates are scored on a few telling
samples. The few that pass are then held against all.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ..arrays import BLOCK, Array
from .behaviour import Behaviour, Fault, ObservedSamples, Work

_TELLING = 64  # samples of each kind: at random, and wrong under the best behaviours so far
_POOL = 8192  # samples on which to rank the near misses
_POOL_TERMS = 1 << 20
_SHORTLIST = 48
_LEADING_FAULTS = 16
_FIRST_FAULTS = 5
_PAIRS = 10


class SearchResult(NamedTuple):
    matches: list[Behaviour]
    nearest: Behaviour
    """The first match or, failing any, what leaves least unexplained."""
    guess: bool


def search(samples: ObservedSamples) -> SearchResult:
    return _Search(samples).run()


def blocks(samples: ObservedSamples) -> Iterator[tuple[int, ObservedSamples]]:
    """The samples in order, with where each block starts. Small blocks come first."""
    start, size = 0, 256
    while start < len(samples):
        yield start, samples.take(slice(start, start + size))
        start, size = start + size, min(4 * size, BLOCK)


def unexplained(samples: ObservedSamples, behaviour: Behaviour) -> Array:
    """The flat indices of the samples that `behaviour` gets wrong."""
    return np.concatenate(
        [start + np.flatnonzero(b.codes(behaviour) != b["y"]) for start, b in blocks(samples)]
    )


def intricacy(samples: ObservedSamples, behaviour: Behaviour) -> tuple[int, ...]:
    """Integers are simpler than floats, a fault than a fitted one, and a profile than the rest."""
    floats = {"float32": 1, "float64": 2}.get(str(behaviour.method), 0)
    constants = sum(fault.constants for fault in behaviour.faults)
    return floats, constants, not samples.profiles(behaviour.faultless)


def is_guess(samples: ObservedSamples, behaviour: Behaviour) -> bool:
    """Whether some fault has a constant for each distinct value that it puts right.

    Such a fault could be made to fit almost any error, so that it fits is no evidence.
    """
    for fault in (fault for fault in behaviour.faults if fault.constants):
        without = behaviour._replace(faults=tuple(f for f in behaviour.faults if f is not fault))
        values: set[int] = set()
        for _, block in blocks(samples):
            work = Work(block, without)
            wrong = work["code"] != block.codes(behaviour)
            values.update(np.broadcast_to(work["sum"], wrong.shape)[wrong].tolist())
            if len(values) > fault.constants:
                break
        else:
            return True
    return False


def predictions(samples: ObservedSamples, behaviours: Iterable[Behaviour]) -> Iterator[Array]:
    work = None
    for behaviour in behaviours:
        work = Work(samples, behaviour, work)
        yield work["code"]


class _Search:
    def __init__(self, samples: ObservedSamples) -> None:
        self.samples, self.rng = samples, np.random.default_rng(0)
        self.plain = samples.behaviours()
        pool = min(len(samples), _POOL, max(8 * _TELLING, _POOL_TERMS // samples.effort))
        self.random = self.rng.choice(len(samples), pool, replace=False)
        self.counterexamples: set[int] = set()

    def run(self) -> SearchResult:
        if matches := self._survivors(self.plain):
            return self._found(matches)
        faults = list(dict.fromkeys(self.samples.faults()))
        vague = [fault for fault in faults if fault.vagueness]
        faults = [fault for fault in faults if not fault.vagueness]
        ranked = self._ranked(sorted(self.plain, key=self._precedence))
        nearest, fewest = next(iter(ranked.items()))
        for widen in (self._with_one_fault, self._with_two_faults):
            misses = widen(list(ranked), faults)
            matches = self._survivors([b for b, count in misses.items() if not count])
            if vague and all(is_guess(self.samples, match) for match in matches):
                local = self._with_one_fault(list(ranked), vague)
                matches += self._survivors([b for b, count in local.items() if not count])
                vague = []
            if matches:
                return self._found(matches)
            ranked = self._ranked(list(misses)[:_SHORTLIST] or self.plain)
            best, count = next(iter(ranked.items()))
            # With hundreds of faults to choose from, one always helps a little by chance.
            if 2 * count < fewest:
                nearest, fewest = best, count
        return SearchResult([], nearest, is_guess(self.samples, nearest))

    def _found(self, matches: list[Behaviour]) -> SearchResult:
        """Of matches with as many faults, only the surest and sharpest kind is kept."""
        matches.sort(key=self._precedence)
        simplest = {match.faults: match for match in reversed(matches)}
        guesses = {faults: is_guess(self.samples, match) for faults, match in simplest.items()}
        doubt = {f: (guess, sum(fault.vagueness for fault in f)) for f, guess in guesses.items()}
        matches = [match for match in matches if doubt[match.faults] == min(doubt.values())]
        return SearchResult(matches, matches[0], guesses[matches[0].faults])

    def _precedence(self, behaviour: Behaviour) -> tuple[int, ...]:
        return *intricacy(self.samples, behaviour), self.plain.index(behaviour.faultless)

    def _with_one_fault(self, best: list[Behaviour], faults: list[Fault]) -> dict[Behaviour, int]:
        """A scale rule moves few codes, so the other rules are tried with the best faults only."""
        telling, rule = self._telling(best), best[0].scale
        misses = _misses(telling, _extended([b for b in self.plain if b.scale is rule], faults))
        if rule is None:
            return misses
        leading = list(dict.fromkeys(b.faults[0] for b in misses))
        exact = {b.faults[0] for b, count in misses.items() if not count}
        others = [b for b in self.plain if b.scale is not rule]
        misses |= _misses(telling, _extended(others, leading[: len(exact) + _LEADING_FAULTS]))
        return dict(sorted(misses.items(), key=lambda item: item[1]))

    def _with_two_faults(self, best: list[Behaviour], faults: list[Fault]) -> dict[Behaviour, int]:
        """Add a fault to each of the best, and try the best pairs with every arithmetic."""
        firsts = {b.faults: b for b in reversed(best)}
        leaders = [b for b in best if firsts[b.faults] is b][:_FIRST_FAULTS]
        telling = self._telling(leaders)
        misses = _misses(telling, _extended(leaders, faults))
        if leader := next(iter(misses), None):
            halves = [leader.faultless.having(fault) for fault in leader.faults]
            misses = _misses(telling, [*list(misses)[:_SHORTLIST], *_extended(halves, faults)])
        pairs = list(dict.fromkeys(b.faults for b in misses))
        exact = {b.faults for b, count in misses.items() if not count}
        candidates = [
            plain.having(*pair)
            for pair in pairs[: max(_PAIRS, len(exact))]
            for plain in self.plain
            if all(map(plain.admits, pair))
        ]
        return _misses(telling, candidates)

    def _survivors(self, candidates: list[Behaviour]) -> list[Behaviour]:
        for start, block in blocks(self.samples):
            if not candidates:
                break
            wrong = [codes != block["y"] for codes in predictions(block, candidates)]
            self.counterexamples |= {start + int(mask.argmax()) for mask in wrong if mask.any()}
            candidates = [b for b, mask in zip(candidates, wrong, strict=True) if not mask.any()]
        return candidates

    def _pool(self) -> Array:
        return np.union1d(self.random, list(self.counterexamples))

    def _ranked(self, candidates: list[Behaviour]) -> dict[Behaviour, int]:
        return _misses(self.samples.take(self._pool()), candidates)

    def _telling(self, best: list[Behaviour]) -> ObservedSamples:
        pool = self._pool()
        pooled = self.samples.take(pool)
        chosen = [self.random[:_TELLING], np.array(sorted(self.counterexamples)[-_TELLING:])]
        for codes in predictions(pooled, best[:4]):
            chosen.append(self.rng.permutation(pool[codes != pooled["y"]])[: _TELLING // 3])
        return self.samples.take(np.unique(np.concatenate(chosen)))


def _extended(behaviours: list[Behaviour], faults: list[Fault]) -> Iterator[Behaviour]:
    """Each with each fault, in an order that lets neighbours share most of their steps."""
    for _, group in groupby(behaviours, lambda b: (b.method, b.rounding, b.scale)):
        alike = list(group)
        yield from (b.having(fault) for fault in faults for b in alike if b.admits(fault))


def _misses(samples: ObservedSamples, behaviours: Iterable[Behaviour]) -> dict[Behaviour, int]:
    """How many samples each behaviour gets wrong, fewest first."""
    behaviours, y = list(behaviours), samples["y"]
    counts = [int(np.count_nonzero(codes != y)) for codes in predictions(samples, behaviours)]
    return dict(sorted(zip(behaviours, counts, strict=True), key=lambda item: item[1]))
