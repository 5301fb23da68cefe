"""The regression's cases. Each depends only on the seed and on its own number."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from .target import Target, Trial

DEFAULT_CASES = 1200
DRIVER_CASES = 200

_TURNS_PER_BUILD = 400  # after this many turns of the targets, they may get new sizes


@dataclass(frozen=True)
class Schedule:
    """The cases take the `targets` in turn."""

    seed: int
    targets: Sequence[Target]
    roaming: bool = False
    """In a long run, let the targets take random sizes."""
    batch: int = 20
    """Cases that share one start of a simulator."""

    def target(self, number: int) -> Target:
        turn, slot = divmod(number, len(self.targets))
        if self.roaming and turn >= _TURNS_PER_BUILD:
            rng = np.random.default_rng([self.seed, turn // _TURNS_PER_BUILD, slot, 1])
            return self.targets[slot].resized(rng)
        return self.targets[slot]

    def trial(self, number: int) -> Trial:
        rng = np.random.default_rng([self.seed, number])
        return self.target(number).trial(rng, number // len(self.targets))

    def batches(self, first: int = 0, cases: int | None = None) -> Iterator[range]:
        """The numbers of `cases` cases, or of endless ones, in runs that have one target."""
        stride = len(self.targets)
        span = stride * self.batch
        for start in count(first - first % span, span):
            stop = start + span if cases is None else min(start + span, first + cases)
            start = max(start, first)
            if start >= stop:
                return
            yield from (range(n, stop, stride) for n in range(start, min(start + stride, stop)))
