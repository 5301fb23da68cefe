"""The two kinds of counter that the NPU's loops are made of."""

from amaranth.hdl import Module, Mux, Signal, Value
from amaranth.lib import data

from .commands import SIZE_BITS
from .layouts import OFFSET, Ends, below


class Countdown:
    """What is `left` of a loop that takes `step` at a time, and whether this is its `last` turn."""

    def __init__(self, name: str, step: Value | int = 1, bits: int = SIZE_BITS) -> None:
        self.step = step
        self.left = Signal(bits, name=f"{name}_left", reset_less=True)
        self.last = Signal(name=f"{name}_last", reset_less=True)

    @property
    def taken(self) -> Value:
        """What this turn takes."""
        return Mux(self.last, self.left, self.step)

    def start(self, m: Module, total: Value) -> None:
        m.d.sync += [self.left.eq(total), self.last.eq(~below(self.step, total))]

    def follow(self, m: Module, other: Countdown) -> None:
        """Become the turn after that of `other`, which is often this loop itself."""
        m.d.sync += [
            self.left.eq(other.left - self.step),
            self.last.eq(~below(self.step << 1, other.left)),
        ]

    def copy(self, m: Module, other: Countdown) -> None:
        m.d.sync += [self.left.eq(other.left), self.last.eq(other.last)]


class Cursor:
    """An `offset` into what is laid out by channel: weights, parameters, or an output pixel.

    It moves on through a group's blocks, and goes back to the group's start for the next pixels.
    """

    def __init__(self, name: str) -> None:
        self.offset = Signal(OFFSET, name=f"{name}_offset")
        self.block = Signal(OFFSET, name=f"{name}_block")
        self.group = Signal(OFFSET, name=f"{name}_group")
        self.following = Signal(OFFSET, name=f"{name}_following")

    def move(self, m: Module, size: Value | int, ends: data.View) -> None:
        """Pass `size` bytes."""
        offset, block, group, following = self.offset, self.block, self.group, self.following
        m.d.comb += following.eq(offset + size)
        with m.Switch(ends):
            with m.Case(Ends.NOTHING):
                m.d.sync += offset.eq(following)
            with m.Case(Ends.ROW):
                m.d.sync += offset.eq(block)
            with m.Case(Ends.BLOCK):
                m.d.sync += [offset.eq(following), block.eq(following)]
            with m.Case(Ends.PIXELS):
                m.d.sync += [offset.eq(group), block.eq(group)]
            with m.Case(Ends.GROUP):
                m.d.sync += [offset.eq(following), block.eq(following), group.eq(following)]
