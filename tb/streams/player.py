"""Driving a top's streams from cocotb, with one coroutine for all of them, for speed.

On each clock it reads and writes bits as text, through cocotb's handles to the simulator. Making
cocotb's value objects would add a tenth to the time of the whole simulation.
"""

import struct
from collections import deque
from typing import Any

from cocotb import simulator
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge, RisingEdge

from ...rtl.ports import Ports, Stream
from .playback import Playback
from .protocol import MORE_TO_COME, NEVER, QUIET_CLOCKS, Breach, Reply, Reset, StreamCounts

CLOCK_NS = 10
_DEPOSIT = 0
_LEVELS = {"0": False, "1": True}

Write = tuple[Any, str]
"""A signal's handle, and its new bits."""


def _write_all(writes: list[Write]) -> None:
    for signal, bits in writes:
        signal.set_signal_val_binstr(_DEPOSIT, bits)


class _Port:
    """A stream's signals, and where each lies in a packed beat."""

    def __init__(self, dut: Any, stream: Stream, bit: int) -> None:
        self.valid, self.ready = (dut[f"{stream.name}_t{n}"]._handle for n in ("valid", "ready"))
        self.stall_mask = 1 << bit
        self.fields: list[tuple[Any, int, int, str]] = []
        self.size = 0
        for name, width in stream.signals.items():
            self.fields.append((dut[name]._handle, 8 * self.size, (1 << width) - 1, f"0{width}b"))
            self.size += (width + 7) // 8
        self.beats = self.gaps = self.waits = 0
        self.active = False  # the level that the bench drives on valid, or on ready


class _Source(_Port):
    def __init__(self, dut: Any, stream: Stream, bit: int) -> None:
        super().__init__(dut, stream, bit)
        self.queue: deque[int] = deque()
        self.offering = False
        self.driven = 0
        for name in (f"{stream.name}_tvalid", *stream.signals):
            dut[name].value = 0

    def load(self, beats: bytes) -> None:
        starts = range(0, len(beats), self.size)
        self.queue.extend(int.from_bytes(beats[i : i + self.size], "little") for i in starts)

    def offer(self, stalled: int, writes: list[Write]) -> None:
        """Drive the next beat or, in a stall, its inverse, which the RTL must ignore."""
        if self.queue:
            self.offering = not stalled
            self.gaps += not self.offering
            beat = ~self.queue[0] if stalled else self.queue.popleft()
            changed, self.driven = beat ^ self.driven, beat
            for signal, offset, mask, binary in self.fields:
                if changed >> offset & mask:
                    writes.append((signal, format(beat >> offset & mask, binary)))
        if self.offering != self.active:
            self.active = self.offering
            writes.append((self.valid, "01"[self.active]))


class CocotbPlayer:
    """Plays packed beats into `dut`, records what comes out, and checks the handshake."""

    def __init__(self, dut: Any, ports: Ports) -> None:
        self.dut, self.ports = dut, ports
        Clock(dut.clk, CLOCK_NS, "ns", impl="gpi").start(start_high=False)

    async def run(self, playback: Playback) -> None:
        for request in playback.requests():
            if isinstance(request, Reset):
                await self.reset(*request)
            else:
                playback.receive(await self.play(*request))

    async def reset(self, patience: int, pattern: bytes) -> None:
        """Reset for one clock. After `patience` clocks with no beat moving, the RTL has hung."""
        self.patience, self.pattern = patience, pattern
        self.sources = [_Source(self.dut, s, bit) for bit, s in enumerate(self.ports.inputs)]
        self.sink = _Port(self.dut, self.ports.output, len(self.sources))
        self.clock, self.first_clock, self.moved_at = 0, NEVER, 0
        self.waiting_beat: int | None = None
        self.dut[f"{self.ports.output.name}_tready"].value = 0
        self.dut.rst.value = 1
        await RisingEdge(self.dut.clk)
        await FallingEdge(self.dut.clk)
        self.dut.rst.value = 0
        valid = self.sink.valid.get_signal_val_binstr() == "1"
        self.breach = Breach.VALID_IN_RESET if valid else Breach.NONE

    async def play(self, blocks: list[bytes], beats_out: int, stop_at: int) -> Reply:
        for source, block in zip(self.sources, blocks, strict=True):
            source.load(block)
        beats: list[int] = []
        clocks: list[int] = []
        counters = [0] * len(self.ports.counters)
        try:
            self.breach = self.breach or await self._run(beats, clocks, beats_out, stop_at)
            counters = [int(self.dut[name].value) for name in self.ports.counters]
        except KeyError, ValueError:  # a level or a number with X or Z in it
            self.breach = Breach.UNKNOWN_BITS
        return Reply(
            self.breach,
            self.clock,
            self.first_clock,
            [StreamCounts(p.beats, p.gaps, p.waits) for p in (*self.sources, self.sink)],
            counters,
            b"".join(beat.to_bytes(self.sink.size, "little") for beat in beats),
            struct.pack(f"<{len(clocks)}Q", *clocks),
        )

    def _is_starved(self) -> bool:
        return not all(source.offering or source.queue for source in self.sources)

    async def _run(self, beats: list[int], clocks: list[int], beats_out: int, stop: int) -> Breach:
        sources, sink, edge = self.sources, self.sink, RisingEdge(self.dut.clk)
        while self.clock < stop:
            if sink.beats > beats_out or sink.beats > self.patience * (sources[0].beats + 1):
                return Breach.FLOOD
            idle = self.clock - self.moved_at
            if beats_out == MORE_TO_COME and self._is_starved():
                break
            if sink.beats == beats_out and idle >= QUIET_CLOCKS and self.waiting_beat is None:
                break
            if idle > self.patience:
                return Breach.HANG

            stalls = self.pattern[self.clock % len(self.pattern)]
            writes: list[Write] = []
            for source in sources:
                if not source.offering:
                    source.offer(stalls & source.stall_mask, writes)
            if sink.active == bool(stalls & sink.stall_mask):
                sink.active = not sink.active
                writes.append((sink.ready, "01"[sink.active]))
            sink.gaps += not sink.active
            if writes:  # once the registers have taken the old values, as cocotb does it
                simulator.register_rwsynch_callback(_write_all, writes)

            await edge
            self.clock += 1

            for source in sources:
                if source.offering and _LEVELS[source.ready.get_signal_val_binstr()]:
                    source.offering = False
                    source.beats += 1
                    self.moved_at = self.clock
                    if self.first_clock == NEVER:
                        self.first_clock = self.clock
                else:
                    source.waits += source.offering
            beat = None
            if _LEVELS[sink.valid.get_signal_val_binstr()]:
                beat = sum(int(f[0].get_signal_val_binstr(), 2) << f[1] for f in sink.fields)
            if self.waiting_beat not in (None, beat):
                return Breach.RETRACTED
            self.waiting_beat = None if sink.active else beat
            if beat is not None and sink.active:
                beats.append(beat)
                clocks.append(self.clock)
                sink.beats += 1
                self.moved_at = self.clock
            else:
                sink.waits += beat is not None
        return Breach.NONE
