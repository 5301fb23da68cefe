"""The modes and payloads that `ports` declares, as Amaranth's enums and layouts."""

from collections.abc import Iterable
from types import new_class
from typing import Any

from amaranth.hdl import Cat, Shape, ShapeLike
from amaranth.lib import data, enum

from ..model.formats import Choice, Overflow, QuantizeMethod, RequantizeMethod, Rounding
from .ports import ENCODINGS, Field, Stream


def _enum(name: str, modes: type[Choice]) -> Any:
    def add_members(members: dict[str, int]) -> None:
        for mode, number in ENCODINGS[modes].items():
            members[mode.name] = number

    width = max(ENCODINGS[modes].values()).bit_length()
    return new_class(name, (enum.Enum,), {"shape": width}, add_members)


OverflowMode = _enum("OverflowMode", Overflow)
RoundingMode = _enum("RoundingMode", Rounding)
RequantizeMode = _enum("RequantizeMode", RequantizeMethod)
QuantizeMode = _enum("QuantizeMode", QuantizeMethod)
_ENUMS: dict[type[Choice], Any] = {
    Overflow: OverflowMode,
    Rounding: RoundingMode,
    RequantizeMethod: RequantizeMode,
    QuantizeMethod: QuantizeMode,
}


def _shape(field: Field) -> ShapeLike:
    return _ENUMS[field.modes] if field.modes else Shape(field.bits, field.signed)


def layout_of(fields: Iterable[Field], **more: ShapeLike) -> data.StructLayout:
    """`fields` with no padding between them, and then any `more`."""
    return data.StructLayout({field.name: _shape(field) for field in fields} | more)


def tdata_layout(stream: Stream) -> data.StructLayout:
    """A stream's `header` and `items`, where they lie in its tdata."""

    def padded(offsets: dict[Field, int], size: int) -> data.FlexibleLayout:
        fields = {f.name: data.Field(_shape(f), 8 * offset) for f, offset in offsets.items()}
        return data.FlexibleLayout(8 * size, fields)

    header = padded(stream.header_offsets, stream.header_size)
    item = padded(stream.item_offsets, stream.item_size)
    return data.StructLayout({"header": header, "items": data.ArrayLayout(item, stream.count)})


def pick(view: data.View, layout: data.StructLayout) -> data.View:
    """The fields of `view` that `layout` has."""
    return layout(Cat(view[name] for name in layout.members))
