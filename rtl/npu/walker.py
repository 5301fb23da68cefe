"""A layer's loops: which bytes of the input each tile reads, in the order of its sums.

    for each group of `group_blocks` blocks of channels       TileLoop
      for each strip of `tile_rows` pixels
        for each block of the group: this is a tile
          for each tap down, and each tap across              TapLoop
            for each chunk of the tap's `run`
              for each pixel, or row, of the tile             RowLoop

Each loop gives a turn on every clock. A chunk is the next few terms of all of a tile's sums.
"""

from amaranth.hdl import Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from .build import NpuBuild
from .commands import SIZE_BITS, Opcode
from .counters import Countdown, Cursor
from .layouts import OFFSET, Command, Ends, block_channels, delayed, tile_layout
from .queues import Relay


def _turn_of_tiles(build: NpuBuild) -> data.StructLayout:
    return data.StructLayout({"channel": SIZE_BITS, "tile": tile_layout(build)})


def chunk_layout(build: NpuBuild) -> data.StructLayout:
    """A chunk has steps 0 to `last_step`. Its tile `ends` nothing, unless it is the tile's last."""
    return data.StructLayout({"last_step": range(build.chunk_bytes), "tile": tile_layout(build)})


def _turn_of_taps(build: NpuBuild) -> data.StructLayout:
    offsets = dict.fromkeys(("down", "across", "along"), SIZE_BITS)
    return data.StructLayout({**offsets, "chunk": chunk_layout(build)})


def turn_layout(build: NpuBuild) -> data.StructLayout:
    """A read's place in the loops."""
    return data.StructLayout(
        {"row": range(build.array.rows), "ends_chunk": 1, "chunk": chunk_layout(build)}
    )


def place_layout(build: NpuBuild) -> data.StructLayout:
    """A read's place in the image, in bytes: row `top + down`, and column `left + right`."""
    offsets = dict.fromkeys(("top", "down", "left", "right"), OFFSET)
    return data.StructLayout({**offsets, "turn": turn_layout(build)})


