"""Fitting a regular pattern to what was seen, so that a bad cell is outvoted and not copied."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

Index = tuple[int, ...]


class Ramp(NamedTuple):
    """`origin` plus each index times its slope."""

    origin: int
    slopes: Index

    def at(self, index: Index) -> int:
        return self.origin + sum(i * slope for i, slope in zip(index, self.slopes, strict=True))


def commonest[T: Hashable](values: Iterable[T], otherwise: T) -> T:
    return next((value for value, _ in Counter(values).most_common(1)), otherwise)


def fit_ramp(seen: Mapping[Index, int], usual: Index) -> Ramp:
    """The ramp through most of `seen`. An axis on which nothing shows gets its `usual` slope."""
    slopes = []
    for axis, slope in enumerate(usual):
        after = ((at, (*at[:axis], at[axis] + 1, *at[axis + 1 :])) for at in seen)
        slopes.append(commonest((seen[b] - seen[a] for a, b in after if b in seen), slope))
    through_zero = Ramp(0, tuple(slopes))
    return Ramp(commonest((v - through_zero.at(at) for at, v in seen.items()), 0), tuple(slopes))


def divisors(number: int) -> list[int]:
    return [d for d in range(1, number + 1) if number % d == 0]
