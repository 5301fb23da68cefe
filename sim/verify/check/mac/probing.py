"""From a unit's ports to all that is needed to run matmuls on it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from math import gcd

from .....model import InputError
from .....tb.device.mac.unit import Clearing, ControlScheme, Draining, Holding, MacUnit, Marking
from .....tb.device.pins import Declaration, declarations
from .....tb.device.script import OutputReading
from ....engines.device import Device
from ....tools.errors import SimulationError
from ..roles import DRIVER_ROUTE
from .control import ControlSearch
from .lab import Lab, Score
from .pairing import Pairing, Trying, bits_set
from .request import MacRequest

_USUAL_PITCH = 8
_LONGEST_SKEW = 32
_SLOW = 12  # times --max-latency, which a unit that says when it is done may take
_REST = 4
_EFFORT = 100_000  # clocks, after which no new way is tried


@dataclass
class Probing:
    device: Device
    request: MacRequest
    _seen: str = ""
    """The furthest that it got, in words."""
    _responded: bool = False
    _ever_known: bool = False
    """Whether an output that responded was ever free of X."""
    _found: list[tuple[Score, MacUnit, Lab]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.wiring = self.device.wiring
        self.declared: dict[str, Declaration] = self.device.call(declarations)
        lanes = max(self._likely_lanes(role) for role in "xw")
        self.span = min(lanes, _LONGEST_SKEW)

    def run(self) -> tuple[MacUnit, Lab]:
        """The unit, with every value taken as unsigned, and the lab that found how to work it."""
        limit = self.request.max_latency if self.wiring.clock else 1
        self._search(limit, self._measured_pitches)
        if not self._responded and "out_valid" in self.wiring and self.wiring.clock:
            self._search(limit * _SLOW, self._measured_pitches)
        if not self._found:
            self._search(limit, self._usual_pitches)
        if not self._found:
            raise self._failure()
        _, unit, lab = max(self._found, key=lambda found: found[0].rank)
        return unit, lab

    def _search(self, limit: int, pitches: Callable[[Trying], list[tuple[int, int]]]) -> None:
        """Stop at a unit that works, or at one that half works and that nothing could better."""
        tried, give_up = set[object](), self.device.cycles + _EFFORT
        for control, beats in self._ways(limit):
            if self.device.cycles > give_up:
                return
            kind = (beats, control.holding, control.draining, control.load_clocks)
            if kind in tried or not (trying := self._alive(control, beats, limit)):
                continue
            for pairing, listen in self._pairings(trying, pitches(trying)):
                if pairing.share < (1 if beats == 1 and not tried and self._may_skew else 0.5):
                    continue
                if self._has_idle_lanes(pairing.unit):
                    continue
                score = self._work_out(pairing, listen)
                if score.forgiving == 1:
                    return
                if score.forgiving >= 0.5:
                    tried.add(kind)
            if beats > 1 and kind in tried:
                return

    def _has_idle_lanes(self, unit: MacUnit) -> bool:
        """Lanes with no result, or whose weights go nowhere, are a fault and not a layout."""
        weighted = {slot % unit.w.count for slot in unit.w.slots.flat}
        unweighted = len(weighted) < unit.w.count and not self.wiring.weights_share_port
        return unweighted or unit.out.count > unit.out.slots.size

    @property
    def _may_skew(self) -> bool:
        return bool(self.wiring.clock) and not self.request.hold

    def _ways(self, limit: int) -> Iterator[tuple[ControlScheme, int]]:
        """Ways to work the unit that may show its products, each with the beats of a frame."""
        wiring, request = self.wiring, self.request
        marked = "valid" in wiring or "enable" in wiring
        counts_from_reset = "out_valid" in wiring and "valid" not in wiring
        usual = ControlScheme(
            rest=0 if counts_from_reset or not wiring.clock else _REST,
            settle=3 * self.span + 8,
            patience=4 * limit + 16 * self.span,
            reset_clocks=request.reset_clocks,
        )
        markings = [Marking.RUNNING, Marking.BEATS] if marked else [Marking.FRAME]
        if "valid" in wiring:
            markings.reverse()
        clearings = [Clearing.IDLE_CLOCK, Clearing.FIRST_BEAT, Clearing.ZERO_BEAT]
        clearings = clearings if "clear" in wiring else clearings[1:2]
        if "out_ready" in wiring and "out_valid" not in wiring:
            drainings = [Draining.UNTIL_OUT]
        else:
            drainings = list(Draining) if "last" in wiring else [Draining.LAST_BEAT]
        if "load" in wiring:
            beats = 2 * self.span + 2
            usual = replace(usual, load_beats=beats, load_clocks=beats)
        loadings = [False, True] if marked and "load" in wiring else [False]

        def each(**choices: list[object]) -> Iterator[ControlScheme]:
            choices |= {"valid_in_load": [*loadings], "clearing": [*clearings]}
            for values in product(*choices.values()):
                yield replace(usual, **dict(zip(choices, values, strict=True)))  # type: ignore[arg-type]

        wide = 2 * self.span + 4
        for draining in drainings:
            if not request.hold or "last" in wiring:
                yield from ((c, 1) for c in each(draining=[draining], marking=[*markings]))
            if (request.hold or "out_valid" in wiring) and "last" not in wiring:
                yield from ((c, 1) for c in each(holding=[*Holding][1:]))
            if wiring.clock:
                starts = [Marking.START] * (marked and "out_valid" in wiring)
                yield from ((c, wide) for c in each(draining=[draining], marking=markings + starts))  # type: ignore[arg-type]
                if self.span > 1:  # cells with two registers need twice the skew
                    yield from (
                        (c, 3 * wide) for c in each(draining=[draining], marking=[*markings])
                    )

    def _alive(self, control: ControlScheme, beats: int, limit: int) -> Trying | None:
        """If operands of all ones show on the output, listen for just as long as they take."""
        trying = Trying(self.device, control, beats, limit + 4 * self.span, self.declared)
        if not self.wiring.clock:
            trying.listen = 1
        trying.steady([(0, 0)], flush=trying.listen)  # so that what is X until first used is known
        ones, zeros = trying.steady([(-1, -1), (0, 0)])
        if not bits_set(ones) or [r.bits for r in ones] == [r.bits for r in zeros]:
            self._seen = self._seen or self._silence(ones)
            return None
        self._responded, trying.stuck = True, bits_set(zeros[-1:])
        self._ever_known |= not ones[-1].bits.strip("01")
        if bits_set(zeros):
            self._seen = (
                f"{self.wiring.name('out')} is not 0 for operands of 0: the sum is not cleared "
                "between jobs, or something is added to it."
            )
        if self.wiring.clock:
            shown = {reading.step: reading.bits for reading in ones}
            changes = [
                s for s in range(1, beats + trying.listen) if shown.get(s) != shown.get(s - 1)
            ]
            last = max(changes, default=0) - (0 if trying.may_count_beats else beats)
            if control.draining is Draining.LAST_BEAT:
                trying.listen = min(trying.listen, max(last, 0) * 5 // 4 + 2 * self.span + 4)
        return trying

    def _silence(self, readings: list[OutputReading]) -> str:
        out = self.wiring.name("out")
        if not readings:
            return f"{self.wiring.name('out_valid')} never rises."
        if any(reading.bits.strip("01") for reading in readings[-1:]):
            return f"there is X on the output: {out} has X or Z bits whatever the operands are."
        return f"{out} never follows the operands."

    def _measured_pitches(self, trying: Trying) -> list[tuple[int, int]]:
        request = self.request
        x, w = request.x_bits or trying.pitch("x"), request.w_bits or trying.pitch("w")
        # Lanes that come out side by side, and no wider than they went in, look like one.
        tries = [(min(x, w), min(x, w)), (x, w)]
        if "load" in self.wiring and self.device.width("w") == self.device.width("out"):
            tries.append((x, trying.out_lanes(x, w, request.bits).pitch))  # partial sums go in too
        return tries

    def _usual_pitches(self, trying: Trying) -> list[tuple[int, int]]:
        """For a unit whose fault spoils the measuring, or whose lanes have bits to spare."""
        x, w = (self.declared[role].widths for role in "xw")
        return [(gcd(*x), gcd(*w)) if min(len(x), len(w)) > 1 else (_USUAL_PITCH, _USUAL_PITCH)]

    def _pairings(
        self, trying: Trying, tries: list[tuple[int, int]]
    ) -> Iterator[tuple[Pairing, int]]:
        request = self.request
        for x, w in dict.fromkeys((request.x_bits or x, request.w_bits or w) for x, w in tries):
            if self.device.width("x") % x or self.device.width("w") % w:
                continue
            for loading in self._loadings(trying, x, w):
                pairings = loading.pairings(x, w, request.bits)
                yield from ((pairing, trying.listen) for pairing in pairings)
                share = max((pairing.share for pairing in pairings), default=0)
                if share < 0.5 and "is not 0" not in self._seen and "sums" not in self._seen:
                    self._seen = (
                        f"{self.wiring.name('out')} follows the operands, but with lanes of {x} "
                        f"and {w} bits it shows {share:.0%} of the products of a matmul."
                    )

    def _loadings(self, trying: Trying, x_pitch: int, w_pitch: int) -> Iterator[Trying]:
        """Just enough beats for the weights, and then more, in case they are skewed or late."""
        if "load" not in self.wiring:
            yield trying
            return
        x, w = trying.lanes("x", x_pitch), trying.lanes("w", w_pitch)
        needed = -(
            -x.count * trying.out_lanes(x_pitch, w_pitch, self.request.bits).count // w.count
        )
        more = 2 * needed + min(w.count, _LONGEST_SKEW)
        for beats, clocks in dict.fromkeys([(needed, needed), (more, more), (more, 1)]):
            yield replace(
                trying, control=replace(trying.control, load_beats=beats, load_clocks=clocks)
            )

    def _work_out(self, pairing: Pairing, listen: int) -> Score:
        unit, asked = pairing.unit, self.request.w_delay
        delay = pairing.w_delay if asked is None else asked
        unit = replace(unit, x=unit.x.delayed(max(-delay, 0)), w=unit.w.delayed(max(delay, 0)))
        lab = Lab(self.device, self.request, listen)
        score, unit = ControlSearch(lab).best(unit)
        if score.forgiving >= 0.5 and delay and asked is None:
            late, early = ("w", "x") if delay > 0 else ("x", "w")
            raise SimulationError(
                f"{self.device.top} multiplies each {early} by the {late} that comes {abs(delay)} "
                "clock(s) after it, so one operand has a register that the other lacks. If that "
                f"is meant, add --w-delay={delay}."
            )
        if score.forgiving >= 0.5:
            self._found.append((score, unit, lab))
        else:
            self._seen = (
                f"its products are those of {unit.x.rows}x{unit.x.columns} by "
                f"{unit.w.rows}x{unit.w.columns} blocks, but however it is worked, only "
                f"{score.forgiving:.0%} of their sums come out in a regular order."
            )
        return score

    def _likely_lanes(self, role: str) -> int:
        given = self.request.x_bits if role == "x" else self.request.w_bits
        first, *others = self.declared[role].widths
        if others and not given:
            return 1 + len(others)
        pitch = given or (_USUAL_PITCH if first % _USUAL_PITCH == 0 else min(first, 4))
        return self.device.width(role) // pitch

    def _failure(self) -> Exception:
        """Inputs that nothing drives are the likeliest cause, and make it a fault of the wiring."""
        device = self.device
        if self._responded and not self._ever_known:
            self._seen = (
                f"there is X on the output: some bits of {self.wiring.name('out')} stay X or Z."
            )
        seen = f"cannot run a matmul on {device.top}: {self._seen}\n{device.advice}"
        if device.loose_inputs:
            return InputError(seen)
        return SimulationError(
            f"{seen} An active-low control port is written ~NAME. Try --x-bits, --w-bits and "
            "--bits for the lanes, --max-latency for a slow unit, and --hold for one that needs "
            f"its operands held. {DRIVER_ROUTE}"
        )
