"""When bytes cross the bus: the fetchers, the reader, the writer and the memory, with no data.

A part is a generator, in which each `yield` waits for a clock.
"""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import repeat

from ....rtl.npu.build import (
    BURST_BYTES,
    BURSTS_IN_FLIGHT,
    LEAP_BYTES,
    URGENT_BYTES,
    WRITES_IN_FLIGHT,
    NpuBuild,
)
from . import delays

Clocks = Iterator[None]
_FAR = 1 << 60


def wait(clocks: int) -> Clocks:
    return repeat(None, clocks)


class TimedBuffer:
    """A window on the `size` bytes at `base`. The names are those of rtl/npu/fetcher.py."""

    def __init__(
        self,
        build: NpuBuild,
        base: int,
        size: int,
        capacity: int,
        width: int,
        ahead: int,
        leaps: bool = False,
    ) -> None:
        self.base, self.size, self.capacity, self.width = base, size, capacity, width
        self.bus_bytes, self.reach = build.bus_bytes, ahead + width
        self.leap = LEAP_BYTES if leaps else capacity
        self.wanted = self.words_due = 0
        self.lowest: int
        self.asking = False
        self.rests = 0
        """How often it has had nothing to fetch, or has started again."""
        self._restart()

    def holds(self, offset: int) -> bool:
        """Whether a read at `offset` is granted now. The fetcher works towards it if not."""
        self.wanted = offset
        return self.lowest <= offset <= self.highest

    def fetch(self) -> Clocks:
        yield from wait(delays.FIRST_LOOK)
        while True:
            wanted = self.wanted
            leaps = wanted - self.asked > self.leap and wanted > self.highest
            if wanted < self.lowest or leaps:
                self.lowest, self.rests = _FAR, self.rests + 1
                yield from wait(delays.LOOK_TO_RESTART + leaps)
                while self.words_due:
                    yield
                yield from wait(delays.RESTART_TO_LOOK)
                self._restart()
            elif self.asked < wanted + self.reach and self.asked < self.size:
                yield
                if self.wanted < self.lowest:  # that is seen a clock sooner, so it still wins
                    continue
                yield from wait(delays.LOOK_TO_ASK - 1)
                self.asking = True
                while self.asking:
                    yield
                yield from wait(delays.ASK_TO_LOOK - 1)
            else:
                self.rests += 1
                yield

    def take_burst(self) -> int:
        """The words that it asks for."""
        burst = BURST_BYTES - (self.base + self.asked) % BURST_BYTES
        words = -(-min(burst, self.size - self.asked) // self.bus_bytes)
        self.asking, self.words_due = False, self.words_due + words
        self._move(asked=burst)
        return words

    def receive(self) -> None:
        self.words_due -= 1
        self.arrived += self.bus_bytes
        self.highest = _FAR if self.arrived >= self.size else self.arrived - self.width

    def skip(self, size: int) -> int:
        """Go on as if the reads had gone `size` bytes further. It gives the bytes fetched."""
        self.wanted += size
        lowest, fetched = self.lowest, self.fetch_early(size)
        if self.leap < self.capacity:  # it keeps starting again, so it holds nothing older
            self.lowest = max(self.lowest, lowest + fetched)
        return fetched

    def fetch_early(self, size: int) -> int:
        """Take up to `size` more bytes in no time, in whole bursts, and say how many."""
        end = min(self.wanted + self.reach + BURST_BYTES, self.size)
        size = max(0, min(size, end - 1 - self.asked)) // BURST_BYTES * BURST_BYTES
        self._move(asked=size, arrived=size)
        return size

    def _restart(self) -> None:
        start = max(0, self.wanted)
        self.asked = self.arrived = self.start = start - (self.base + start) % self.bus_bytes
        self.lowest = self.start if self.start > 0 else -_FAR
        self._move()

    def _move(self, asked: int = 0, arrived: int = 0) -> None:
        self.asked += asked
        self.arrived += arrived
        if (oldest := self.asked - self.capacity + BURST_BYTES) > self.start:
            self.lowest = max(self.lowest, oldest)
        self.highest = _FAR if self.arrived >= self.size else self.arrived - self.width


class TimedWriter:
    """The collector and the writer. Writes go first on the bus, so their times follow at once."""

    def __init__(self, build: NpuBuild, latency: int, raw: bool) -> None:
        self.build, self.latency, self.raw = build, latency, raw
        self.beats: set[int] = set()
        """The clocks on which it has the bus."""
        # For each piece: when it joins the queue, when it leaves it, and when memory answers.
        self.queued: list[int] = []
        self.taken: list[int] = []
        self.answered: list[int] = []
        self._start = self._end = self._loaded = self._sent = 0
        self._is_whole = False

    def level(self, now: int) -> int:
        """The pieces in the queue, as the drainer sees it."""
        seen = now - delays.QUEUE
        return bisect_right(self.queued, seen) - bisect_right(self.taken, seen)

    def collect(self, now: int, address: int, size: int) -> None:
        """Take a beat of results that is granted `now`. Neighbours join into one piece."""
        is_open = self._is_whole and self._end - self._start < self.build.piece_bytes
        if not (is_open and address == self._end):
            self.close_piece(now)
            self._start = address
        self._end = address + size
        self._is_whole = size == self.build.array.lanes and not self.raw

    def skip(self, size: int) -> None:
        """Go on as if `size` more bytes had adjoined, so that the pieces start where they would."""
        if self._is_whole:
            filled = (self._end + size - self._start - 1) % self.build.piece_bytes + 1
            self._end += size
            self._start = self._end - filled

    def close_piece(self, now: int) -> None:
        if self._end == self._start:
            return
        # The queue, the writer's one place, and its sender each take one piece at a time.
        self.queued.append(now + delays.DRAIN_TO_PIECE)
        self.taken.append(max(self.queued[-1] + delays.QUEUE, self._loaded + 1))
        self._loaded = max(self.taken[-1], self._sent) + 1
        first = self._loaded + 1
        if len(self.answered) >= WRITES_IN_FLIGHT:
            first = max(first, self.answered[-WRITES_IN_FLIGHT] + 1)
        bus_bytes = self.build.bus_bytes
        self._sent = first + (self._end - 1) // bus_bytes - self._start // bus_bytes
        self.beats.update(range(first + 1, self._sent + 2))
        self.answered.append(self._sent + 1 + self.latency)


class TimedBus:
    """The reader and the memory, which also keeps the time. Earlier `buffers` go first."""

    def __init__(self, buffers: Sequence[TimedBuffer], writer: TimedWriter, latency: int) -> None:
        self.buffers, self.writer, self.latency = buffers, writer, latency
        self.now, self.last_read = -1, 0
        self.bursts: deque[tuple[int, TimedBuffer, int]] = deque()
        """Those in flight: when each is due, who asked, and for how many words."""
        self._words_done = 0

    def ask(self) -> Clocks:
        parameters, weights, codes = self.buffers
        while True:
            asked = parameters.asking or weights.asking or codes.asking
            if asked and len(self.bursts) < BURSTS_IN_FLIGHT:
                asking = [buffer for buffer in self.buffers if buffer.asking]
                urgent = [each for each in asking if each.asked - each.wanted < URGENT_BYTES]
                buffer = (urgent or asking)[0]
                due = self.now + delays.ASK_TO_BUS + self.latency
                self.bursts.append((due, buffer, buffer.take_burst()))
                yield from wait(delays.ASK_TO_BUS - 1)
            yield

    def answer(self) -> Clocks:
        bursts, writes = self.bursts, self.writer.beats
        on_the_way: deque[TimedBuffer | None] = deque([None] * delays.BUS_TO_GRANT)
        while True:
            self.now = now = self.now + 1
            if bursts and self._words_done == bursts[0][2]:
                bursts.popleft()
                self._words_done = 0
            if bursts and bursts[0][0] <= now and now not in writes:
                self._words_done, self.last_read = self._words_done + 1, now
                on_the_way.append(bursts[0][1])
            else:
                on_the_way.append(None)
            if buffer := on_the_way.popleft():
                buffer.receive()
            yield

    def skip_waiting(self) -> int:
        """Move the time on to just before the memory next ends a wait, and say by how much."""
        taken = self.writer.taken
        following = bisect_right(taken, self.now - delays.QUEUE)
        events = taken[following : following + 1]
        if self.bursts:
            events.append(self.bursts[0][0])
        clocks = max(0, min(events, default=0) - 1 - self.now)
        self.now += clocks
        return clocks
