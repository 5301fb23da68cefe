"""Amaranth's memories, as the statements from which synthesis infers a RAM."""

from collections.abc import Iterator
from typing import Any

from amaranth.hdl import Shape
from amaranth.hdl._mem import MemoryInstance

from . import expressions as make
from .description import Assign, Block, Constant, Expression, Memory, Primitive, Word
from .expressions import cut
from .lowering import Lowering
from .statements import when


def memory_of(instance: MemoryInstance, name: str) -> Memory:
    width = Shape.cast(instance._data.shape).width
    init = tuple(word % (1 << width) for word in instance._data.init._raw)
    return Memory(name, width, init, tuple(instance._attrs.items()))


def port_names(instance: MemoryInstance) -> Iterator[tuple[Any, str]]:
    """The signals of its ports, each with a name."""
    for kind, ports in (("write", instance._write_ports), ("read", instance._read_ports)):
        for index, port in enumerate(ports):
            for role in ("addr", "data", "en"):
                yield getattr(port, f"_{role}"), f"{kind}{index if len(ports) > 1 else ''}_{role}"


def accesses(instance: MemoryInstance, memory: Memory, lower: Lowering) -> tuple[Block, Block]:
    """The combinational statements of its ports, and the clocked ones."""
    at, depth = instance.src_loc, len(memory.init)
    comb: Block = ()
    clocked: Block = ()

    def word(port: Any) -> Word:
        return Word(memory, lower.value(port._addr, max(1, len(port._addr))))

    def lanes(port: Any) -> Iterator[tuple[Expression, int, Expression]]:
        """The enable, the first bit and the data of each part that is written on its own."""
        data, enables, width = lower.value(port._data), lower.value(port._en), port._granularity
        for lane in range(enables.width):
            yield cut(enables, lane, 1), lane * width, cut(data, lane * width, width)

    for port in instance._write_ports:
        for enable, start, data in lanes(port):
            clocked += when(enable, (Assign(cut(word(port), start, data.width), data, at),), at)
    for port in instance._read_ports:
        # Past the last word, a write does nothing, and a read gives 0 where Verilog would give X.
        stored = make.mux(lower.value(port._addr < depth), word(port), Constant(0, memory.width))
        read = lower.assign(port._data, stored, at)
        for writer in (instance._write_ports[index] for index in port._transparent_for):
            same = make.equal(word(writer).address, word(port).address)
            for enable, start, data in lanes(writer):
                bypass = lower.assign(port._data, data, at, start)
                read += when(make.operate(Primitive.AND, enable, same), bypass, at)
        if port._domain == "comb":
            comb += read
        else:
            clocked += when(lower.value(port._en), read, at)
    return comb, clocked
