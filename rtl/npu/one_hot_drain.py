"""The array's drain, for cells that lie all over the chip."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, ShapeLike, Value

from ..array.drain import Drain


class OneHotDrain(Drain):
    """A `Drain` whose requests have a bit for each beat.

    The rest of the NPU pushes the cells apart, and one clock is too short to decode a beat's
    number, take it to the furthest cell, and bring that cell's sum back.
    """

    def _beat_shape(self) -> ShapeLike:
        return self.beats

    def _choose(self, m: Module, wanted: Value, chosen: Any) -> None:
        lanes = self.build.lanes
        for target, cells in ((chosen.sums, self.sums), (chosen.overflowed, self.sum_overflowed)):
            offers = [
                Mux(wanted[beat], Cat(cells[beat * lanes :][:lanes]), 0)
                for beat in range(self.beats)
            ]
            m.d.sync += target.eq(_or_tree(offers))


def _or_tree(values: list[Value]) -> Value:
    half = len(values) // 2
    return _or_tree(values[:half]) | _or_tree(values[half:]) if half else values[0]
