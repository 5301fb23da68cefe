"""Where things go in a figure. Positions are percentages, so text keeps its size on a phone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

Frame = dict[str, object]
"""All that a figure shows at one position of its slider, by the names that its template uses."""


@dataclass(frozen=True)
class Axis:
    """From `start` at the left or top to `end` at the right or bottom."""

    start: float
    end: float
    ticks: Sequence[float] = ()

    def at(self, value: float) -> float:
        share = (float(value) - self.start) / (self.end - self.start)
        return round(100 * min(max(0.0, share), 1.0), 2)

    def __call__(self, value: float) -> str:
        return f"{self.at(value)}%"


@dataclass(frozen=True)
class Plot:
    x: Axis
    y: Axis

    def points(self, xs: Iterable[float], ys: Iterable[float]) -> str:
        """The points of an SVG polyline."""
        return " ".join(f"{self.x.at(x)},{self.y.at(y)}" for x, y in zip(xs, ys, strict=True))
