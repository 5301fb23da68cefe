"""A device's ports inside the simulator, by role."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from cocotb.clock import Clock
from cocotb.handle import ArrayObject, EnumObject, IntegerObject
from cocotb.triggers import RisingEdge, Timer

from .wiring import ACTIVE_LOW, CONTROL_INPUTS, Wiring

PERIOD_NS = 1000  # long, so that a device's own # delays end within a cycle
# Ports of types such as `int` and `byte`, which take and give numbers rather than bits.
_NUMBERS = (IntegerObject, EnumObject)
_INVERTED = str.maketrans("01", "10")


class Declaration(NamedTuple):
    """How a role's ports are declared."""

    widths: list[int]
    """Of each port, or of each element of an unpacked array."""
    signed: bool


class Bus:
    """Ports and the elements of unpacked arrays, as one vector."""

    def __init__(self, dut: Any, names: Sequence[str]) -> None:
        self._parts = [
            (signal, len(signal), name.startswith(ACTIVE_LOW))
            for name in names
            for signal in _elements(dut[name.removeprefix(ACTIVE_LOW)])
        ]
        self._driven: list[int | None] = [None] * len(self._parts)

    @property
    def declaration(self) -> Declaration:
        # A single bit has no `is_signed`.
        signed = all(getattr(signal, "is_signed", False) for signal, _, _ in self._parts)
        return Declaration([width for _, width, _ in self._parts], signed)

    def drive(self, value: int, again: bool = False) -> None:
        """With `again`, write even what has not changed since the last call."""
        for at, (signal, width, inverted) in enumerate(self._parts):
            bits = (~value if inverted else value) & (1 << width) - 1
            value >>= width
            if again or bits != self._driven[at]:
                self._driven[at] = bits
                if type(signal) in _NUMBERS and signal.is_signed:
                    bits -= bits >> width - 1 << width
                signal.value = bits

    def read(self) -> str:
        """The bits, highest first. Some may be X or Z."""
        texts = []
        for signal, width, inverted in reversed(self._parts):
            value = signal.value
            text = f"{value % (1 << width):0{width}b}" if isinstance(value, int) else str(value)
            texts.append(text.translate(_INVERTED) if inverted else text)
        return "".join(texts)


class DevicePins:
    """Making one holds the ties, sets every role to 0 and starts the clock."""

    def __init__(self, dut: Any, wiring: Wiring) -> None:
        self.dut, self.wiring = dut, wiring
        self.buses = {role: Bus(dut, names) for role, names in wiring.ports.items()}
        resets = [ACTIVE_LOW * (not level) + name for name, level in wiring.resets.items()]
        self.buses["reset"] = Bus(dut, resets)
        self._inputs = [
            (role, self.buses[role], role in (*CONTROL_INPUTS, "reset"))
            for role in (*wiring.input_roles, "reset")
        ]
        self._shared = wiring.weights_share_port
        for name, value in wiring.ties.items():
            Bus(dut, [name]).drive(value)
        self.drive({})
        self.cycle: RisingEdge | Timer = Timer(PERIOD_NS, "ns")
        """What is read when this fires is what the outputs held just before it."""
        if wiring.clock:
            Clock(dut[wiring.clock], PERIOD_NS, "ns", impl="gpi").start(start_high=False)
            self.cycle = RisingEdge(dut[wiring.clock])

    def drive(self, values: Mapping[str, int], again: bool = False) -> None:
        """A role that is left out gets 0. A control role's level goes to all of its bits."""
        if self._shared:
            values = {**values, "x": values.get("x", 0) | values.get("w", 0)}
        for role, bus, is_control in self._inputs:
            value = values.get(role, 0)
            bus.drive(-value if is_control else value, again)


def _elements(handle: Any) -> Iterator[Any]:
    if isinstance(handle, ArrayObject):
        for index in sorted(handle.range):
            yield from _elements(handle[index])
    else:
        yield handle


async def declarations(pins: DevicePins) -> dict[str, Declaration]:
    return {role: pins.buses[role].declaration for role in pins.wiring.ports}
