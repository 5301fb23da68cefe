"""One cell of the array: a multiplier, and an accumulator that saturates or wraps."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...model.formats import Format
from ..logic import register, wire

# An 8-bit code less an 8-bit zero point, and the product of two.
OPERAND = signed(9)
PRODUCT = signed(18)


def add_and_fit(m: Module, acc: Value, term: Value, saturate: Value) -> tuple[Value, Value]:
    """`acc + term` in the width of `acc`, and whether the exact sum did not fit."""
    format, exact = Format(len(acc)), wire(m, acc + term, "exact")
    negative, top = exact[-1], exact[format.bits - 1 : -1]
    overflow = top ^ negative if len(top) == 1 else Mux(negative, ~top.all(), top.any())
    overflow = wire(m, overflow, "overflow")
    limit = Mux(negative, -format.qmin, format.qmax)
    return wire(m, Mux(overflow & saturate, limit, exact[: format.bits]), "total"), overflow


class Steering(wiring.Component):
    """The select lines of a wide accumulator. Each is one LUT after the lower half's adder.

    It is a module so that synthesis can keep it whole. Merged with the bits that it steers, it
    comes out two LUTs deeper.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "low": In(PRODUCT.width + 1),  # the lower half plus the product
                "downward": In(1),  # a crossing would be a borrow
                "stuck": In(1),  # a crossing would saturate
                "free": In(1),  # a crossing would step the upper half
                "first": In(1),
                "flipped": Out(1),
                "fill": Out(1),  # the lower half becomes all ones or all zeros
                "which": Out(1),  # ones with `fill`, and the product without
                "move": Out(1),  # the upper half changes
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        m.d.comb += [
            self.flipped.eq(self.low[-2] == self.downward),
            self.fill.eq(self.flipped & (self.stuck & ~self.first)),
            self.which.eq(self.first | (self.flipped & (self.stuck & ~self.downward))),
            self.move.eq(self.first | (self.flipped & self.free)),
        ]
        return m


class MacCell(wiring.Component):
    """Adds `x * w` to its accumulator on every clock. An idle clock multiplies by zero.

    `saturate` and `first` follow their operands by `lag` clocks, as the product does. On `first`
    a new sum starts, and the finished one moves to `result`, to be read while this one builds up.
    """

    lag = 2
    latency = lag + 2

    def __init__(self, acc_bits: int) -> None:
        self.acc_bits = acc_bits
        super().__init__(
            {
                "x": In(OPERAND),
                "w": In(OPERAND),
                "saturate": In(1),
                "first": In(1),
                "result": Out(acc_bits + 1),  # the sum, under a flag: did any addition overflow?
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        # One register can sit by the multiplier, and the other by the adder.
        multiplied = register(m, self.x * self.w, "multiplied")
        product = register(m, multiplied, "product")
        add = self._add_in_halves if self.acc_bits > PRODUCT.width else self._add
        m.d.comb += self.result.eq(register(m, add(m, product), "held", enable=self.first))
        return m

    def _add(self, m: Module, product: Value) -> Value:
        """Build the accumulator, and give it under its flag."""
        acc = Signal(signed(self.acc_bits), reset_less=True)
        overflowed = Signal(reset_less=True)
        total, overflow = add_and_fit(m, Mux(self.first, 0, acc), product, self.saturate)
        m.d.sync += [acc.eq(total), overflowed.eq(overflow | (overflowed & ~self.first))]
        return Cat(acc, overflowed)

    def _add_in_halves(self, m: Module, product: Value) -> Value:
        """As `_add`, with a carry chain only as long as the product, and a still upper half.

        A product is less than a quarter of the range of the lower half. So the sum crosses into
        the upper half only from the top or bottom quarter, and exactly when its top bit flips:
        which way the upper half would step, and whether it can, are known early.
        """
        acc_low = Signal(PRODUCT.width, reset_less=True)
        downward = wire(m, ~acc_low[-1], "downward")
        at_edge = wire(m, downward ^ acc_low[-2], "at_edge")

        # The upper half, the flag, and whether that half is its largest or smallest value.
        upper = Signal(self.acc_bits - PRODUCT.width + 2, reset_less=True)
        acc_high, overflowed, extreme = wire(m, upper[:-2], "acc_high"), upper[-2], upper[-1]
        last_step = (extreme | (len(acc_high) == 1)) & (downward == acc_high[-1])
        at_end = wire(m, last_step & at_edge, "at_end")
        m.submodules.steering = steer = Steering()
        m.d.comb += [
            steer.low.eq(acc_low + product.as_unsigned()),
            steer.downward.eq(downward),
            steer.stuck.eq(at_end & self.saturate),
            steer.free.eq(at_edge & ~steer.stuck),
            steer.first.eq(self.first),
        ]

        # With two select lines, each bit's next value is one 4-input LUT. The usual one, the sum,
        # passes a single multiplexer, which is quickest to simulate.
        ones = Mux(steer.which, (1 << len(acc_low)) - 1, 0)
        forced = Mux(steer.fill, ones, Mux(steer.which, product.as_unsigned(), 0))
        m.d.sync += acc_low.eq(Mux(steer.fill | steer.which, forced, steer.low))

        sign_bit = 1 << len(acc_high) - 1
        stepped = (acc_high.as_signed() + Cat(1, downward).as_signed())[: len(acc_high)]
        near_end = acc_high[1:] == Mux(downward, sign_bit >> 1, sign_bit - 1 >> 1)
        flag = wire(m, (overflowed | (steer.flipped & at_end)) & ~self.first, "flag")
        moved = Mux(self.first, Mux(product[-1], 2 * sign_bit - 1, 0), stepped)
        m.d.sync += upper.eq(
            Mux(steer.move, Cat(moved, flag, near_end & ~self.first), Cat(acc_high, flag, extreme))
        )
        return Cat(acc_low, upper[:-1])
