"""Finding which operands a unit multiplies, whatever it then does with the products.

A single 1 goes into one lane of `x`, while each lane and beat of `w` carries its own number. What
comes out are the numbers of that lane's partners. Shape, skew and load order all follow from those.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import gcd
from typing import NamedTuple

import numpy as np

from .....model.arrays import Array
from .....tb.device.mac.lanes import Lanes
from .....tb.device.mac.scripting import Beat, Scripter
from .....tb.device.mac.unit import ControlScheme, MacUnit
from .....tb.device.pins import Declaration
from .....tb.device.script import OutputReading
from ....engines.device import Device
from .fitting import commonest, divisors, fit_ramp

_KNOWN = str.maketrans("XZxzUuWw-", "0" * 9)
_WIDEST_LANE = 64
_MOST_LANES = 1024


class Term(NamedTuple):
    """One product that was seen."""

    x_lane: int
    w_slot: int
    """Counted from the beat of the `x`, or from the start of loading."""
    out_lane: int
    clocks: int
    """From the `x` to its first showing."""


class Pairing(NamedTuple):
    unit: MacUnit
    """Its `out` has the right lanes and shape, but not yet the right slots."""
    share: float
    """Of the products that it should have, and those that were seen, how many are both."""
    w_delay: int = 0
    """The beats by which `w` comes after `x`."""


@dataclass
class Trying:
    """Experiments under one way of working the unit, with frames of `beats` beats."""

    device: Device
    control: ControlScheme
    beats: int
    listen: int
    declared: dict[str, Declaration]
    stuck: int = 0
    """The bits of the output that end up set for operands of 0."""

    def responses(
        self, x: Lanes, w: Lanes, frames: Sequence[tuple[Array, Array]], flush: int = 0
    ) -> list[list[OutputReading]]:
        """The readings for each frame of `x` and `w`, with steps counted from its first beat."""
        device, stationary = self.device, bool(self.control.load_beats)
        w = Lanes.plain(w.count, w.pitch, self.control.load_beats or 1)
        unit = MacUnit(x, w, Lanes.plain(1, device.width("out")), self.control)
        flush = flush or (4 if "reset" in device.wiring else min(self.listen, 40))
        runs = []
        for xs, ws in frames:
            beats = [Beat(row[None], ws[0 if stationary else t][None]) for t, row in enumerate(xs)]
            beats[0] = beats[0]._replace(first=True, gives=(0, 0))
            beats[-1] = beats[-1]._replace(last=True)
            scripter = Scripter(unit, device.wiring, listen=self.listen)
            scripter.power_up(flush)
            scripter.stream(beats, ws)
            runs.append(scripter.run())
        traces = device.play([run.script for run in runs])
        return [
            [r._replace(step=r.step - start) for r in trace.readings if r.step >= start]
            for run, trace in zip(runs, traces, strict=True)
            for start in [run.dues[0].origin]
        ]

    def steady(self, pairs: Sequence[tuple[int, int]], flush: int = 0) -> list[list[OutputReading]]:
        """The responses to frames in which all of `x`, and all of `w`, keep the same bits."""
        x, w = (Lanes.plain(1, self.device.width(role)) for role in "xw")
        frames = [
            (np.full((self.beats, 1), xs, object), np.full((self._w_beats, 1), ws, object))
            for xs, ws in pairs
        ]
        return self.responses(x, w, frames, flush)

    def pitch(self, role: str) -> int:
        """A bit of an operand moves the product up with it, until it is in the next lane."""
        element = gcd(*self.declared[role].widths)
        places = [0, *(d for d in divisors(element)[1:-1] if d <= _WIDEST_LANE)]
        pairs = [(1 << place, -1) if role == "x" else (-1, 1 << place) for place in places]
        first, *lowest = [ones & -ones for ones in map(bits_set, self.steady(pairs))]
        ends = (p for p, low in zip(places[1:], lowest, strict=True) if low != first << p)
        return next(ends, element)

    def lanes(self, role: str, pitch: int) -> Lanes:
        return Lanes.plain(self.device.width(role) // pitch, pitch)

    def out_lanes(self, x_pitch: int, w_pitch: int, pitch: int | None) -> Lanes:
        """Products of 1 by 1 set the lowest bit of each lane."""
        if not pitch:
            x, w = self.lanes("x", x_pitch), self.lanes("w", w_pitch)
            ones = np.ones((self._w_beats, w.count), int)
            frames = [(self._pulse(x, lane, self.beats // 2), ones) for lane in range(x.count)]
            seen = bits_set([r for readings in self.responses(x, w, frames) for r in readings])
            pitch = self._likeliest_pitch(seen)
        return self.lanes("out", pitch)

    def pairings(self, x_pitch: int, w_pitch: int, out_pitch: int | None) -> list[Pairing]:
        """The regular layouts that come closest to what is seen."""
        x, w = self.lanes("x", x_pitch), self.lanes("w", w_pitch)
        if max(x.count, w.count) > _MOST_LANES:
            return []
        ones, starts = np.ones((self._w_beats, w.count), int), self._starts(x, w)
        pulses = [self._pulse(x, lane, start) for lane, start in enumerate(starts)]
        present = self.responses(x, w, [(pulse, ones) for pulse in pulses])
        seen = bits_set([reading for readings in present for reading in readings])
        out_pitch = out_pitch or self._likeliest_pitch(seen)
        out = self.lanes("out", out_pitch)

        # Each digit of a slot's number must pass for a positive operand, and a positive result.
        base = 1 << min(w_pitch, x_pitch + 4, out_pitch, 7) - 1
        numbers, weights = np.arange(ones.size).reshape(ones.shape), [1]
        while weights[-1] * base < ones.size:
            weights.append(weights[-1] * base)
        terms = []
        for lane, (pulse, start) in enumerate(zip(pulses, starts, strict=True)):
            digits = self.responses(x, w, [(pulse, numbers // weight % base) for weight in weights])
            origin = 0 if self.control.load_beats else start * w.count
            for place, slot, step in _partners(out, present[lane], digits, weights, base):
                terms.append(Term(lane, slot - origin, place, step - start))
        spoiled = {
            bit // out_pitch for bit in range(self.stuck.bit_length()) if self.stuck >> bit & 1
        }
        if len(spoiled) == 1 < out.count:  # a bad cell, whose numbers mean nothing
            terms = [term for term in terms if term.out_lane not in spoiled]
        fit = _stationary if self.control.load_beats else _streamed
        return list(fit(MacUnit(x, w, out, self.control), terms))

    @property
    def may_count_beats(self) -> bool:
        """Whether the unit may decide for itself when a sum is finished."""
        wiring = self.device.wiring
        return "out_valid" in wiring and "last" not in wiring and "load" not in wiring

    @property
    def _w_beats(self) -> int:
        return self.control.load_beats or self.beats

    def _pulse(self, x: Lanes, lane: int, beat: int) -> Array:
        frame = np.zeros((self.beats, x.count), int)
        frame[beat, lane] = 1
        return frame

    def _starts(self, x: Lanes, w: Lanes) -> list[int]:
        """For each lane of `x`, a beat on which it meets all its partners."""
        starts = [self.beats // 2]
        if self.beats == 1 or not self.may_count_beats:
            return starts * x.count
        ones, most = np.ones((self.beats, w.count), int), 0
        for lane in range(x.count):
            counts = {}
            for beat in sorted(range(self.beats), key=lambda beat: abs(beat - starts[-1])):
                [readings] = self.responses(x, w, [(self._pulse(x, lane, beat), ones)])
                counts[beat] = bits_set(readings).bit_count()
                if lane and counts[beat] >= most:
                    break
            starts.append(max(counts, key=counts.__getitem__))
            most = max(most, *counts.values())
        return starts[1:]

    def _likeliest_pitch(self, seen: int) -> int:
        def agreement(pitch: int) -> tuple[int, int]:
            places = range(0, self.device.width("out"), pitch)
            return sum(1 if seen >> place & 1 else -1 for place in places), -pitch

        return max(divisors(gcd(*self.declared["out"].widths))[1:] or [1], key=agreement)


def bits_set(readings: Sequence[OutputReading]) -> int:
    """The bits of the output that were ever 1."""
    seen = 0
    for bits in {reading.bits for reading in readings}:
        seen |= int(bits.translate(_KNOWN), 2)
    return seen


def _partners(
    out: Lanes,
    present: list[OutputReading],
    digits: list[list[OutputReading]],
    weights: list[int],
    base: int,
) -> Iterator[tuple[int, int, int]]:
    """Each lane of the output that showed a slot's number, that number, and when it first did."""
    shown, before = set(), None
    for reading, *coded in zip(present, *digits, strict=False):
        if before == (before := [r.bits for r in (reading, *coded)]):
            continue
        for lane in range(out.count):
            if out.lane(reading.bits, lane) != 1:
                continue
            found = [out.lane(r.bits, lane) for r in coded]
            if all(digit is not None and digit < base for digit in found):
                slot = sum((d or 0) * weight for d, weight in zip(found, weights, strict=True))
                if (lane, slot) not in shown:
                    shown.add((lane, slot))
                    yield lane, slot, reading.step


