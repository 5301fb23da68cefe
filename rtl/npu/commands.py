"""The NPU's commands: declared once, for the hardware, the packer, the header and the datasheet.

A command is one layer, as a little-endian C struct whose fields are all naturally aligned. It
gives the layer's geometry as byte offsets, so that the hardware needs no multiplier to walk it.
"""

from enum import IntEnum
from itertools import accumulate
from typing import NamedTuple

from ...model.formats import MAX_SHIFT, MULTIPLIER_BITS

COMMAND_BYTES = 128
"""A command's size, and its alignment. Bits that no field reads are reserved, and must be 0."""
SIZE_BITS = 28
"""A tensor holds less than 256 MiB."""
ADD_SPARE_BITS = 20
"""ADD moves its operands this far up before it scales them."""


class Opcode(IntEnum):
    CONVOLUTION = 1
    DEPTHWISE = 2
    ADD = 3
    AVERAGE_POOL = 4
    MAX_POOL = 5


OPCODES = {
    Opcode.CONVOLUTION: "a convolution, or a matmul, which has one tap",
    Opcode.DEPTHWISE: "a convolution in which each output channel reads only its own input channel",
    Opcode.ADD: "the sum or difference of two tensors, of which the second is given as `weights`",
    Opcode.AVERAGE_POOL: "each window's sum, scaled by the record for its number of padded taps",
    Opcode.MAX_POOL: "each window's largest code",
}


class Member(NamedTuple):
    """A field of a struct in memory."""

    name: str
    size: int
    """Its bytes."""
    bits: int
    """How many of its low bits the hardware reads. A signed member fills the rest with its sign."""
    meaning: str
    signed: bool = False
    least: int = 0
    """The hardware refuses an unsigned value below this."""

    @property
    def values(self) -> range:
        half = 1 << self.bits - 1
        return range(-half, half) if self.signed else range(self.least, 2 * half)


def _address(name: str, meaning: str) -> Member:
    return Member(name, 4, 32, meaning)


def _size(name: str, meaning: str, least: int = 0) -> Member:
    return Member(name, 4, SIZE_BITS, meaning, least=least)


def _offset(name: str, meaning: str) -> Member:
    return Member(name, 4, SIZE_BITS + 1, meaning, signed=True)


def _flag(name: str, meaning: str) -> Member:
    return Member(name, 1, 1, meaning)


def _code(name: str, meaning: str) -> Member:
    return Member(name, 2, 9, meaning, signed=True)


COMMAND = (
    Member("opcode", 1, 8, "what the layer does"),
    Member("tile_rows", 1, 6, "pixels in a tile: up to `rows` in a convolution, else 1", least=1),
    Member("group_blocks", 2, 16, "blocks of channels in a group", least=1),
    _address("input", "the address of the input"),
    _address("weights", "the address of the packed weights"),
    _address("parameters", "the address of the channels' parameters"),
    _address("output", "the address of the output"),
    _size("input_bytes", "the size of the input; rows outside it are padding", 1),
    _size("weights_bytes", "the size of the weights"),
    _size("parameters_bytes", "the size of the parameters", 1),
    _size("output_bytes", "the size of the output; nothing outside it is written", 1),
    _size("pixels", "output pixels in all, or the rows of a matmul", 1),
    _size("pixels_across", "output pixels in a row", 1),
    _size("channels", "output channels", 1),
    _size("output_step", "bytes from one output pixel to the next"),
    _size("row_bytes", "bytes in a row of the input; columns outside it are padding", 1),
    _offset("first_row", "the offset of the first window's top row"),
    _offset("first_column", "the offset in a row of the first window's left column"),
    _size("step_down", "bytes from one row of windows to the next"),
    _size("step_across", "bytes from one window to the next in its row"),
    _size("taps_down", "taps down a window", 1),
    _size("taps_across", "taps across a window", 1),
    _size("tap_down", "bytes from one tap to the tap below"),
    _size("tap_across", "bytes from one tap to the tap on its right"),
    _size("run", "neighbouring bytes that a tap sums in a convolution, else 1", 1),
    _size("input_ahead", "bytes of input to fetch early, up to half of the input buffer"),
    Member("x_multiplier", 4, MULTIPLIER_BITS, "ADD and the pools scale each code of x by this"),
    Member("w_multiplier", 4, MULTIPLIER_BITS, "the same for ADD's second operand"),
    _code("zero_point", "the output's code for real 0"),
    _code("activation_min", "the lowest code to give"),
    _code("activation_max", "the highest code to give"),
    Member("x_shift", 1, 5, "what follows `x_multiplier`: n less 31"),
    Member("w_shift", 1, 5, "what follows `w_multiplier`: n less 31"),
    Member("x_zero_point", 1, 8, "Zx, of the same type as x; it fills the padding"),
    Member("w_zero_point", 1, 8, "the zero point of ADD's second operand"),
    _flag("x_signed", "1 if x is int8, 0 if uint8"),
    _flag("w_signed", "1 if w is int8, 0 if uint8"),
    _flag("w_zero_points", "1 if each block of weights starts with a row of zero points"),
    _flag("subtract", "1 if ADD subtracts its second operand"),
    _flag("input_leaps", "1 to skip the input between taps, if a window exceeds the buffer"),
    _flag("acc_overflow", "0 saturate, 1 wrap"),
    _flag("raw", "1 to write int32 accumulators in place of codes"),
    Member("method", 1, 2, "0 single, 1 double, 2 float32"),
    Member("rounding", 1, 3, "0 floor, 1 toward-zero, 2 half-up, 3 half-away, 4 half-even"),
    _flag("overflow", "0 saturate, 1 wrap"),
    Member("bits", 1, 4, "the width of a code, from 2 to 8; each is stored in a byte", least=2),
    _flag("signed", "1 if the output's codes are signed"),
)
MEMBERS = {member.name: member for member in COMMAND}
TENSORS = ("input", "weights", "parameters", "output")
"""The members that hold addresses. Each has its size in the member `<name>_bytes`."""

PARAMETERS = (
    Member("bias", 4, 32, "added after the last product", signed=True),
    Member("multiplier", 4, MULTIPLIER_BITS, "m"),
    Member("shift", 1, MAX_SHIFT.bit_length(), f"n, up to {MAX_SHIFT}"),
)
"""What each output channel has in the parameters, with no padding between channels."""


def offsets(members: tuple[Member, ...]) -> dict[str, int]:
    """The byte at which each member starts."""
    starts = accumulate((member.size for member in members), initial=0)
    return {member.name: start for member, start in zip(members, starts, strict=False)}
