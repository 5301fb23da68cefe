"""The simulated memory under cocotb. It keeps the same time as sim/engines/npu/axi_memory.h."""

from collections import deque
from dataclasses import dataclass
from typing import Any

from .protocol import CHANNELS, NpuRequest

_OKAY, _NO_SUCH_ADDRESS = 0, 3


@dataclass
class Burst:
    address: int
    beats: int
    due: int = 0
    response: int = _OKAY


class AxiMemory:
    """Answers `latency` clocks after an address or a burst's last write, and moves a beat a clock.

    Reads and writes share that beat, and writes go first. The NPU's outputs are registers and it
    is always ready for a response, so all of a clock's transfers are known before its edge.
    """

    def __init__(self, dut: Any, request: NpuRequest) -> None:
        self.dut, self.request, self.bytes = dut, request, bytearray(request.memory)
        self.width = len(dut.m_axi_wdata) // 8
        self.now = self.beats_read = self.beats_written = 0
        self.reads, self.writes, self.answers = deque[Burst](), deque[Burst](), deque[Burst]()
        self._driven: dict[str, int] = {}

    def step(self) -> None:
        """Look at the NPU between two edges, and drive what the next edge will see."""
        dut, stalls, due = self.dut, self.request.stalls, self.now + self.request.latency
        mask = stalls[self.now % len(stalls)]
        ar, r, aw, w, b = (not mask >> bit & 1 for bit in range(len(CHANNELS)))
        if ar and dut.m_axi_arvalid.value:
            self.reads.append(
                Burst(int(dut.m_axi_araddr.value), int(dut.m_axi_arlen.value) + 1, due)
            )
        if aw and dut.m_axi_awvalid.value:
            self.writes.append(Burst(int(dut.m_axi_awaddr.value), int(dut.m_axi_awlen.value) + 1))
        w = w and bool(self.writes) and bool(dut.m_axi_wvalid.value)
        r = r and not w and bool(self.reads) and self.reads[0].due <= self.now
        b = b and bool(self.answers) and self.answers[0].due <= self.now
        self._drive(arready=ar, awready=aw, wready=w, rvalid=r, bvalid=b)
        if w:
            self._write(due)
        if r:
            self._read()
        if b:
            self._drive(bresp=self.answers.popleft().response)
        self.now += 1

    def _read(self) -> None:
        burst = self.reads[0]
        start = self._next_word(burst)
        word = b"" if start is None else self.bytes[start : start + self.width]
        response = _NO_SUCH_ADDRESS if start is None else _OKAY
        self._drive(rdata=int.from_bytes(word, "little"), rresp=response, rlast=not burst.beats)
        self.beats_read += 1
        if not burst.beats:
            self.reads.popleft()

    def _write(self, due: int) -> None:
        burst = self.writes[0]
        if (start := self._next_word(burst)) is None:
            burst.response = _NO_SUCH_ADDRESS
        else:
            word, strobes = int(self.dut.m_axi_wdata.value), int(self.dut.m_axi_wstrb.value)
            for index, byte in enumerate(word.to_bytes(self.width, "little")):
                if strobes >> index & 1:
                    self.bytes[start + index] = byte
        self.beats_written += 1
        if not burst.beats:
            burst.due = due
            self.answers.append(self.writes.popleft())

    def _next_word(self, burst: Burst) -> int | None:
        start = burst.address - self.request.base
        burst.address, burst.beats = burst.address + self.width, burst.beats - 1
        return start if 0 <= start <= len(self.bytes) - self.width else None

    def _drive(self, **values: int) -> None:
        for name, value in values.items():
            if self._driven.get(name) != value:
                self._driven[name] = value
                getattr(self.dut, f"m_axi_{name}").value = int(value)
