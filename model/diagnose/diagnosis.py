"""The whole answer: what fits, how that differs from what was expected, and what is left open."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..arguments import instance
from ..arrays import Array
from ..cases import Case
from ..formats import Overflow
from ..profiles import Profile, get_profile
from .behaviour import Behaviour, ObservedSamples
from .examples import Example, Separator, position, separators, smallest_difference
from .matmuls import ObservedMatmul
from .reading import samples_of, samples_of_matmuls
from .search import SearchResult, intricacy, search, unexplained
from .wording import in_words

_SHOWN = 8


@dataclass(frozen=True, eq=False)
class Diagnosis:
    samples: ObservedSamples
    matches: list[Behaviour]
    """Every behaviour that explains all the samples with the fewest faults."""
    nearest: Behaviour
    """The likeliest match or, if there is none, what leaves least unexplained."""
    expected: Behaviour
    """What was asked for. If nothing was, `nearest` without its faults."""
    expected_name: str
    guess: bool
    """Whether a fault of `nearest` was fitted to too few wrong values to be believed."""

    @cached_property
    def mismatches(self) -> Array:
        """The flat indices of the samples that differ from what was expected."""
        return self._wrong(self.expected)

    @cached_property
    def unexplained(self) -> Array:
        """The flat indices of the samples that `nearest` gets wrong."""
        return self._wrong(self.nearest)

    @cached_property
    def example(self) -> Example | None:
        """The smallest input on which `nearest` differs from what was expected."""
        if not self.mismatches.size:
            return None
        # Of a device, only what it really gave is shown.
        invent = bool(self.matches) and not self.samples.ranges
        return smallest_difference(
            self.samples, self.mismatches, self.expected, self.nearest, invent
        )

    @cached_property
    def separators(self) -> list[Separator]:
        return separators(self.samples, self.matches)

    @property
    def profiles(self) -> list[str]:
        """The profiles that give all the samples."""
        return [name for match in self.matches for name in self.samples.distinct_profiles(match)]

    def __str__(self) -> str:
        against = self.expected, self.expected_name
        return in_words(self.samples, self.nearest, self.matches, *against, self.guess)

    def summary(self, behaviour: Behaviour) -> dict[str, Any]:
        summary = {
            "method": behaviour.method,
            "rounding": behaviour.rounding if behaviour.method else None,
            "overflow": behaviour.overflow,
            "scale": behaviour.scale or "given",
            "faults": [fault.text for fault in behaviour.faults],
            "profiles": self.samples.distinct_profiles(behaviour),
        }
        if behaviour.nan_to_qmax is not None:
            summary["nan"] = "qmax" if behaviour.nan_to_qmax else "qmin"
        return summary

    def leftovers(self) -> list[dict[str, Any]]:
        """The smallest of the samples that `nearest` gets wrong."""
        some = self.unexplained[: 1 << 16]
        smallest = some[self.samples.take(some).sizes().argsort(kind="stable")[:_SHOWN]]
        rows = []
        for at in smallest:
            one = self.samples.take(at.reshape(1))
            codes = {"observed": one["y"][0], "nearest": one.codes(self.nearest)[0]}
            rows.append({"index": list(position(self.samples, at)), **one.inputs(), **codes})
        return rows

    def report(self) -> dict[str, Any]:
        nearest = None
        if not self.matches:
            left = {"unexplained": self.unexplained.size, "examples": self.leftovers()}
            nearest = self.summary(self.nearest) | left
        return {
            "samples": len(self.samples),
            "format": str(self.samples.format),
            "matches": list(map(self.summary, self.matches)),
            "profiles": self.profiles,
            "guess": self.guess,
            "words": str(self) if self.matches else f"nothing fits; the nearest {self}",
            "expected": self.summary(self.expected),
            "mismatches": self.mismatches.size,
            "example": self.example and self.example._asdict(),
            "separators": [separator._asdict() for separator in self.separators],
            "nearest": nearest,
        }

    def _wrong(self, behaviour: Behaviour) -> Array:
        if behaviour in self.matches:
            return np.empty(0, np.int64)
        return unexplained(self.samples, behaviour)


def diagnose(case: Case) -> Diagnosis:
    """Find which arithmetic gave the `y` of a case, and how it differs from the case's own."""
    instance("case", case, Case, "Case.load")
    named = case.fields.keys() & {"profile", "method", "rounding", "overflow"}
    overflow = Overflow(case.setting("overflow", "saturate"))
    return diagnose_recording(samples_of(case), case.profile, overflow, bool(named))


def diagnose_recording(
    samples: ObservedSamples, profile: Profile, overflow: Overflow, named: bool
) -> Diagnosis:
    """If `profile` is only a default, a fault is shown against the same behaviour without it."""
    finding = search(samples)
    useful = named or (finding.matches and not finding.nearest.faults)
    return _compared(samples, finding, profile if useful else None, overflow)


def diagnose_samples(
    samples: ObservedSamples,
    profile: Profile | str | None = None,
    overflow: Overflow | str = "saturate",
) -> Diagnosis:
    """With no `profile`, nothing is expected but that there is no fault."""
    expected = None if profile is None else get_profile(profile)
    return _compared(samples, search(samples), expected, Overflow(overflow))


def diagnose_matmuls(
    matmuls: Iterable[ObservedMatmul], cells: tuple[int, int] | None = None
) -> Diagnosis:
    """Find what a MAC unit does wrong, from matmuls in the order in which it ran them.

    `cells` is the rows and columns of its array, if they are known.
    """
    return diagnose_samples(samples_of_matmuls(matmuls, cells))


def _compared(
    samples: ObservedSamples, finding: SearchResult, profile: Profile | None, overflow: Overflow
) -> Diagnosis:
    matches, nearest, guess = finding
    if profile is None:
        return Diagnosis(
            samples, matches, nearest, nearest.faultless, "faultless arithmetic", guess
        )
    expected = samples.of(profile, overflow)

    def unlikeliness(match: Behaviour) -> tuple[int, ...]:
        """What was expected comes first, and then the simplest, and then the most like it."""
        departures = sum(a != b for a, b in zip(match, expected, strict=True))
        return match.faultless != expected, *intricacy(samples, match), departures

    matches.sort(key=unlikeliness)
    if not matches and len(unexplained(samples, expected)) <= len(unexplained(samples, nearest)):
        nearest, guess = expected, False
    name = profile.name if profile.name in samples.profiles(expected) else "the model"
    return Diagnosis(samples, matches, (*matches, nearest)[0], expected, name, guess)
