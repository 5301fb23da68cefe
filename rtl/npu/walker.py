"""A layer's loops: which bytes of the input each tile reads, in the order of its sums."""

from amaranth.hdl import Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from .build import NpuBuild
from .commands import SIZE_BITS, Opcode
from .counters import Countdown
from .layouts import OFFSET, Command, Ends, delayed


def turn_layout(build: NpuBuild) -> data.StructLayout:
    """A read's place in the loops. A chunk is the next `steps` terms of each sum in a tile."""
    return data.StructLayout(
        {
            "row": range(build.array.rows),
            "ends_chunk": 1,
            "steps": range(build.chunk_bytes + 1),
            "channels": range(build.depthwise_channels + 1),
            "ends": Ends,
        }
    )


def place_layout(build: NpuBuild) -> data.StructLayout:
    """A read's place in the image, in bytes: its row and its column, each as two terms."""
    terms = dict.fromkeys(("top", "down", "left", "across", "along"), OFFSET)
    return data.StructLayout({**terms, "turn": turn_layout(build)})


class Pixel:
    """An output pixel, by the `top` and `left` of its window."""

    def __init__(self, name: str) -> None:
        self.top = Signal(OFFSET, name=f"{name}_top", reset_less=True)
        self.left = Signal(OFFSET, name=f"{name}_left", reset_less=True)
        self.in_row, self.in_all = Countdown(f"{name}_in_row"), Countdown(f"{name}_in_all")

    def start(self, m: Module, command: data.View) -> None:
        m.d.sync += [self.top.eq(command.first_row), self.left.eq(command.first_column)]
        self.in_row.start(m, command.pixels_across)
        self.in_all.start(m, command.pixels)

    def copy(self, m: Module, other: "Pixel") -> None:
        m.d.sync += [self.top.eq(other.top), self.left.eq(other.left)]
        self.in_row.copy(m, other.in_row)
        self.in_all.copy(m, other.in_all)

    def follow(self, m: Module, other: "Pixel", command: data.View) -> None:
        """Become the pixel after `other`."""
        self.in_all.follow(m, other.in_all)
        with m.If(other.in_row.last):
            m.d.sync += [
                self.top.eq(other.top + command.step_down),
                self.left.eq(command.first_column),
            ]
            self.in_row.start(m, command.pixels_across)
        with m.Else():
            m.d.sync += [self.top.eq(other.top), self.left.eq(other.left + command.step_across)]
            self.in_row.follow(m, other.in_row)


