"""One command's way through the loader, the stepper and the drainer, with no data."""

from collections import deque
from collections.abc import Sequence
from itertools import islice

from ....rtl.npu.build import BURST_BYTES, BURSTS_IN_FLIGHT, QUEUE_PIECES, NpuBuild
from ....rtl.npu.commands import COMMAND_BYTES
from ..geometry import Loops
from ..planning import Addresses
from ..rough_cycles import clocks_per_byte
from . import delays
from .bus import Clocks, TimedBuffer, TimedBus, TimedWriter, wait
from .gaps import GapClocks
from .walk import ChunkTerms, Gap, Walk, WalkedTile

_QUIET_CLOCKS = 32  # if nothing moves for this long after a chunk, all are waiting for the memory
_ROOM = QUEUE_PIECES - delays.QUEUE_RESERVE
# A stretch's length, in trips to the memory with all bursts in flight. A short one will do if no
# part waits for the memory in it. Stalls come and go, so it takes a long one to find their mean.
_SHORT_TRIPS, _LONG_TRIPS = 3, 40
_Corrected = Sequence[tuple[Gap, float]]  # gaps, each with what `GapClocks.load` gave for it


class TimedLayer:
    """Each part is a generator, in which a `yield` waits for a clock."""

    def __init__(self, loops: Loops, build: NpuBuild, latency: int, addresses: Addresses) -> None:
        self.loops, self.build, self.latency = loops, build, latency
        self.output = addresses.output
        capacities, ahead = build.capacities, build.ahead
        self.input = TimedBuffer(
            build,
            addresses.input,
            loops.input_bytes,
            capacities.input,
            build.input_read_bytes,
            loops.input_ahead,
            loops.input_leaps,
        )
        self.weights = TimedBuffer(
            build,
            addresses.weights,
            loops.weights_bytes,
            capacities.weights,
            build.depthwise_channels,
            ahead.weights,
        )
        self.parameters = TimedBuffer(
            build,
            addresses.parameters,
            loops.parameters_bytes,
            capacities.parameters,
            build.record_bytes,
            ahead.parameters,
        )
        self.writer = TimedWriter(build, latency, loops.raw)
        self.bus = TimedBus((self.parameters, self.weights, self.input), self.writer, latency)
        self.walk = Walk(loops, build, lambda: self.bus.now, self._long_enough)

        # What the loader has announced, each with the clock from which it can be used.
        self.chunks: deque[tuple[int, _Corrected, WalkedTile, ChunkTerms]] = deque()
        self.tiles: deque[tuple[int, list[Gap], WalkedTile]] = deque()
        self.free_slots = deque([0] * delays.SLOTS)
        """The clock from which each is free."""
        self.has_results = self.all_loaded = False
        self.moved = 0
        """The last clock on which a chunk or a tile went on."""
        self.starved = 0
        """The last clock on which a part waited for the memory."""
        self.gaps = GapClocks(self.input, clocks_per_byte(loops.input_ahead, build, latency))

    def cycles(self) -> int:
        bus, writer = self.bus, self.writer
        memory = bus.answer()
        # In a clock, each part sees what those before it did. All stop when the drainer ends.
        parts = [memory, self._drain(), self._step(), self._load()]
        clocks = zip(*parts, *(each.fetch() for each in bus.buffers), bus.ask(), strict=False)
        while list(islice(clocks, _QUIET_CLOCKS)):
            if bus.now - max(self.moved, bus.last_read) > self.build.chunk_bytes + _QUIET_CLOCKS:
                self.gaps.stalls += bus.skip_waiting()
        while bus.bursts:  # what was fetched early, and never needed, must arrive too
            bus.skip_waiting()
            next(memory)
        end = max(writer.answered[-1], bus.last_read)
        command = delays.COMMAND + self.latency + COMMAND_BYTES // self.build.bus_bytes
        return round(command + self.gaps.total + end + delays.END)

    def _long_enough(self, began: int) -> bool:
        now = self.bus.now
        trip = self.latency + BURSTS_IN_FLIGHT * BURST_BYTES // self.build.bus_bytes
        # A writer that falls behind takes a while to hold up the others, but its queue shows it.
        keeps_up = self.writer.level(now) < _ROOM // 4
        is_calm = keeps_up and now - max(began, self.starved) >= _SHORT_TRIPS * trip
        return is_calm or now - began >= _LONG_TRIPS * trip

    def _starve(self) -> None:
        """Note that a part waits for a read on this clock."""
        self.gaps.stalls += self.starved < self.bus.now
        self.starved = self.bus.now

    def _load(self) -> Clocks:
        bus, holds, slots, walk = self.bus, self.input.holds, self.free_slots, self.walk
        size = self.loops.input_bytes
        tile_gaps: list[Gap] = []
        yield from wait(delays.FIRST_READ)
        for tile, terms in walk:
            gaps = [(gap, self.gaps.load(gap)) for gap in walk.gaps] if walk.gaps else ()
            tile_gaps += walk.gaps
            walk.gaps.clear()
            down, right, _, ends_tile = terms
            for top, start in tile.corners:
                # A row of padding needs no input.
                while 0 <= top + down < size and not holds(start + down + right):
                    self._starve()
                    yield
                while not (slots and slots[0] <= bus.now):
                    yield
                self.moved = read = bus.now
                yield
            slots.popleft()
            self.chunks.append((read + delays.LOAD_TO_STEP, gaps, tile, terms))
            if ends_tile:
                self.tiles.append((read + delays.LOAD_TO_DRAIN, tile_gaps, tile))
                tile_gaps = []
        self.all_loaded = True
        while True:
            yield

    def _step(self) -> Clocks:
        bus, holds, chunks = self.bus, self.weights.holds, self.chunks
        ended = 0
        while True:
            while not (chunks and chunks[0][0] <= bus.now):
                yield
            _, gaps, tile, terms = chunks.popleft()
            for gap, correction in gaps:
                self.weights.skip(gap.turns * gap.strides.weights)
                self.gaps.step(gap, correction, ended)
            left = len(terms.steps)
            for offset in terms.steps:
                while not holds(tile.weights + offset):
                    self._starve()
                    yield
                if left := left - 1:
                    yield
            if terms.ends_tile:  # its last step overwrites the results of the tile before
                while self.has_results:
                    yield
                self.has_results = True
            self.moved = ended = bus.now
            self.free_slots.append(ended + delays.STEP_TO_LOAD)
            yield

    def _drain(self) -> Clocks:
        """It ends when the writer has taken the last piece."""
        bus, writer, holds, tiles = self.bus, self.writer, self.parameters.holds, self.tiles
        lanes, step, width = self.build.array.lanes, self.loops.output_step, self.loops.result_bytes
        while tiles or not self.all_loaded:
            while not (tiles and tiles[0][0] <= bus.now):
                yield
            _, gaps, tile = tiles.popleft()
            for gap in gaps:
                self.parameters.skip(gap.turns * gap.strides.parameters)
                writer.skip(gap.turns * gap.strides.output)
            for pixel in tile.pixels:
                for channel, record in zip(tile.channels[::lanes], tile.records, strict=True):
                    while not (holds(record) and self.has_results):
                        if self.has_results:
                            self._starve()
                        yield
                    while writer.level(bus.now) >= _ROOM:
                        self.starved = bus.now
                        yield
                    size = width * min(lanes, tile.channels.stop - channel)
                    writer.collect(bus.now, self.output + pixel * step + channel * width, size)
                    self.moved = bus.now
                    yield
            self.has_results = False
        writer.close_piece(bus.now)
        while bus.now < writer.taken[-1] + delays.QUEUE:
            yield
