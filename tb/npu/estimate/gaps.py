"""The clocks of the turns that a `Walk` leaves out."""

from typing import NamedTuple

from .bus import TimedBuffer
from .walk import Gap


class _Fetching(NamedTuple):
    """The input's fetcher, just after a loop's first gap."""

    asked: int
    skipped: int
    rests: int
    stalls: float


class GapClocks:
    """A loop's two gaps take as long for each turn as the stretch between them.

    That is wrong only while the input's lead grows or shrinks, which cannot go on for ever. So
    the bytes that the gaps fetch are counted too, at `clocks_per_byte`.
    """

    def __init__(self, input: TimedBuffer, clocks_per_byte: float) -> None:
        self.input, self.clocks_per_byte = input, clocks_per_byte
        self.total = 0.0
        self.stalls = 0.0
        """The clocks on which some part waited for a read, in the gaps and outside them."""
        # For each loop that is between its gaps:
        self._fetching: list[_Fetching] = []
        self._began: list[float] = []

    def load(self, gap: Gap) -> float:
        """Take the input over a gap. It gives a correction, for when the stepper gets there."""
        input, asked = self.input, self.input.asked
        skipped = input.skip(gap.turns * gap.strides.input)
        if gap.repeats is None:
            self._fetching.append(_Fetching(input.asked, skipped, input.rests, self.stalls))
            return 0
        before = self._fetching.pop()
        stalls = gap.repeats * (self.stalls - before.stalls)
        self.stalls += stalls
        if input.rests > before.rests:  # it reached its full lead, so each turn is like the next
            return 0
        surplus = gap.repeats * (asked - before.asked) - before.skipped - skipped
        surplus -= input.fetch_early(round(surplus))
        return -min(stalls, surplus * self.clocks_per_byte)

    def step(self, gap: Gap, correction: float, now: int) -> None:
        if gap.repeats is None:
            self._began.append(now + self.total)
        else:
            self.total += gap.repeats * (now + self.total - self._began.pop()) + correction
