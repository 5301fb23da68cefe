"""The declarations as Amaranth layouts, and the values that pass between the NPU's parts."""

from amaranth.hdl import Module, Shape, Signal, Value, signed
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out

from .build import PARAMETER_BYTES, NpuBuild, PinWidths
from .commands import COMMAND, COMMAND_BYTES, PARAMETERS, SIZE_BITS, Member, Opcode, offsets

OFFSET = signed(SIZE_BITS + 2)
"""Bytes from the start of a tensor. Padding lies before and after it."""
OKAY, SLAVE_ERROR = 0, 2
INCREMENTING = 1
BUFFERABLE = 0b0011
"""AXI's name for it is normal, non-cacheable, bufferable memory."""


def struct_of(members: tuple[Member, ...], size: int) -> data.FlexibleLayout:
    """A struct of `size` bytes, as it lies in memory."""
    starts = offsets(members)
    fields = {
        member.name: data.Field(Shape(member.bits, member.signed), 8 * starts[member.name])
        for member in members
    }
    return data.FlexibleLayout(8 * size, {**fields})


Command = struct_of(COMMAND, COMMAND_BYTES)
Parameters = struct_of(PARAMETERS, PARAMETER_BYTES)


class Ends(enum.Enum, shape=3):  # type: ignore[call-arg]
    """The widest loop whose turn ends with this step. Each one ends those before it too."""

    NOTHING = 0
    ROW = 1  # of a tile
    BLOCK = 2  # the next tile has the same pixels, and the group's next channels
    PIXELS = 3  # the next has the next pixels, and the group's first channels
    GROUP = 4  # the next has the first pixels, and the next group's channels
    LAYER = 5


def tile_layout(build: NpuBuild) -> data.StructLayout:
    """The outputs that are summed together: `rows` pixels by `channels` channels."""
    return data.StructLayout(
        {
            "rows": range(build.array.rows + 1),
            "channels": range(build.depthwise_channels + 1),
            "ends": Ends,
        }
    )


def results_layout(build: NpuBuild) -> data.StructLayout:
    """What is known of a beat of results: the `count` of lanes in use, and the loop it `ends`."""
    return data.StructLayout({"count": range(build.array.lanes + 1), "ends": Ends})


def members_of(pins: PinWidths) -> dict[str, wiring.Member]:
    return {name: In(bits) for name, bits in pins.inputs.items()} | {
        name: Out(bits) for name, bits in pins.outputs.items()
    }


def block_channels(m: Module, command: data.View, build: NpuBuild) -> Signal:
    """The channels in a full tile."""
    block = Signal(range(build.depthwise_channels + 1), reset_less=True)
    with m.Switch(command.opcode):
        with m.Case(Opcode.CONVOLUTION):
            m.d.sync += block.eq(build.array.cols)
        with m.Case(Opcode.DEPTHWISE):
            m.d.sync += block.eq(build.depthwise_channels)
        with m.Default():
            m.d.sync += block.eq(build.array.lanes)
    return block


def below(a: Value | int, b: Value | int) -> Value:
    """`a < b`. Yosys gives a wide subtraction a carry chain, but a comparison only slow LUTs."""
    return (Value.cast(a) - b).as_signed()[-1]


def delayed(m: Module, value: Value, name: str) -> Signal:
    """`value` a clock later. The loops' limits and the like take a clock, to keep paths short."""
    register = Signal.like(value, name=name, reset_less=True)
    m.d.sync += register.eq(value)
    return register
