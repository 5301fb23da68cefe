"""The payloads of `ports` as Amaranth layouts, holding only the bits that the hardware reads."""

from collections.abc import Sequence

from amaranth.hdl import Cat, Shape, Value
from amaranth.lib import data

from .ports import Field, Stream


def layout_of(fields: Sequence[Field]) -> data.StructLayout:
    return data.StructLayout({field.name: Shape(field.bits, field.signed) for field in fields})


def payload_layout(stream: Stream) -> data.StructLayout:
    items = data.ArrayLayout(layout_of(stream.item), stream.count)
    return data.StructLayout({"header": layout_of(stream.header), "items": items})


def unpack(stream: Stream, tdata: Value) -> data.View:
    """The fields of `tdata`, without their padding."""
    parts, offset = [], 0
    for field in stream.header + stream.item * stream.count:
        parts.append(tdata[offset : offset + field.bits])
        offset += 8 * field.size
    return payload_layout(stream)(Cat(parts))


def pick(view: data.View, fields: Sequence[Field]) -> data.View:
    """Just these fields of `view`."""
    return layout_of(fields)(Cat(view[field.name] for field in fields))
