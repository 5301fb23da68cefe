"""The sizes, ports and payloads of the four tops: declared once, for hardware and benches.

A payload is a header followed by `count` items. Its fields start on byte boundaries, the first
at bit 0, so that it reads as a packed little-endian C struct.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from math import ceil

from ..model.formats import (
    ACCUMULATOR_BITS,
    CODE_BITS,
    MAX_SHIFT,
    MULTIPLIER_BITS,
    Choice,
    Overflow,
    QuantizeMethod,
    RequantizeMethod,
    Rounding,
    require_within,
)

SIDE = range(1, 33)
COUNTER_BITS = 32
# Each item on m_axis_y has a byte of tuser, with its flags at these bits.
OVERFLOW_BIT, ACC_OVERFLOW_BIT = 0, 1
COUNTERS = {"overflow_count": OVERFLOW_BIT, "acc_overflow_count": ACC_OVERFLOW_BIT}


class Top(Choice):
    ACCELERATOR = "accelerator"
    ARRAY = "array"
    REQUANTIZER = "requantizer"
    QUANTIZER = "quantizer"

    @property
    def module(self) -> str:
        return f"qmac_{self}"


@dataclass(frozen=True)
class Build:
    """What is fixed when the Verilog is generated."""

    rows: int = 8
    cols: int = 8
    acc_bits: int = 32
    code_bits: int = 8
    lanes: int = 4

    def __post_init__(self) -> None:
        for name in ("rows", "cols", "lanes"):
            require_within(name, getattr(self, name), SIDE)
        require_within("acc_bits", self.acc_bits, ACCUMULATOR_BITS)
        require_within("code_bits", self.code_bits, CODE_BITS)

    def drain_beats(self, cols: int) -> int:
        """The output beats of a tile that uses `cols` columns. They go column by column."""
        return ceil(self.rows * cols / self.lanes)

    def __str__(self) -> str:
        return (
            f"{self.rows}x{self.cols}, {self.lanes} lane{'s' * (self.lanes > 1)}, "
            f"{self.acc_bits}-bit accumulators, codes up to {self.code_bits} bits"
        )


# The number that stands for each mode in a payload.
ENCODINGS: dict[type[Choice], dict[Choice, int]] = {
    Overflow: {Overflow.SATURATE: 0, Overflow.WRAP: 1},
    Rounding: {
        Rounding.FLOOR: 0,
        Rounding.TOWARD_ZERO: 1,
        Rounding.HALF_UP: 2,
        Rounding.HALF_AWAY: 3,
        Rounding.HALF_EVEN: 4,
    },
    RequantizeMethod: {
        RequantizeMethod.SINGLE: 0,
        RequantizeMethod.DOUBLE: 1,
        RequantizeMethod.FLOAT32: 2,
    },
    QuantizeMethod: {
        QuantizeMethod.DIVIDE: 0,
        QuantizeMethod.MULTIPLY: 1,
        QuantizeMethod.MULTIPLY_ADD: 2,
    },
}


def encoding(mode: Choice) -> int:
    return ENCODINGS[type(mode)][mode]


@dataclass(frozen=True)
class Field:
    name: str
    size: int
    """Bytes in the payload."""
    bits: int
    """How many of its low bits the hardware reads."""
    meaning: str
    """As the datasheet words it."""
    signed: bool = False
    modes: type[Choice] | None = None
    """The kind of mode that it holds, if it holds one."""


def _offsets(fields: tuple[Field, ...]) -> dict[Field, int]:
    return dict(zip(fields, accumulate((f.size for f in fields), initial=0), strict=False))


@dataclass(frozen=True)
class Stream:
    """One AXI4-Stream port."""

    name: str
    header: tuple[Field, ...] = ()
    item: tuple[Field, ...] = ()
    count: int = 0
    has_last: bool = False
    has_flags: bool = False

    @property
    def header_size(self) -> int:
        return sum(field.size for field in self.header)

    @property
    def item_size(self) -> int:
        return sum(field.size for field in self.item)

    @property
    def header_offsets(self) -> dict[Field, int]:
        """The byte of tdata at which each field of the header starts."""
        return _offsets(self.header)

    @property
    def item_offsets(self) -> dict[Field, int]:
        """The byte of an item at which each of its fields starts."""
        return _offsets(self.item)

    def located_fields(self) -> Iterator[tuple[str, Field, range]]:
        """Each field, with the bits of tdata that it is read from. Items' names are numbered."""
        starts = [(field.name, field, offset) for field, offset in self.header_offsets.items()]
        for index in range(self.count):
            base = self.header_size + index * self.item_size
            starts += [(f"{f.name}_{index}", f, base + at) for f, at in self.item_offsets.items()]
        return ((name, field, range(8 * at, 8 * at + field.bits)) for name, field, at in starts)

    @property
    def signals(self) -> dict[str, int]:
        """The width of each signal that travels with a beat."""
        size = self.header_size + self.count * self.item_size
        widths = {"tdata": 8 * size, "tuser": 8 * self.count * self.has_flags}
        widths["tlast"] = int(self.has_last)
        return {f"{self.name}_{signal}": bits for signal, bits in widths.items() if bits}


