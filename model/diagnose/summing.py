"""Samples of matmuls, whose sums can be at fault too."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from ..arrays import Array
from ..formats import Format, Overflow, Rounding
from ..profiles import PROFILES, Profile
from .behaviour import Behaviour, Fault, Work, narrowed
from .cells import Place, Tiling, place_of, tilings
from .matmuls import ObservedMatmul, Terms, gather
from .output_faults import narrow
from .requantizing import RequantizeSamples
from .scaling_faults import read_as_unsigned
from .sum_faults import SumFault, sum_faults

_MOST_TERMS_KEPT = 1 << 22
_FEW_TERMS = 32  # a sum this short has each of its terms tried as the one at fault
_MOST_SUSPECTS = 8


@dataclass(frozen=True, eq=False)
class MatmulSamples(RequantizeSamples):
    """The columns `matmul`, `row` and `column` say which sum of `matmuls` each sample is."""

    matmuls: tuple[ObservedMatmul, ...] = ()
    """In the order in which they ran. Probes, whose sums come from no operands, have none."""
    cells: tuple[int, int] | None = None
    """The rows and columns of the array, if they are known."""
    overflows_int32: bool = False

    @property
    def effort(self) -> int:
        return sum(m.y.size * len(m.w) for m in self.matmuls) // sum(m.y.size for m in self.matmuls)

    def accumulator_faults(self) -> Iterator[Fault]:
        anywhere = list(sum_faults(self.matmuls, self._suspect_terms()))
        yield from map(_fault, anywhere)
        yield from self._finished_sum_faults()
        wrong = self._wrong
        if not wrong.any():
            return
        rows, columns = self.flat("row"), self.flat("column")
        in_first = wrong & (self.flat("matmul") == 0)
        for tiling in tilings(self._shape, self.cells):
            if not ((rows[in_first] < tiling.rows) & (columns[in_first] < tiling.columns)).any():
                yield self._not_cleared(tiling)
        if place := place_of(rows[wrong], columns[wrong], self._shape, self.cells):
            yield from self._faults_in(place, anywhere)

    def sums(self, of_terms: Callable[[Array, Terms], Array]) -> Array:
        """Each sample's sum. `of_terms` gets a batch of them, and their places in the samples."""

        def batches() -> Iterator[tuple[Array, Terms]]:
            return gather(self.matmuls, *map(self.flat, ("matmul", "row", "column")))

        few = len(self) * self.once("effort", lambda: self.effort) <= _MOST_TERMS_KEPT
        sums = np.empty(len(self), np.int64)
        for places, terms in self.once("terms", lambda: list(batches())) if few else batches():
            sums[places] = of_terms(places, terms)
        return sums.reshape(self["y"].shape)

    def profiles(self, behaviour: Behaviour) -> list[str]:
        """If a sum overflows 32 bits, only those whose accumulator then does as the matmul's."""
        names = super().profiles(behaviour)
        if not self.overflows_int32:
            return names
        return [n for n in names if PROFILES[n].int32_overflow is self.matmuls[0].acc_overflow]

    def flat(self, column: str) -> Array:
        return np.broadcast_to(self[column], self["y"].shape).ravel()

    def probes(self) -> Iterator[Self]:
        return (replace(probe, matmuls=()) for probe in super().probes())

    @cached_property
    def _shape(self) -> tuple[int, int]:
        return max(len(m.x) for m in self.matmuls), max(m.w.shape[1] for m in self.matmuls)

    @cached_property
    def _wrong(self) -> Array:
        """The samples that no choice of rounding or overflow accounts for."""
        one = self.behaviours()[0]
        errors = [self.codes(one._replace(overflow=mode)) - self["y"] for mode in Overflow]
        return np.asarray(np.abs(errors).min(axis=0).ravel() > 1)

    def _suspect_terms(self) -> list[int]:
        return list(range(_FEW_TERMS))

    def _finished_sum_faults(self) -> Iterator[Fault]:
        yield from narrow(
            "the finished sum", "accumulator", range(8, 32), None, [Overflow.SATURATE]
        )
        yield from (read_as_unsigned("the accumulator", "acc", bits) for bits in range(8, 33))

    def _held(self, tiling: Tiling) -> list[Array]:
        """What the accumulator of each output starts from, if nothing clears it."""
        return tiling.before([self["acc"]], add_up=True)

    def _not_cleared(self, tiling: Tiling) -> Fault:
        text = "the sum is not cleared"
        if not self.cells and tiling[:2] != self._shape:
            text += f" between tiles of {tiling.rows} x {tiling.columns}"
        text += ", with the tiles taken column by column" * tiling.down
        held = cache(lambda: np.concatenate([each.ravel() for each in self._held(tiling)]))

        def sums(samples: MatmulSamples) -> Array:
            start = held()[samples.flat("index")]
            stale = samples.sums(lambda places, terms: terms.total(start=start[places]))
            # A reset or a pause may clear it, so some sums can still be right.
            right = isinstance(samples, SumSamples) and samples["y"] == samples["acc"]
            return np.where(right, samples["acc"], stale)

        return _summed(text, sums, int(not self.cells))

    def _faults_in(self, place: Place, anywhere: list[SumFault]) -> Iterator[Fault]:
        text = f"only {place.words(self._shape)} is wrong"

        def there(samples: MatmulSamples) -> Array:
            return place.holds(samples["row"], samples["column"])

        def only_there(fault: SumFault) -> Fault:
            everywhere = _fault(fault)

            def apply(w: Work) -> Array:
                assert isinstance(w.samples, MatmulSamples)
                return np.where(there(w.samples), everywhere.apply(w), w.faultless("accumulator"))

            named = f"{text}: {fault.text}"
            return Fault(named, "accumulator", apply, constants=fault.constants + 1, vagueness=1)

        def as_observed(w: Work) -> Array:
            assert isinstance(w.samples, MatmulSamples)
            observed = bool(w.samples.matmuls) & there(w.samples)
            return np.where(observed, w.samples["y"], w.faultless("code"))

        yield from map(only_there, anywhere)
        # A few wrong outputs fall in one place by chance, unless that place has few others.
        wrong, outputs = self._wrong.sum(), np.broadcast_to(there(self), self["y"].shape).sum()
        if self.cells or 4 * wrong >= outputs:
            yield Fault(text, "code", as_observed, constants=2, vagueness=2)


