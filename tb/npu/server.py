"""The cocotb test behind the NPU's engine: it runs whatever a session sends down a pipe."""

from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, FallingEdge

from ...rtl.npu.build import CONTROL_PINS, NpuBuild, read_pins, write_pins
from ..streams.player import CLOCK_NS
from ..streams.protocol import session_pipes
from .memory import AxiMemory
from .protocol import NpuReply, NpuRequest

RESET_CLOCKS = 2


class Processor:
    """A processor that runs one request, clock for clock as sim/engines/npu/system.cpp does."""

    def __init__(self, dut: Any, request: NpuRequest) -> None:
        self.dut, self.request, self.memory = dut, request, AxiMemory(dut, request)
        self._edge = FallingEdge(dut.clk)

    async def run(self) -> NpuReply:
        dut, memory = self.dut, self.memory
        dut.rst.value, dut.m_axi_rvalid.value, dut.m_axi_bvalid.value = 1, 0, 0
        await ClockCycles(dut.clk, RESET_CLOCKS)
        await self._edge
        dut.rst.value = 0
        for offset, word in self.request.writes:
            await self._write(offset, word)
        while not dut.irq.value and memory.now < self.request.limit:
            await self._tick()
        moved = bool(dut.irq.value), memory.beats_read, memory.beats_written
        contents = bytes(memory.bytes)  # all must have been written by the time of the interrupt
        return NpuReply(
            *moved, [await self._read(offset) for offset in self.request.reads], contents
        )

    async def _tick(self) -> None:
        self.memory.step()
        await self._edge

    async def _write(self, offset: int, word: int) -> None:
        dut = self.dut
        dut.s_axi_awaddr.value, dut.s_axi_wdata.value = offset, word
        dut.s_axi_awvalid.value = dut.s_axi_wvalid.value = 1
        while not dut.s_axi_bvalid.value:
            await self._tick()
        dut.s_axi_awvalid.value = dut.s_axi_wvalid.value = 0
        await self._tick()

    async def _read(self, offset: int) -> int:
        dut = self.dut
        dut.s_axi_araddr.value, dut.s_axi_arvalid.value = offset, 1
        while not dut.s_axi_rvalid.value:
            await self._tick()
        dut.s_axi_arvalid.value, word = 0, int(dut.s_axi_rdata.value)
        await self._tick()
        return word


@cocotb.test()
async def serve(dut: Any) -> None:
    masters = read_pins(NpuBuild()).inputs | write_pins(NpuBuild()).inputs
    for prefix, names in (("s_axi", CONTROL_PINS.inputs), ("m_axi", masters)):
        for name in names:
            getattr(dut, f"{prefix}_{name}").value = 0
    dut.s_axi_bready.value, dut.s_axi_rready.value, dut.s_axi_wstrb.value = 1, 1, 0b1111
    Clock(dut.clk, CLOCK_NS, "ns", impl="gpi").start(start_high=False)
    with session_pipes() as (requests, replies):
        while True:
            replies.flush()
            (await Processor(dut, NpuRequest.read(requests)).run()).write(replies)
