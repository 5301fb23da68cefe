"""The named fields of a signal, and the names of its values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from amaranth.hdl import Format, Signal
from amaranth.hdl._ast import Slice, Value


@dataclass(eq=False)
class Field:
    """Some bits of a signal: all of it, a member of a struct, or an element of an array."""

    path: tuple[str, ...]
    start: int
    width: int
    signed: bool
    members: list["Field"] = field(default_factory=list)
    values: Mapping[int, str] = field(default_factory=dict)
    """The names of the states or enumeration members that it holds."""

    @property
    def stop(self) -> int:
        return self.start + self.width

    def split(self, edges: set[int]) -> Iterator["Field"]:
        """The largest fields that make this one up, and have no edge between their members."""
        tiled = [self.start, *(m.stop for m in self.members)] == [
            *(m.start for m in self.members),
            self.stop,
        ]
        if self.members and tiled and any(self.start < edge < self.stop for edge in edges):
            for member in self.members:
                yield from member.split(edges)
        elif self.width:
            yield self

    def around(self, start: int, width: int) -> "Field":
        """The smallest field that has all these bits of the signal."""
        for member in self.members:
            if member.start <= start and start + width <= member.stop:
                return member.around(start, width)
        return self


def layout_of(signal: Signal) -> Field:
    whole = Field((), 0, len(signal), signal.shape().signed)
    if signal.name.endswith("_state") and getattr(signal.decoder, "__name__", "") == "<lambda>":
        whole.values = _states(signal)
    return _filled(whole, signal._format)


def _filled(whole: Field, format: Format) -> Field:
    """Amaranth keeps a signal's layout only as the way to format it."""
    if isinstance(format, Format.Enum):
        kind = (format._name or "").rpartition(".")[2]
        size = 1 << whole.width
        whole.values = {n % size: f"{kind}_{name}" for n, name in format._variants.items()}
    elif isinstance(format, Format.Struct | Format.Array):
        named = isinstance(format, Format.Struct)
        for key, member in format._fields.items() if named else enumerate(format._fields):
            value = Value.cast(member._chunks[0][0] if type(member) is Format else member._value)
            inner = Field((*whole.path, str(key)), _start(value), len(value), value.shape().signed)
            whole.members.append(_filled(inner, member))
    return whole


def _start(value: Value) -> int:
    if isinstance(value, Slice):
        return int(value.start) + _start(value.value)
    return 0 if isinstance(value, Signal) else _start(value.operands[0])


def _states(signal: Signal) -> dict[int, str]:
    """An FSM's decoder gives `NAME/number`, for numbers from 0."""
    machine, states = signal.name.removesuffix("_state"), dict[int, str]()
    for number in range(1 << len(signal)):
        try:
            state = str(signal.decoder(number)).rpartition("/")[0]
        except KeyError:
            break
        states[number] = state if machine == "fsm" else f"{machine}_{state}"
    return states