class TileLoop(wiring.Component):
    """Gives each tile, with its first channel."""

    def __init__(self, build: NpuBuild) -> None:
        self.build = build
        super().__init__(
            {"command": In(Command), "o": Out(stream.Signature(_turn_of_tiles(build)))}
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        command, tile = self.command, self.o.payload.tile
        block = block_channels(m, command, self.build)
        pixels = Countdown("pixels", command.tile_rows)
        blocks = Countdown("blocks", bits=len(command.group_blocks))
        channels = Countdown("channels", block)
        group_channels = Countdown("group_channels", block)
        channel = Cursor("channel")

        with m.If(~blocks.last & ~channels.last):
            m.d.comb += tile.ends.eq(Ends.BLOCK)
        with m.Elif(~pixels.last):
            m.d.comb += tile.ends.eq(Ends.PIXELS)
        with m.Elif(~channels.last):
            m.d.comb += tile.ends.eq(Ends.GROUP)
        with m.Else():
            m.d.comb += tile.ends.eq(Ends.LAYER)
        m.d.comb += [
            tile.rows.eq(pixels.taken),
            tile.channels.eq(channels.taken),
            self.o.payload.channel.eq(channel.offset),
        ]

        # A tile takes at least two clocks to drain, so this loop need only turn on every second.
        ended = Signal(Ends, init=Ends.LAYER)
        started = Signal()
        m.d.sync += ended.eq(Ends.NOTHING)
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += [self.o.valid.eq(0), ended.eq(tile.ends)]
        with m.If(ended != Ends.NOTHING):
            m.d.sync += [self.o.valid.eq(~started | (ended != Ends.LAYER)), started.eq(1)]
            channel.move(m, block, ended)
        with m.Switch(ended):
            with m.Case(Ends.BLOCK):
                blocks.follow(m, blocks)
                channels.follow(m, channels)
            with m.Case(Ends.PIXELS):
                pixels.follow(m, pixels)
                blocks.start(m, command.group_blocks)
                channels.copy(m, group_channels)
            with m.Case(Ends.GROUP):
                pixels.start(m, command.pixels)
                blocks.start(m, command.group_blocks)
                channels.follow(m, channels)
                group_channels.follow(m, channels)
            with m.Case(Ends.LAYER):  # as a reset leaves it
                pixels.start(m, command.pixels)
                blocks.start(m, command.group_blocks)
                channels.start(m, command.channels)
                group_channels.start(m, command.channels)
        return m


class TapLoop(wiring.Component):
    """Gives each chunk of each tile. Only in a convolution do all channels read the same bytes."""

    def __init__(self, build: NpuBuild) -> None:
        self.build = build
        tiles, chunks = (stream.Signature(turn(build)) for turn in (_turn_of_tiles, _turn_of_taps))
        super().__init__({"command": In(Command), "i": In(tiles), "o": Out(chunks)})

    def elaborate(self, platform: None) -> Module:
        m = Module()
        command, turn, chunk_bytes = self.command, self.o.payload, self.build.chunk_bytes
        dense = delayed(m, command.opcode == Opcode.CONVOLUTION, "dense")
        run = Countdown("run", chunk_bytes)
        taps_across = Countdown("taps_across")
        taps_down = Countdown("taps_down")
        in_run = Signal(SIZE_BITS, reset_less=True)
        across = Signal(SIZE_BITS, reset_less=True)
        down = Signal(SIZE_BITS, reset_less=True)

        ends_tile = run.last & taps_across.last & taps_down.last
        m.d.comb += [
            self.o.valid.eq(self.i.valid),
            self.i.ready.eq(self.o.ready & ends_tile),
            turn.down.eq(down),
            turn.across.eq(across),
            turn.along.eq(Mux(dense, in_run, self.i.payload.channel)),
            turn.chunk.last_step.eq(run.taken - 1),
            turn.chunk.tile.eq(self.i.payload.tile),
        ]
        with m.If(~ends_tile):
            m.d.comb += turn.chunk.tile.ends.eq(Ends.NOTHING)

        turns: Value = self.o.ready
        for loop, total, offset, step in (
            (run, command.run, in_run, chunk_bytes),
            (taps_across, command.taps_across, across, command.tap_across),
            (taps_down, command.taps_down, down, command.tap_down),
        ):
            with m.If(~self.i.valid | turns):
                with m.If(~self.i.valid | loop.last):
                    loop.start(m, total)
                    m.d.sync += offset.eq(0)
                with m.Else():
                    loop.follow(m, loop)
                    m.d.sync += offset.eq(offset + step)
            turns &= loop.last
        return m


class Pixel:
    """An output pixel, by the `top` and `left` of its window."""

    def __init__(self, name: str) -> None:
        self.top = Signal(OFFSET, name=f"{name}_top", reset_less=True)
        self.left = Signal(OFFSET, name=f"{name}_left", reset_less=True)
        self.in_row = Countdown(f"{name}_in_row")

    def start(self, m: Module, command: data.View) -> None:
        m.d.sync += [self.top.eq(command.first_row), self.left.eq(command.first_column)]
        self.in_row.start(m, command.pixels_across)

    def copy(self, m: Module, other: Pixel) -> None:
        m.d.sync += [self.top.eq(other.top), self.left.eq(other.left)]
        self.in_row.copy(m, other.in_row)

    def follow(self, m: Module, other: Pixel, command: data.View) -> None:
        """Become the pixel after `other`."""
        with m.If(other.in_row.last):
            m.d.sync += self.top.eq(other.top + command.step_down)
            m.d.sync += self.left.eq(command.first_column)
            self.in_row.start(m, command.pixels_across)
        with m.Else():
            m.d.sync += [self.top.eq(other.top), self.left.eq(other.left + command.step_across)]
            self.in_row.follow(m, other.in_row)


class RowLoop(wiring.Component):
    """Gives the place that each row of a tile reads for each chunk."""

    def __init__(self, build: NpuBuild) -> None:
        self.build = build
        chunks, places = (stream.Signature(turn(build)) for turn in (_turn_of_taps, place_layout))
        super().__init__({"command": In(Command), "i": In(chunks), "o": Out(places)})

    def elaborate(self, platform: None) -> Module:
        m = Module()
        command, offered, place = self.command, self.i.payload, self.o.payload
        pixel, corner = Pixel("pixel"), Pixel("corner")  # `corner` is the strip's first
        rows = Countdown("rows", bits=len(offered.chunk.tile.rows))
        row = Signal(range(self.build.array.rows), reset_less=True)
        down = Signal(OFFSET, reset_less=True)
        right = Signal(OFFSET, reset_less=True)
        chunk = Signal(chunk_layout(self.build), reset_less=True)
        m.d.comb += [place.top.eq(pixel.top), place.down.eq(down)]
        m.d.comb += [place.left.eq(pixel.left), place.right.eq(right)]
        m.d.comb += [
            place.turn.row.eq(row),
            place.turn.ends_chunk.eq(rows.last),
            place.turn.chunk.eq(chunk),
        ]

        # Where the pixel goes after a chunk's last row. With neither, it goes back to the corner.
        to_next_strip = Signal()
        to_first_strip = Signal(init=1)
        with m.If(self.o.ready & (rows.last | ~self.o.valid)):
            with m.If(to_first_strip):
                pixel.start(m, command)
                corner.start(m, command)
            with m.Elif(to_next_strip):
                pixel.follow(m, pixel, command)
                corner.follow(m, pixel, command)
            with m.Else():
                pixel.copy(m, corner)

            m.d.comb += self.i.ready.eq(1)
            rows.start(m, offered.chunk.tile.rows)
            m.d.sync += [
                self.o.valid.eq(self.i.valid),
                row.eq(0),
                down.eq(offered.down),
                right.eq(offered.across + offered.along),
                chunk.eq(offered.chunk),
                to_next_strip.eq(self.i.valid & (offered.chunk.tile.ends == Ends.PIXELS)),
                to_first_strip.eq(self.i.valid & (offered.chunk.tile.ends == Ends.GROUP)),
            ]
        with m.Elif(self.o.ready):
            pixel.follow(m, pixel, command)
            rows.follow(m, rows)
            m.d.sync += row.eq(row + 1)
        return m


class Walker(wiring.Component):
    """The three loops, one inside the other."""

    def __init__(self, build: NpuBuild) -> None:
        self.build = build
        super().__init__({"command": In(Command), "o": Out(stream.Signature(place_layout(build)))})

    def elaborate(self, platform: None) -> Module:
        m = Module()
        m.submodules.tiles = tiles = TileLoop(self.build)
        m.submodules.taps = taps = TapLoop(self.build)
        m.submodules.rows = rows = RowLoop(self.build)
        m.d.comb += [loop.command.eq(self.command) for loop in (tiles, taps, rows)]
        for name, outer, inner in (("to_taps", tiles, taps), ("to_rows", taps, rows)):
            m.submodules[name] = relay = Relay(outer.o.payload.shape())
            wiring.connect(m, outer.o, relay.i)
            wiring.connect(m, relay.o, inner.i)
        wiring.connect(m, rows.o, wiring.flipped(self.o))
        return m