class SumSamples(MatmulSamples):
    """Matmuls whose `y` is their accumulators."""

    def of(self, profile: Profile, overflow: Overflow = Overflow.SATURATE) -> Behaviour:
        return self.behaviours()[0]

    def behaviours(self) -> list[Behaviour]:
        return [Behaviour(None, Rounding.FLOOR, self.matmuls[0].acc_overflow)]

    def faults(self) -> Iterator[Fault]:
        return self.accumulator_faults()

    def sum(self, work: Work) -> Array:
        return work["accumulator"]

    def code(self, work: Work) -> Array:
        return work["accumulator"]

    def probes(self) -> Iterator[Self]:
        powers = 1 << np.arange(self.format.bits - 1)
        acc = np.concatenate([powers, -powers - 1])
        columns = dict.fromkeys(self.columns, 0 * acc) | {"acc": acc, "y": acc}
        yield replace(self, columns=columns, matmuls=())

    def inputs(self) -> dict[str, Any]:
        place = ("matmul", "row", "column") if len(self.matmuls) > 1 else ()
        return {name: self[name][0] for name in (*place, "acc")}

    def worked(self, work: Work) -> dict[str, str]:
        return {}

    @cached_property
    def _wrong(self) -> Array:
        return np.asarray(self["y"] != self["acc"]).ravel()

    def _suspect_terms(self) -> list[int]:
        """Those whose product is the error in the first wrong sum."""
        one = self.take(np.flatnonzero(self._wrong)[:1])
        [(_, terms)] = gather(self.matmuls, one["matmul"], one["row"], one["column"])
        errors = narrowed(np.array([[1], [-1]]) * terms.products + one["acc"], terms.format)
        return list(map(int, np.flatnonzero((errors == one["y"]).any(axis=0))[:_MOST_SUSPECTS]))

    def _finished_sum_faults(self) -> Iterator[Fault]:
        def unextended(bits: int) -> Fault:
            text = f"the accumulator is read as unsigned, in {bits} bits"
            format = Format(bits, signed=False)
            return Fault(
                text, "accumulator", lambda w: narrowed(w.samples["acc"], format), constants=1
            )

        widths = range(8, max(32, self.format.bits))
        yield from narrow("the finished sum", "accumulator", widths, None, [Overflow.SATURATE])
        yield from map(unextended, widths)

    def _held(self, tiling: Tiling) -> list[Array]:
        return tiling.before([matmul.y for matmul in self.matmuls], add_up=False)


def _fault(fault: SumFault) -> Fault:
    def sums(samples: MatmulSamples) -> Array:
        return samples.sums(lambda _, terms: fault.sums(terms))

    return _summed(fault.text, sums, fault.constants, fault.of_sum)


def _summed(
    text: str,
    sums: Callable[[MatmulSamples], Array],
    constants: int,
    on_probes: Callable[[Array], Array] = lambda acc: acc,
) -> Fault:
    def apply(work: Work) -> Array:
        samples = work.samples
        assert isinstance(samples, MatmulSamples)
        if not samples.matmuls:
            return on_probes(work.faultless("accumulator"))
        return np.asarray(samples.once(text, lambda: sums(samples)))

    return Fault(text, "accumulator", apply, constants=constants)
