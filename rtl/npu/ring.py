"""A buffer's storage: words go in in order, and any run of bytes comes out in one clock."""

from math import ceil

from amaranth.hdl import Cat, Const, Module, Mux, Signal
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from .build import NpuBuild
from .layouts import OFFSET
from .queues import BLOCK_RAM


class Ring(wiring.Component):
    """Holds the last `capacity` bytes that were appended, and reads `width` of them at a time.

    `rewind` says that the next word is the tensor's at `start`. `data` is the bytes from
    `offset` on, `latency` clocks after `read`. Neighbouring words lie in different block RAMs,
    so a read at any offset takes at most one word from each.
    """

    latency = 7

    def __init__(self, build: NpuBuild, capacity: int, width: int) -> None:
        self.build, self.capacity, self.width = build, capacity, width
        super().__init__(
            {
                "rewind": In(1),
                "start": In(OFFSET),
                "append": In(1),
                "word": In(build.bus_bits),
                "read": In(1),
                "offset": In(OFFSET),
                "data": Out(8 * width),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        bus_bytes, line_bytes = self.build.bus_bytes, self.build.line_bytes(self.width)
        banks, lines = line_bytes // bus_bytes, self.capacity // line_bytes
        byte_bits, line_bits = bus_bytes.bit_length() - 1, line_bytes.bit_length() - 1

        lap = Signal(OFFSET, reset_less=True)  # the offset last written, or next to be, at place 0
        write_bank = Signal(range(banks), reset_less=True)
        write_line = Signal(range(lines), reset_less=True)
        with m.If(self.rewind):
            m.d.sync += [lap.eq(self.start), write_bank.eq(0), write_line.eq(0)]
        with m.Elif(self.append):
            m.d.sync += write_bank.eq(write_bank + 1)
            with m.If((write_bank == banks - 1) & (write_line == lines - 1)):
                m.d.sync += [write_line.eq(0), lap.eq(lap + self.capacity)]
            with m.Elif(write_bank == banks - 1):
                m.d.sync += write_line.eq(write_line + 1)

        reading = Signal(self.latency - 1)
        m.d.sync += reading.eq(Cat(self.read, reading))
        past_lap = Signal(range(-self.capacity, self.capacity), reset_less=True)
        place = Signal(range(self.capacity), reset_less=True)
        with m.If(self.read):
            m.d.sync += past_lap.eq(self.offset - lap)
        with m.If(reading[0]):
            m.d.sync += place.eq(Mux(past_lap < 0, past_lap + self.capacity, past_lap))
        line, first_bank = place[line_bits:], place[byte_bits:line_bits]
        next_line = Signal(range(lines))
        m.d.comb += next_line.eq(Mux(line == lines - 1, 0, line + 1))

        words = []
        for bank in range(banks):
            ram = memory.Memory(shape=self.build.bus_bits, depth=lines, init=[], attrs=BLOCK_RAM)
            m.submodules[f"bank{bank}"] = ram
            write = ram.write_port()
            read = ram.read_port()
            bank_line = Signal(range(lines), name=f"line{bank}", reset_less=True)
            word = Signal(self.build.bus_bits, name=f"word{bank}", reset_less=True)
            m.d.comb += [
                write.en.eq(self.append & (write_bank == bank)),
                write.addr.eq(write_line),
                write.data.eq(self.word),
                read.en.eq(reading[2]),
                read.addr.eq(bank_line),
            ]
            with m.If(reading[1]):
                wrapped = first_bank > bank if bank < banks - 1 else 0
                m.d.sync += bank_line.eq(Mux(wrapped, next_line, line))
            with m.If(reading[3]):  # a block RAM's output is too late for any logic
                m.d.sync += word.eq(read.data)
            words.append(word)

        # Turn the words so that the first is lowest, and then drop the bytes before the offset.
        skews = [Signal(line_bits, name=f"skew{step}", reset_less=True) for step in range(4)]
        m.d.sync += [new.eq(old) for new, old in zip(skews, [place, *skews], strict=False)]
        needed = ceil((self.width - 1) / bus_bytes) + 1
        turned = Signal(needed * self.build.bus_bits, reset_less=True)
        with m.If(reading[4]):
            word_shift = Cat(Const(0, byte_bits + 3), skews[2][byte_bits:])
            m.d.sync += turned.eq(Cat(words, words[: needed - 1]) >> word_shift)
        wanted = Signal(len(self.data), reset_less=True)
        with m.If(reading[5]):
            m.d.sync += wanted.eq(turned >> Cat(Const(0, 3), skews[3][:byte_bits]))
        m.d.comb += self.data.eq(wanted)
        return m
