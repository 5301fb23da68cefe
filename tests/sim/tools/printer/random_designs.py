"""Random Amaranth: expressions of mixed width and sign, and statements around them."""

import operator
import random
import warnings

from amaranth.hdl import Array, Cat, Const, Module, Mux, Shape, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

WIDTHS = (1, 1, 2, 3, 4, 5, 7, 8, 9, 16, 17, 32, 33, 70)
WIDEST = 150
ARITHMETIC = ("add", "sub", "mul", "and_", "or_", "xor")
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


class RandomDesign(wiring.Component):
    """Each output is a wire or a register, and `inner` more signals lie behind them."""

    def __init__(self, seed, outputs, inner=0, depth=3, nesting=0):
        self.rng, self.depth, self.nesting, self.inner = random.Random(seed), depth, nesting, inner
        members = {f"i{n}": In(self.shape()) for n in range(10)}
        super().__init__(members | {f"o{n}": Out(self.shape()) for n in range(outputs)})
        ports = [getattr(self, name) for name in self.signature.members]
        self.readable, self.outputs, self.made = ports[:10], ports[10:], []

    def shape(self):
        return Shape(self.rng.choice(WIDTHS), self.rng.random() < 0.5)

    def elaborate(self, platform):
        m, rng = Module(), self.rng
        signals = [self.signal(f"s{n}") for n in range(self.inner)] + self.outputs
        size = 3 if self.nesting else 1
        groups = [{"comb": [], "sync": []} for _ in range(0, len(signals), size)]
        for n, signal in enumerate(signals):
            groups[n // size][rng.choice(("comb", "sync"))].append(signal)
        self.readable += [signal for group in groups for signal in group["sync"]]
        with warnings.catch_warnings(category=SyntaxWarning, action="ignore"):
            for group in groups:
                self.statements(m, group, self.nesting)
                self.readable += group["comb"]
        return m

    def signal(self, name):
        rng, reset_less = self.rng, self.rng.random() < 0.3
        if rng.random() < 0.3:
            layout = data.StructLayout({field: self.shape() for field in "abc"})
            return Signal(layout, name=name, reset_less=reset_less).as_value()
        shape = self.shape()
        init = Const(rng.getrandbits(shape.width), shape).value
        attrs = {"keep": 1} if rng.random() < 0.2 else {}
        return Signal(shape, name=name, init=init, reset_less=reset_less, attrs=attrs)

    def assign(self, m, group):
        """Only a register may read the wires of its own group, or there could be a loop."""
        domain = self.rng.choice([domain for domain, signals in group.items() if signals])
        target = self.target(group[domain], 2 if self.nesting else 0)
        value = self.value(self.depth)
        if domain == "sync" and group["comb"]:
            value += self.rng.choice(group["comb"])
        m.d[domain] += target.eq(value)

    def statements(self, m, group, nesting):
        rng = self.rng
        for _ in range(rng.choice((0, 1, 2, 2, 3)) if self.nesting else 1):
            kind = rng.choice(("assign", "if", "switch")) if nesting else "assign"
            if kind == "assign":
                self.assign(m, group)
                continue
            if kind == "if":
                arms = [lambda: m.If(self.condition())]
                arms += [lambda: m.Elif(self.condition())] * rng.randrange(3)
                for arm in arms + [m.Else] * rng.randrange(2):
                    with arm():
                        self.statements(m, group, nesting - 1)
                continue
            with m.Switch(subject := self.index()):
                cases = [self.patterns(len(subject)) for _ in range(rng.randrange(7))]
                for arm in [lambda p=p: m.Case(*p) for p in cases] + [m.Default] * rng.randrange(2):
                    with arm():
                        self.statements(m, group, 0)

    def condition(self):
        """Often the same as another, so that logic is printed inside the arm that reads it."""
        if self.rng.random() < 0.1:
            total = self.rng.choice(self.readable)
            limit = 1 << max(0, len(total) - self.rng.choice((2, 2, 3)))
            return (total >= limit) | (total < -limit)
        shared = self.rng.choice(self.readable[:2])[0]
        return shared if self.rng.random() < 0.5 else self.value(1).bool()

    def patterns(self, width):
        digits = "01-" if self.rng.random() < 0.1 else "01"
        count = self.rng.choice((0, 1, 1, 1, 2))
        return ["".join(self.rng.choices(digits, k=width)) for _ in range(count)]

    def target(self, signals, depth):
        rng, kind = self.rng, self.rng.randrange(8) if depth else 0
        if kind < 4:
            return rng.choice(signals)
        if kind == 4:
            return self.slice(self.target(signals, depth - 1))
        if kind == 5:
            return Cat(self.slice(signal) for signal in signals)
        if kind == 6:
            return self.window(rng.choice(signals))
        return Array(self.slice(rng.choice(signals)) for _ in range(3))[self.index()].as_value()

    def slice(self, value):
        start = self.rng.choice((0, self.rng.randint(0, len(value))))
        return value[start : self.rng.randint(min(start + 1, len(value)), len(value))]

    def window(self, value, depth=0):
        # Past the end of anything else, Amaranth's simulator and its back end disagree.
        value = value if isinstance(value, Signal) else Cat(value)
        select = self.rng.choice((value.bit_select, value.word_select))
        return select(self.index(depth), self.rng.choice((1, 2, 3, 4, 8)))

    def index(self, depth=0):
        return Cat(self.value(depth), self.readable[0])[: self.rng.randint(1, 4)]

    def value(self, depth):
        rng = self.rng
        if self.made and rng.random() < 0.05:
            return rng.choice(self.made)
        if depth == 0 or rng.random() < 0.1:
            if rng.random() < 0.8:
                return rng.choice(self.readable)
            shape = self.shape()
            return Const(rng.choice((0, 1, -1, rng.getrandbits(shape.width))), shape)
        value = (
            self.operation(depth - 1)[:WIDEST] if rng.random() < 0.1 else self.operation(depth - 1)
        )
        value = value if len(value) <= WIDEST else value[:WIDEST]
        self.made.append(value)
        return value

    def operation(self, depth):
        rng, a = self.rng, self.value(depth)

        def other():
            return self.value(depth)

        def binary(names):
            return getattr(operator, rng.choice(names))(a, other())

        choices = [
            *[lambda: binary(ARITHMETIC)] * 8,
            *[lambda: binary(COMPARISONS)] * 2,
            lambda: rng.choice((operator.neg, operator.invert, abs))(a),
            lambda: rng.choice((a.any, a.all, a.xor, a.bool))(),
            lambda: a.as_signed() if len(a) else a,
            lambda: a.as_unsigned(),
            lambda: a << self.index(depth),
            lambda: a >> self.index(depth),
            lambda: a >> other().as_unsigned()[:7],
            lambda: rng.choice((a.shift_left, a.shift_right, a.rotate_left))(rng.randrange(9)),
            lambda: rng.choice((operator.floordiv, operator.mod))(a[:32], other()[:32]),
            lambda: Mux(other(), a, other()),
            lambda: Cat(a, other(), other()),
            lambda: a.replicate(rng.randrange(4)),
            lambda: self.slice(a),
            lambda: self.window(a, depth),
            lambda: a.matches(*self.patterns(len(a))),
            lambda: Array([a, *(self.value(0) for _ in range(rng.randrange(7)))])[
                self.index()
            ].as_value(),
        ]
        return rng.choice(choices)()
