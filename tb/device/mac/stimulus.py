"""Random and worst-case jobs for one MAC unit, and the coverage that they are to reach."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.random import Generator

from ....model.arrays import Array
from ...stimulus.random_jobs import pick, random_codes
from ...streams.traffic import Traffic
from ..inputs import Span
from ..script import Trace
from ..wiring import Wiring
from .scripting import ScriptedRun
from .source import INPUT, OUTPUT
from .unit import Holding, MacJob, MacUnit, Marking

ROUND = 48
"""Cases after which every kind has had its turn. The deep ones come last."""
_DEEP = 3
_RANDOM_PRODUCTS = 1 << 17  # in the deep job of random operands, which is the slowest to simulate
_LONG_RUN = 600  # beats, for a unit whose K is fixed


@dataclass(frozen=True)
class Stimulus:
    unit: MacUnit
    depth: int
    """The largest K."""
    x: Span
    w: Span
    stalls: bool = True

    def case(self, rng: Generator, turn: int, wiring: Wiring) -> tuple[list[MacJob], Traffic]:
        """Plain cases come first, so that a fault is met in the plainest that shows it."""
        turn %= ROUND
        if turn >= ROUND - _DEEP:
            return self._deep(rng, ROUND - 1 - turn), Traffic()
        if turn == 0:
            return [self.random(rng)], Traffic()
        if turn == 1:
            corners = product(self.x, self.w)
            return [
                self._steady(x, w, k) for x, w in corners for k in (1, self._some(8))
            ], Traffic()
        if turn == 2:
            return self.overflowing(rng, 256) or [self.random(rng)], Traffic()
        many = self.unit.fixed_depth and not self.unit.is_stationary
        count = rng.integers(2, 6) * (4 if many and self.unit.control.overlaps else 1)
        return [self.random(rng) for _ in range(count)], self._traffic(rng, turn, wiring)

    def random(self, rng: Generator, depth: int = 0, rows: int = 0) -> MacJob:
        unit, k = self.unit, self.unit.x.columns
        beats = pick(rng, [1, 1, 2, 3, unit.out.beats, *rng.integers(1, 20, 3).tolist()])
        depth = min(depth or unit.fixed_depth or beats * k, self.depth)
        m = rows or beats if unit.is_stationary else unit.x.rows
        x = self.x.clip(random_codes(rng, (m, depth), unit.x.format).astype(int))
        w = self.w.clip(random_codes(rng, (depth, unit.w.columns), unit.w.format).astype(int))
        return MacJob(x, w)

    def heavy(self, rng: Generator, depth: int, greatest: bool) -> MacJob:
        """Random operands near those whose product is the greatest, or the least."""
        job, (x, w) = self.random(rng, depth), self._corners[-greatest]

        def near(end: int, like: Array) -> Array:
            return np.asarray(np.rint(end * rng.uniform(0.75, 1, like.shape)), int)

        return MacJob(self.x.clip(near(x, job.x)), self.w.clip(near(w, job.w)))

    def overflowing(self, rng: Generator, deepest: int | None = None) -> list[MacJob]:
        """Sums that go just past each end of the accumulator and, if they can, come back."""
        acc, corners, jobs = self.unit.out.format, self._corners, []
        for end, (x, w) in ((acc.qmax, corners[-1]), (acc.qmin, corners[0])):
            if end * x * w <= 0 or (out := end // (x * w) + 1) > min(
                self.depth, deepest or 1 << 30
            ):
                continue
            for more in (0, 3) if out < 256 else (3,):
                job = self.random(rng, out + more)
                job.x[:, :out], job.w[:out] = x, w
                jobs.append(job)
            if out < 32:
                jobs += [self.random(rng, 3 * out + 3) for _ in range(3)]
        return jobs

    def bins(self, wiring: Wiring) -> list[str]:
        names = [f"operands: x {a}, w {b}" for a, b in product(("least", "greatest"), repeat=2)]
        names += ["sum: least", "sum: greatest", "depth: 1", f"depth: {self.depth}"]
        ends = zip(("below", "above"), self._sum_range, self._accumulator, strict=True)
        names += [f"overflow: {side}" for side, total, end in ends if abs(total) > abs(end)]
        names += [f"stall: {side}" for side in self._sides(wiring)]
        names += ["pace: back to back"] * self.unit.control.overlaps
        return list(dict.fromkeys(names + ["reset: in mid-job"] * ("reset" in wiring)))

    def hits(
        self, jobs: Sequence[MacJob], played: Sequence[tuple[ScriptedRun, Trace]]
    ) -> Counter[str]:
        hits = Counter(name for job in jobs for name in self._job_hits(job))
        for run, trace in played:
            stop_at = run.script.stop_at
            hits["reset: in mid-job"] += trace.clocks == stop_at and stop_at > run.start
            hits[f"stall: {INPUT}"] += run.stalls
            hits[f"stall: {OUTPUT}"] += trace.output_waits
            hits["pace: back to back"] += len(jobs) > 1 and not run.stalls and stop_at is None
        return hits

    def _job_hits(self, job: MacJob) -> Iterator[str]:
        ends = ("least", "greatest")
        for (a, x), (b, w) in product(
            zip(ends, self.x, strict=True), zip(ends, self.w, strict=True)
        ):
            if ((job.x == x).any(axis=0) & (job.w == w).any(axis=1)).any():
                yield f"operands: x {a}, w {b}"
        sums: Array = job.x @ job.w
        yield from (f"sum: {e}" for e, s in zip(ends, self._sum_range, strict=True) if s in sums)
        yield f"depth: {job.depth}"
        low, high = self._accumulator
        yield from ["overflow: below"] * int(sums.min() < low)
        yield from ["overflow: above"] * int(sums.max() > high)

    @property
    def _corners(self) -> list[tuple[int, int]]:
        """The pairs of extreme operands, from the least product to the greatest."""
        return sorted(product(self.x, self.w), key=lambda pair: pair[0] * pair[1])

    @property
    def _accumulator(self) -> Span:
        return Span(self.unit.out.format.qmin, self.unit.out.format.qmax)

    @property
    def _sum_range(self) -> Span:
        products = [x * w for x, w in product(self.x, self.w)]
        return Span(self.depth * min(products), self.depth * max(products))

    def _sides(self, wiring: Wiring) -> list[str]:
        """Those that can be stalled."""
        marked = "valid" in wiring or "enable" in wiring
        pauses = marked and self.unit.control.marking is not Marking.START
        sink = "out_valid" in wiring and "out_ready" in wiring
        return [INPUT] * (pauses and self.stalls) + [OUTPUT] * (sink and self.stalls)

    def _traffic(self, rng: Generator, turn: int, wiring: Wiring) -> Traffic:
        sides = self._sides(wiring)
        options = [(), *((side,) for side in sides), *[tuple(sides)] * (len(sides) > 1)]
        stalled = options[turn % len(options)] if turn > 4 else ()
        reset_after = None
        if turn > 12 and "reset" in wiring and turn // len(options) % 2:
            unit = self.unit
            clocks = unit.control.load_beats + unit.control.settle * unit.is_stationary
            clocks += unit.skew_beats + unit.out.beats + sum(unit.out.shape) + 8
            reset_after = int(pick(rng, [rng.integers(1, 5), *rng.integers(1, clocks, 2)]))
        if not stalled:
            return Traffic(reset_after=reset_after)
        stall, burst = pick(rng, [(0.3, 1), (0.6, 1), (0.3, 4)])
        if stalled == (OUTPUT,):  # long enough to fill a queue
            stall, burst = pick(rng, [(0.5, 1), (0.7, 8), (0.7, 40)])
        return Traffic(stall, int(rng.integers(1 << 31)), stalled, burst, reset_after)

    def _some(self, beats: int) -> int:
        return min(beats * self.unit.x.columns, self.depth)

    def _steady(self, x: int, w: int, depth: int) -> MacJob:
        unit = self.unit
        return MacJob(np.full((unit.x.rows, depth), x), np.full((depth, unit.w.columns), w))

    def _deep(self, rng: Generator, kind: int) -> list[MacJob]:
        """The greatest sum, the least, or a long run of random operands."""
        unit = self.unit
        if kind:
            return [self._steady(*self._corners[1 - kind], self.depth)]
        if not unit.fixed_depth:
            return [self.random(rng, max(_RANDOM_PRODUCTS // unit.out.slots.size, 256))]
        if unit.is_stationary:
            return [self.random(rng, rows=_LONG_RUN // 4) for _ in range(4)]
        quick = unit.control.overlaps and unit.control.holding is Holding.NOTHING
        count = _LONG_RUN // (unit.control.fixed_beats or 1) if quick else 20
        return [self.random(rng) for _ in range(max(count, 2))]
