"""The NPU's registers: declared once, for the hardware, the drivers and the datasheet."""

from enum import IntEnum, StrEnum
from typing import NamedTuple

from .build import NpuBuild

IDENTITY = int.from_bytes(b"qmac", "big")
VERSION = 1
"""Of the registers, the commands, and the order in which weights and parameters are packed."""


class Cause(IntEnum):
    """Why the NPU stopped."""

    NONE = 0
    BAD_OPCODE = 1
    BAD_FIELD = 2
    MISALIGNED = 3
    READ_OUTSIDE = 4
    WRITE_OUTSIDE = 5
    READ_ERROR = 6
    WRITE_ERROR = 7
    ABORTED = 8


CAUSES = {
    Cause.NONE: "every command ran",
    Cause.BAD_OPCODE: "a command's opcode is unknown",
    Cause.BAD_FIELD: "a command's field is out of range, or a reserved bit is set",
    Cause.MISALIGNED: "the address of the commands is not a multiple of their size",
    Cause.READ_OUTSIDE: "a command needs more weights or parameters than it declares",
    Cause.WRITE_OUTSIDE: "a command would write outside its output",
    Cause.READ_ERROR: "the bus answered a read with an error",
    Cause.WRITE_ERROR: "the bus answered a write with an error",
    Cause.ABORTED: "the processor asked it to stop",
}


class Access(StrEnum):
    READ = "read"
    WRITE = "write"
    READ_WRITE = "read, write"


class Bits(NamedTuple):
    """A field of a register."""

    name: str
    low: int
    width: int
    meaning: str

    @property
    def mask(self) -> int:
        return (1 << self.width) - 1 << self.low


class Register(NamedTuple):
    """A word of 32 bits. One with no `fields` is a single number."""

    name: str
    offset: int
    access: Access
    meaning: str
    fields: tuple[Bits, ...] = ()

    def pack(self, **values: int) -> int:
        lows = {field.name: field.low for field in self.fields}
        return sum(value << lows[name] for name, value in values.items())

    def unpack(self, word: int) -> dict[str, int]:
        return {field.name: (word & field.mask) >> field.low for field in self.fields}


_ARRAY = (
    Bits("rows", 0, 8, "rows of cells"),
    Bits("cols", 8, 8, "columns of cells"),
    Bits("lanes", 16, 8, "lanes of the requantizer"),
    Bits("acc_bits", 24, 8, "bits in an accumulator"),
)
_MEMORY = (
    Bits("bus_bits", 0, 16, "the width of the master's data"),
    Bits("buffer_kib", 16, 16, "KiB of on-chip buffers"),
)
_CONTROL = (
    Bits("start", 0, 1, "1 clears `done` and the counters and runs the commands, unless busy"),
    Bits("abort", 1, 1, "1 stops a run, once the transfers under way have ended"),
    Bits("acknowledge", 2, 1, "1 clears `done`"),
)
_STATUS = (
    Bits("busy", 0, 1, "a run is under way"),
    Bits("done", 1, 1, "a run has ended, and memory has answered all of its writes"),
    Bits("cause", 8, 4, "why it ended"),
)
_INTERRUPT = (Bits("enable", 0, 1, "1 makes `irq` follow `done`"),)

REGISTERS = {
    register.name: register
    for register in (
        Register("identity", 0x00, Access.READ, f"0x{IDENTITY:08X}, which spells qmac"),
        Register("version", 0x04, Access.READ, f"{VERSION}, the version of these layouts"),
        Register("array", 0x08, Access.READ, "the sizes of the array", _ARRAY),
        Register("memory", 0x0C, Access.READ, "the sizes of the bus and the buffers", _MEMORY),
        Register("control", 0x10, Access.WRITE, "orders; it reads as 0", _CONTROL),
        Register("status", 0x14, Access.READ, "the state of the last run", _STATUS),
        Register("interrupt", 0x18, Access.READ_WRITE, "the interrupt's mask", _INTERRUPT),
        Register("commands", 0x1C, Access.READ_WRITE, "the address of the first command"),
        Register("count", 0x20, Access.READ_WRITE, "how many commands to run"),
        Register("completed", 0x24, Access.READ, "commands done; after a fault, the one at fault"),
        Register("cycles", 0x28, Access.READ, "clocks from the start to `done`"),
        Register("overflows", 0x2C, Access.READ, "codes that saturated or wrapped"),
        Register("acc_overflows", 0x30, Access.READ, "accumulators that overflowed"),
    )
}


def constants(build: NpuBuild) -> dict[str, int]:
    """The registers that never change. Packed commands suit only an NPU that reads the same."""
    array = build.array
    return {
        "identity": IDENTITY,
        "version": VERSION,
        "array": REGISTERS["array"].pack(
            rows=array.rows, cols=array.cols, lanes=array.lanes, acc_bits=array.acc_bits
        ),
        "memory": REGISTERS["memory"].pack(bus_bits=build.bus_bits, buffer_kib=build.buffer_kib),
    }