class Walker(wiring.Component):
    """Gives one place a clock, by these loops:

        for each group of `group_blocks` blocks of channels, whose weights stay on chip
          for each `tile_rows` pixels
            for each block of the group: this is a tile
              for each tap down, and each tap across
                for each chunk of the tap's `run`
                  for each pixel, or row, of the tile

    A block is `cols` channels in a convolution, `depthwise_channels` in a depthwise one, and
    `lanes` otherwise. Only a convolution's blocks all read the same bytes.
    """

    def __init__(self, build: NpuBuild) -> None:
        self.build = build
        super().__init__({"command": In(Command), "o": Out(stream.Signature(place_layout(build)))})

    def elaborate(self, platform: None) -> Module:
        m = Module()
        build, command, place = self.build, self.command, self.o.payload
        dense = delayed(m, command.opcode == Opcode.CONVOLUTION, "dense")
        block = Signal(range(build.depthwise_channels + 1), reset_less=True)
        with m.Switch(command.opcode):
            with m.Case(Opcode.CONVOLUTION):
                m.d.sync += block.eq(build.array.cols)
            with m.Case(Opcode.DEPTHWISE):
                m.d.sync += block.eq(build.depthwise_channels)
            with m.Default():
                m.d.sync += block.eq(build.array.lanes)

        pixel, corner = Pixel("pixel"), Pixel("corner")  # `corner` is the tile's first
        rows = Countdown("rows", bits=len(command.tile_rows))
        run = Countdown("run", build.chunk_bytes)
        taps_across, taps_down = Countdown("taps_across"), Countdown("taps_down")
        blocks = Countdown("blocks", bits=len(command.group_blocks))
        channels, group_channels = Countdown("channels", block), Countdown("group_channels", block)
        row = Signal(range(build.array.rows))
        in_run, across, down, channel, group_channel = (
            Signal(SIZE_BITS, name=name)
            for name in ("in_run", "across", "down", "channel", "group_channel")
        )

        ends_chunk = rows.last | pixel.in_all.last
        ends = Signal(Ends)
        with m.If(~(ends_chunk & run.last & taps_across.last & taps_down.last)):
            m.d.comb += ends.eq(Ends.NOTHING)
        with m.Elif(~(blocks.last | channels.last)):
            m.d.comb += ends.eq(Ends.BLOCK)
        with m.Elif(~pixel.in_all.last):
            m.d.comb += ends.eq(Ends.PIXELS)
        with m.Elif(~channels.last):
            m.d.comb += ends.eq(Ends.GROUP)
        with m.Else():
            m.d.comb += ends.eq(Ends.LAYER)
        m.d.comb += [
            place.top.eq(pixel.top),
            place.down.eq(down),
            place.left.eq(pixel.left),
            place.across.eq(across),
            place.along.eq(Mux(dense, in_run, channel)),
            place.turn.row.eq(row),
            place.turn.ends_chunk.eq(ends_chunk),
            place.turn.steps.eq(Mux(run.last, run.left, build.chunk_bytes)),
            place.turn.channels.eq(Mux(channels.last, channels.left, block)),
            place.turn.ends.eq(ends),
        ]

        def turn(loop: Countdown, total: Value, offset: Signal, step: Value | int) -> None:
            with m.If(loop.last):
                loop.start(m, total)
                m.d.sync += offset.eq(0)
            with m.Else():
                loop.follow(m, loop)
                m.d.sync += offset.eq(offset + step)

        with m.FSM(name="walk"):
            with m.State("START"):
                pixel.start(m, command)
                corner.start(m, command)
                rows.start(m, command.tile_rows)
                run.start(m, command.run)
                taps_across.start(m, command.taps_across)
                taps_down.start(m, command.taps_down)
                blocks.start(m, command.group_blocks)
                channels.start(m, command.channels)
                group_channels.start(m, command.channels)
                m.next = "WALK"
            with m.State("WALK"):
                m.d.comb += self.o.valid.eq(1)
                with m.If(self.o.ready & ~ends_chunk):
                    m.d.sync += row.eq(row + 1)
                    rows.follow(m, rows)
                    pixel.follow(m, pixel, command)
                with m.Elif(self.o.ready):
                    m.d.sync += row.eq(0)
                    rows.start(m, command.tile_rows)
                    pixel.copy(m, corner)
                    turn(run, command.run, in_run, build.chunk_bytes)
                    with m.If(run.last):
                        turn(taps_across, command.taps_across, across, command.tap_across)
                        with m.If(taps_across.last):
                            turn(taps_down, command.taps_down, down, command.tap_down)

                    with m.Switch(ends):
                        with m.Case(Ends.BLOCK):
                            blocks.follow(m, blocks)
                            channels.follow(m, channels)
                            m.d.sync += channel.eq(channel + block)
                        with m.Case(Ends.PIXELS):
                            pixel.follow(m, pixel, command)
                            corner.follow(m, pixel, command)
                            blocks.start(m, command.group_blocks)
                            channels.copy(m, group_channels)
                            m.d.sync += channel.eq(group_channel)
                        with m.Case(Ends.GROUP):
                            pixel.start(m, command)
                            corner.start(m, command)
                            blocks.start(m, command.group_blocks)
                            channels.follow(m, channels)
                            group_channels.follow(m, channels)
                            m.d.sync += [
                                channel.eq(channel + block),
                                group_channel.eq(channel + block),
                            ]
                        with m.Case(Ends.LAYER):
                            m.next = "DONE"
            with m.State("DONE"):
                pass
        return m
