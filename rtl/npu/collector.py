"""From the requantizer's results to pieces of the output in memory."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..pipeline import Stage, advance, new_stage, own_copy
from .build import QUEUE_PIECES, NpuBuild
from .counters import Cursor
from .layouts import OFFSET, Command, Ends, below, results_layout
from .queues import LongQueue
from .writer import piece_layout


class Collector(wiring.Component):
    """Finds where each beat of results belongs, and joins neighbours into one piece.

    A beat that would leave the command's output raises `outside`, and it and all after it are
    dropped. `room` promises a place to a beat that arrives within `latency` clocks. `finished`
    says that the layer's last piece has been taken.
    """

    def __init__(self, build: NpuBuild, latency: int) -> None:
        self.build, self.latency = build, latency
        results = Stage(results_layout(build), ys=data.ArrayLayout(32, build.array.lanes))
        super().__init__(
            {
                "command": In(Command),
                "i": In(results),
                "room": Out(1),
                "pieces": Out(stream.Signature(piece_layout(build))),
                "outside": Out(1),
                "finished": Out(1),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        i, command, lanes = self.i, self.command, self.build.array.lanes
        beat = data.StructLayout({"data": 32 * lanes, "size": range(4 * lanes + 1), "ends": Ends})
        packed, raw = new_stage("packed", beat), own_copy(m, command.raw, "raw")
        m.d.sync += packed.valid.eq(i.valid)
        with m.If(i.valid):
            m.d.sync += [
                packed.settings.data.eq(Mux(raw, i.ys.as_value(), Cat(y[:8] for y in i.ys))),
                packed.settings.size.eq(Mux(raw, i.settings.count << 2, i.settings.count)),
                packed.settings.ends.eq(i.settings.ends),
            ]

        placed = new_stage("placed", beat, offset=OFFSET)
        in_pixel = Cursor("in_pixel")
        pixel = Signal(OFFSET)
        tile = Signal(OFFSET)
        with advance(m, packed, placed):
            m.d.sync += placed.offset.eq(pixel + in_pixel.offset)
            in_pixel.move(m, packed.settings.size, packed.settings.ends)
            with m.Switch(packed.settings.ends):
                with m.Case(Ends.ROW):
                    m.d.sync += pixel.eq(pixel + command.output_step)
                with m.Case(Ends.BLOCK):
                    m.d.sync += pixel.eq(tile)
                with m.Case(Ends.PIXELS):
                    following = pixel + command.output_step
                    m.d.sync += [pixel.eq(following), tile.eq(following)]
                with m.Case(Ends.GROUP):
                    m.d.sync += [pixel.eq(0), tile.eq(0)]

        measured = new_stage("measured", beat, address=32, end=OFFSET.width + 1, adjoins=1)
        with advance(m, placed, measured):
            m.d.sync += [
                measured.address.eq(command.output + placed.offset),
                measured.end.eq(placed.offset.as_unsigned() + placed.settings.size),
                measured.adjoins.eq(placed.offset == measured.end),
            ]

        checked = new_stage("checked", beat, address=32, adjoins=1)
        with advance(m, measured, checked):
            m.d.sync += [checked.address.eq(measured.address), checked.adjoins.eq(measured.adjoins)]
            with m.If(below(command.output_bytes, measured.end)):
                m.d.sync += self.outside.eq(1)
        self._join(m, checked, raw)
        return m

    def _join(self, m: Module, beat: wiring.PureInterface, raw: Signal) -> None:
        build, lanes = self.build, self.build.array.lanes
        piece = Signal(piece_layout(build), reset_less=True)
        m.submodules.queue = queue = LongQueue(piece.shape(), QUEUE_PIECES)
        m.d.comb += queue.i.payload.eq(piece)
        wiring.connect(m, queue.o, wiring.flipped(self.pieces))
        own_latency = 8  # four stages, the open piece, and the lag of the level and of `room`
        m.d.sync += self.room.eq(queue.level < QUEUE_PIECES - self.latency - own_latency)

        places = build.piece_bytes // lanes
        holding = Signal()
        is_open = Signal()
        ended = Signal()
        filled = Signal(range(places), reset_less=True)
        with m.If(beat.valid):
            whole = (beat.settings.size == lanes) & ~raw
            m.d.sync += [holding.eq(1), ended.eq(beat.settings.ends == Ends.LAYER)]
            with m.If(is_open & beat.adjoins):
                for place in range(1, places):
                    with m.If(filled == place):
                        m.d.sync += piece.data.word_select(place, 8 * lanes).eq(beat.settings.data)
                m.d.sync += [
                    piece.last.eq(piece.last + beat.settings.size),
                    filled.eq(filled + 1),
                    is_open.eq(whole & (filled != places - 1)),
                ]
            with m.Else():
                m.d.comb += queue.i.valid.eq(holding & ~self.outside)
                m.d.sync += [
                    piece.address.eq(beat.address),
                    piece.last.eq(beat.settings.size - 1),
                    piece.data[: 32 * lanes].eq(beat.settings.data),
                    filled.eq(1),
                    is_open.eq(whole),
                ]
        with m.Elif(ended):
            m.d.comb += queue.i.valid.eq(holding & ~self.outside)
            emptied = ~holding & (queue.level == 0)
            m.d.sync += [holding.eq(0), self.finished.eq(emptied & ~self.outside)]
