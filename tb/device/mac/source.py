"""When the source of a MAC unit's operands holds back, and what it drives meanwhile."""

import numpy as np

from ....model.arrays import Array
from ...streams.traffic import Traffic
from .lanes import Lanes
from .unit import MacUnit

INPUT, OUTPUT = "input", "output"
"""The names of the two sides, for `Traffic.stalled`."""


class Source:
    def __init__(self, unit: MacUnit, traffic: Traffic) -> None:
        self.unit, self.traffic = unit, traffic
        self.pauses = 0
        self._rng = np.random.default_rng(traffic.seed)

    def pause(self) -> int:
        """For how many clocks it now holds back."""
        traffic = self.traffic
        if INPUT not in (traffic.stalled or (INPUT,)) or not self.chance(traffic.stall):
            return 0
        self.pauses += 1
        return int(self._rng.integers(traffic.burst)) + 1

    def chance(self, probability: float) -> bool:
        return self._rng.random() < probability

    def junk(self) -> dict[str, int]:
        """Any bits for each operand. A stationary unit's `w` may carry sums, so it stays 0."""
        buses = {"x": self.unit.x} | ({} if self.unit.is_stationary else {"w": self.unit.w})
        sizes = {role: lanes.count * lanes.pitch // 8 + 1 for role, lanes in buses.items()}
        return {role: int.from_bytes(self._rng.bytes(size)) for role, size in sizes.items()}

    def operands(self, lanes: Lanes) -> Array:
        """A random block."""
        return self._rng.integers(lanes.format.qmin, lanes.format.qmax, lanes.shape, endpoint=True)
