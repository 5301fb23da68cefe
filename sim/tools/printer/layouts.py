"""The named fields of a signal, and the names of its values."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from amaranth.hdl import Format, Signal
from amaranth.hdl._ast import Slice, Value


class StructField(NamedTuple):
    """Some bits of a signal: all of it, a member of a struct, or an element of an array."""

    path: tuple[str, ...]
    start: int
    width: int
    signed: bool
    members: tuple[StructField, ...] = ()
    values: tuple[tuple[int, str], ...] = ()
    """The names of the states or enumeration members that it holds."""

    @property
    def stop(self) -> int:
        return self.start + self.width

    def split(self, edges: set[int]) -> Iterator[StructField]:
        """The largest fields that make this one up, and have no edge between their members."""
        if any(self.start < edge < self.stop for edge in edges) and self._is_tiled():
            for member in self.members:
                yield from member.split(edges)
        elif self.width:
            yield self

    def _is_tiled(self) -> bool:
        """Whether its members lie end to end, with no gap and no overlap."""
        starts, stops = [m.start for m in self.members], [m.stop for m in self.members]
        return [self.start, *stops] == [*starts, self.stop]

    def around(self, start: int, width: int) -> StructField:
        """The smallest field that has all these bits of the signal."""
        for member in self.members:
            if member.start <= start and start + width <= member.stop:
                return member.around(start, width)
        return self


def layout_of(signal: Signal) -> StructField:
    if signal.name.endswith("_state") and getattr(signal.decoder, "__name__", "") == "<lambda>":
        return StructField((), 0, len(signal), False, values=tuple(_states(signal)))
    return _field((), signal, signal._format)


def _field(path: tuple[str, ...], value: Value, format: Format) -> StructField:
    """Amaranth keeps a signal's layout only as the way to format it."""
    shape = value.shape()
    field = StructField(path, _start(value), shape.width, shape.signed)
    if isinstance(format, Format.Enum):
        kind, size = (format._name or "").rpartition(".")[2], 1 << shape.width
        names = [(number % size, f"{kind}_{name}") for number, name in format._variants.items()]
        return field._replace(values=tuple(names))
    if isinstance(format, Format.Struct | Format.Array):
        named = isinstance(format, Format.Struct)
        formats = format._fields.items() if named else enumerate(format._fields)
        members = [_field((*path, str(key)), _formatted(each), each) for key, each in formats]
        return field._replace(members=tuple(members))
    return field


def _formatted(format: Format) -> Value:
    return Value.cast(format._chunks[0][0] if type(format) is Format else format._value)


def _start(value: Value) -> int:
    if isinstance(value, Slice):
        return int(value.start) + _start(value.value)
    return 0 if isinstance(value, Signal) else _start(value.operands[0])


def _states(signal: Signal) -> Iterator[tuple[int, str]]:
    """An FSM's decoder gives `NAME/number`, for numbers from 0."""
    machine = signal.name.removesuffix("_state")
    with suppress(KeyError):
        for number in range(1 << len(signal)):
            state = str(signal.decoder(number)).rpartition("/")[0]
            yield number, state if machine == "fsm" else f"{machine}_{state}"