@dataclass(frozen=True)
class Ports:
    """A top's ports, besides `clk` and `rst`."""

    inputs: tuple[Stream, ...]
    output: Stream
    counters: tuple[str, ...]

    @property
    def widths(self) -> dict[str, int]:
        widths = {"clk": 1, "rst": 1}
        for stream in (*self.inputs, self.output):
            widths |= {f"{stream.name}_tvalid": 1, f"{stream.name}_tready": 1, **stream.signals}
        return widths | dict.fromkeys(self.counters, COUNTER_BITS)

    @property
    def outputs(self) -> list[str]:
        """The ports that the top drives."""
        readies = [f"{stream.name}_tready" for stream in self.inputs]
        return [*readies, f"{self.output.name}_tvalid", *self.output.signals, *self.counters]


def _flag(name: str, meaning: str) -> Field:
    return Field(name, 1, 1, meaning)


def _mode(name: str, modes: type[Choice]) -> Field:
    meaning = ", ".join(f"{number} {mode}" for mode, number in ENCODINGS[modes].items())
    return Field(name, 1, max(ENCODINGS[modes].values()).bit_length(), meaning, modes=modes)


def _code(name: str, build: Build, meaning: str) -> Field:
    return Field(name, 4, build.code_bits + 1, meaning, signed=True)


TILE = (
    Field("rows", 1, SIDE[-1].bit_length(), "rows in use, from 1"),
    Field("cols", 1, SIDE[-1].bit_length(), "columns in use, from 1"),
    _flag("x_signed", "1 if x is int8, 0 if uint8"),
    _flag("w_signed", "1 if w is int8, 0 if uint8"),
    Field("x_zero_point", 1, 8, "Zx, of the same type as x"),
    _mode("acc_overflow", Overflow),
)
COLUMN = (
    Field("bias", 4, 32, "an int32, added after the last product", signed=True),
    Field("w_zero_point", 1, 8, "Zw, of the same type as w"),
)
SCALE = (
    Field("multiplier", 4, MULTIPLIER_BITS, "m, from 0 to 2^31 - 1"),
    Field("shift", 1, MAX_SHIFT.bit_length(), f"n, from 0 to {MAX_SHIFT}"),
)


def _code_settings(build: Build) -> tuple[Field, ...]:
    return (
        _mode("rounding", Rounding),
        _mode("overflow", Overflow),
        Field("bits", 1, build.code_bits.bit_length(), "the code's width, from 2 to `--code-bits`"),
        _flag("signed", "1 if the code is signed"),
        _code("zero_point", build, "the code of real 0, as an int32"),
    )


def requantizer_settings(build: Build) -> tuple[Field, ...]:
    return (
        _flag("raw", "1 to give accumulators in place of codes"),
        _mode("method", RequantizeMethod),
        *_code_settings(build),
        _code("activation_min", build, "the lowest code to give; qmin for no limit"),
        _code("activation_max", build, "the highest code to give; qmax for no limit"),
    )


def quantizer_settings(build: Build) -> tuple[Field, ...]:
    return (
        _flag("nan_to_qmax", "1 if NaN gives qmax, 0 if qmin"),
        _mode("method", QuantizeMethod),
        *_code_settings(build),
    )


def ports_of(top: Top, build: Build) -> Ports:
    def output(lanes: int, has_last: bool = False) -> Stream:
        y = Field("y", 4, 32, "a code or an accumulator, extended to 32 bits", signed=True)
        return Stream("m_axis_y", item=(y,), count=lanes, has_last=has_last, has_flags=True)

    if top is Top.QUANTIZER:
        r = Field("r", 4, 32, "the float32 to quantize")
        factor = Field(
            "factor", 4, 31, "to divide, S, a positive normal float32; else `f32(1 / S)`"
        )
        reals = Stream("s_axis_r", quantizer_settings(build), (r, factor), 1)
        return Ports((reals,), output(1), ("overflow_count",))
    if top is Top.REQUANTIZER:
        acc = Field("acc", 4, 32, "the accumulator", signed=True)
        sums = Stream("s_axis_acc", requantizer_settings(build), (acc, *SCALE), build.lanes)
        return Ports((sums,), output(build.lanes), ("overflow_count",))

    x = Stream("s_axis_x", (), (Field("x", 1, 8, "x[row, k]"),), build.rows, has_last=True)
    w = Stream("s_axis_w", (), (Field("w", 1, 8, "w[k, column]"),), build.cols)
    y = output(build.lanes, has_last=True)
    if top is Top.ARRAY:
        return Ports((x, w, Stream("s_axis_cfg", TILE, COLUMN, build.cols)), y, (*COUNTERS,)[1:])
    cfg = Stream("s_axis_cfg", TILE + requantizer_settings(build), COLUMN + SCALE, build.cols)
    return Ports((x, w, cfg), y, (*COUNTERS,))
