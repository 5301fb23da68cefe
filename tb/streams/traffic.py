"""How the streams behave around the data: stalls and resets."""

from dataclasses import dataclass

import numpy as np

from ...model import InputError
from ...model.arguments import instance, items, real_number, whole_number
from ...model.arrays import set_fields

_PERIOD = 4099  # prime, so that it does not fall in step with the tiles
_MAX_STALL = 0.95


@dataclass(frozen=True)
class Traffic:
    """The same traffic gives the same clock-by-clock run on every simulator."""

    stall: float = 0.0
    """The chance that a source holds back its next beat, or the sink its ready, on a clock."""
    seed: int = 0
    stalled: tuple[str, ...] | None = None
    """The streams that stall, such as `m_axis_y`. None means all."""
    burst: int = 1
    """Stalls last up to this many clocks. Long ones fill the output queue."""
    reset_after: int | None = None
    """Reset after this many clocks, wherever the jobs have got to, and start them again."""

    def __post_init__(self) -> None:
        if not 0 <= real_number("stall", self.stall) <= _MAX_STALL:
            raise InputError(f"stall must be from 0 to {_MAX_STALL}, not {self.stall}")
        whole_number("seed", self.seed, range(1 << 128))
        whole_number("burst", self.burst, range(1, 1 << 32))
        if self.reset_after is not None:
            whole_number("reset_after", self.reset_after, range(1 << 63))
        if self.stalled is not None:
            names = (self.stalled,) if isinstance(self.stalled, str) else self.stalled
            names = tuple(instance("a stream's name", n, str) for n in items("stalled", names))
            set_fields(self, stalled=names)

    def describe(self) -> str:
        streams = "every stream" if self.stalled is None else " and ".join(self.stalled)
        stalls = f"{streams} stalled {self.stall:.0%} of the time" if self.stall else "no stalls"
        reset = "" if self.reset_after is None else f", and a reset after {self.reset_after} clocks"
        return stalls + reset

    def pattern(self, streams: list[str]) -> bytes:
        """A byte for each clock, to repeat, whose bit `i` stalls `streams[i]`."""
        if not self.stall:
            return bytes(1)
        rng = np.random.default_rng(self.seed)
        pattern = np.zeros(_PERIOD, np.uint8)
        for bit, name in enumerate(streams):
            stalls = rng.random(_PERIOD) < self.stall
            ends = rng.integers(1, self.burst + 1, _PERIOD).cumsum()
            if self.stalled is None or name in self.stalled:
                pattern |= stalls[ends.searchsorted(np.arange(_PERIOD))].astype(np.uint8) << bit
        pattern[-1] = 0  # so that no stream stalls for ever
        return pattern.tobytes()