def _stationary(seen: MacUnit, terms: list[Term]) -> Iterator[Pairing]:
    """Each lane of `x` is a row of the weights, and each lane of the output a column."""
    k, n = seen.x.count, seen.out.count
    cells = {(term.x_lane, term.out_lane): term for term in terms}
    slots = fit_ramp({at: term.w_slot for at, term in cells.items()}, (n, 1))
    down, across = slots.slopes
    w = Lanes(seen.w.count, seen.w.pitch, k, n, slots.origin, down, across)
    good = sum(slots.at(at) == term.w_slot for at, term in cells.items())
    if w.is_sound and w.beats <= seen.control.load_beats:
        sooner, _ = fit_ramp({at: term.clocks for at, term in cells.items()}, (0, 0)).slopes
        for skew in dict.fromkeys((0, -sooner)):
            unit = replace(seen, x=seen.x.skewed(0, skew), w=w)
            yield Pairing(unit, good / max(k * n, len(terms)))


def _streamed(seen: MacUnit, terms: list[Term]) -> Iterator[Pairing]:
    """Try every way of reading the lanes of `x` as an M by K block, and those of `w` as K by N."""
    best: tuple[float, Lanes, Lanes, dict[tuple[int, ...], Term]] = (0, seen.x, seen.w, {})
    distinct = len({(term.x_lane, term.w_slot) for term in terms})
    for k in divisors(gcd(seen.x.count, seen.w.count)):
        m, n = seen.x.count // k, seen.w.count // k
        xs = [replace(seen.x, rows=m, columns=k, down=d, across=a) for d, a in ((k, 1), (1, m))]
        ws = [replace(seen.w, rows=k, columns=n, down=d, across=a) for d, a in ((n, 1), (1, k))]
        ws += [replace(w, origin=(k - 1) * w.down, down=-w.down) for w in ws]
        for x, w in product(xs, ws):
            cells = _cells(x, w, terms)
            if (share := len(cells) / max(m * k * n, distinct)) > best[0]:
                best = (share, x, w, cells)
    share, x, w, cells = best
    if not cells:
        return
    later = fit_ramp({at: term.w_slot // w.count for at, term in cells.items()}, (0, 0, 0))
    (by_row, by_term, by_column), out = (
        later.slopes,
        replace(seen.out, rows=x.rows, columns=w.columns),
    )
    share *= sum(later.at(at) == t.w_slot // w.count for at, t in cells.items()) / len(cells)
    _, sooner, _ = fit_ramp({at: term.clocks for at, term in cells.items()}, (0, 0, 0)).slopes
    for skew in dict.fromkeys((0, -sooner)):
        xs_, ws_ = x.skewed(-by_row, skew), w.skewed(skew + by_term, by_column)
        w_delay = later.origin + xs_.origin // x.count - ws_.origin // w.count
        yield Pairing(replace(seen, x=xs_, w=ws_, out=out), share, w_delay)


def _cells(x: Lanes, w: Lanes, terms: list[Term]) -> dict[tuple[int, ...], Term]:
    """The terms that a matmul of these blocks has, by (m, k, n). One sum stays on one lane."""
    x_at, w_at = ({int(slot): at for at, slot in np.ndenumerate(b.slots)} for b in (x, w))
    sums: dict[tuple[int, int], list[tuple[int, Term]]] = {}
    for term in terms:
        (m, k), (also_k, n) = x_at[term.x_lane], w_at[term.w_slot % w.count]
        if k == also_k:
            sums.setdefault((m, n), []).append((k, term))
    cells: dict[tuple[int, ...], Term] = {}
    for (m, n), own in sums.items():
        lane = commonest((term.out_lane for _, term in own), 0)
        cells |= {(m, k, n): term for k, term in own if term.out_lane == lane}
    return cells
