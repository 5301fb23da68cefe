"""cocotb benches that drive the NPU as an SoC would: by cocotbext-axi's AXI-Lite master and RAM."""

import json
import logging
import os
from dataclasses import asdict, replace
from itertools import cycle
from typing import Any, Self

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.axi import AxiBus, AxiLiteBus, AxiLiteMaster, AxiRam, AxiResp

from ...model.network.ops.mac_layers import MacLayer
from ...rtl.npu.build import MODULE, NpuBuild
from ...rtl.npu.registers import REGISTERS, Access, Cause, constants
from ...rtl.ports import Build
from ..streams.player import CLOCK_NS
from .image import Image
from .layer_jobs import Damage, LayerJob, lay_out
from .protocol import Ending
from .stimulus import random_call
from .verdict import judge

_LAYER_CYCLES = 500
_STALL = 0.3
bench = cocotb.test(timeout_time=200_000 * CLOCK_NS, timeout_unit="ns")


def bench_environment(build: NpuBuild, seed: int, lists: int) -> dict[str, str]:
    settings = {"build": asdict(build), "seed": seed, "lists": lists}
    return {"QMAC_NPU_BENCH": json.dumps(settings)}


class Soc:
    """The NPU with a processor and a RAM, which stall at random on all ten channels.

    The RAM answers with an error outside the image that was last loaded.
    """

    def __init__(self, dut: Any) -> None:
        settings = json.loads(os.environ["QMAC_NPU_BENCH"])
        self.build = NpuBuild(Build(**settings["build"].pop("array")), **settings["build"])
        self.dut, self.lists = dut, settings["lists"]
        self.rng = np.random.default_rng(settings["seed"])
        logging.getLogger(f"cocotb.{MODULE}").setLevel(logging.ERROR)
        self.cpu = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axi"), dut.clk, dut.rst)
        self.ram = AxiRam(AxiBus.from_prefix(dut, "m_axi"), dut.clk, dut.rst, size=1 << 32)
        self.mapped = range(0)
        self.ram.read_if._read = self._checked(self.ram.read_if._read)
        self.ram.write_if._write = self._checked(self.ram.write_if._write)
        for end in (self.cpu, self.ram):
            reads, writes = end.read_if, end.write_if
            channels = [reads.ar_channel, reads.r_channel]
            for channel in (*channels, writes.aw_channel, writes.w_channel, writes.b_channel):
                channel.set_pause_generator(cycle((self.rng.random(101) < _STALL).tolist()))

    @classmethod
    async def powered(cls, dut: Any) -> Self:
        dut.rst.value = 1
        Clock(dut.clk, CLOCK_NS, "ns", impl="gpi").start(start_high=False)
        soc = cls(dut)
        await soc.reset()
        return soc

    async def reset(self) -> None:
        self.dut.rst.value = 1
        await ClockCycles(self.dut.clk, 2)
        self.dut.rst.value = 0
        await RisingEdge(self.dut.clk)

    def jobs(self, count: int) -> list[LayerJob]:
        calls = (random_call(self.rng, self.build, _LAYER_CYCLES) for _ in range(count))
        base = 4096 - 16 * int(self.rng.integers(64))
        return [LayerJob(call, int(self.rng.integers(17)), base) for call in calls]

    async def read(self, name: str) -> int:
        return int(await self.cpu.read_dword(REGISTERS[name].offset))

    async def status(self) -> dict[str, int]:
        return REGISTERS["status"].unpack(await self.read("status"))

    async def write(self, name: str, word: int = 0, **fields: int) -> None:
        await self.cpu.write_dword(REGISTERS[name].offset, word | REGISTERS[name].pack(**fields))

    async def start(self, image: Image, skew: int = 0) -> None:
        self.mapped = range(image.base, image.base + len(image.memory))
        self.ram.write(image.base, image.memory)
        await self.write("control", acknowledge=1)
        await self.write("interrupt", enable=1)
        await self.write("commands", image.commands_address + skew)
        await self.write("count", image.count)
        await self.write("control", start=1)

    async def finish(self) -> Ending:
        if not self.dut.irq.value:
            await RisingEdge(self.dut.irq)
        memory = bytes(self.ram.read(self.mapped.start, len(self.mapped)))
        status = await self.status()
        assert (status["busy"], status["done"]) == (0, 1)
        names = ("completed", "cycles", "overflows", "acc_overflows")
        completed, cycles, overflows, acc_overflows = [await self.read(name) for name in names]
        cause = Cause(status["cause"])
        return Ending(cause, completed, cycles, overflows, acc_overflows, 0, 0, memory)

    async def check(self, jobs: list[LayerJob]) -> None:
        image = lay_out(jobs, self.build)
        await self.start(image)
        verdict = judge(jobs, image, await self.finish())
        assert not verdict.cause, f"{verdict.cause}: {verdict.detail}"

    def _checked(self, access: Any) -> Any:
        async def checked(address: int, rest: Any) -> Any:
            if address not in self.mapped:
                raise LookupError(f"there is no memory at {address:#x}")
            return await access(address, rest)

        return checked


@bench
async def registers(dut: Any) -> None:
    soc = await Soc.powered(dut)
    fixed = constants(soc.build)
    for name, register in REGISTERS.items():
        assert await soc.read(name) == fixed.get(name, 0), name
        answer = await soc.cpu.write(register.offset, bytes(4))
        assert answer.resp == (AxiResp.SLVERR if register.access is Access.READ else AxiResp.OKAY)
    assert (await soc.cpu.read(0xFC, 4)).resp == AxiResp.SLVERR
    await soc.write("count", 0x11223344)
    await soc.cpu.write(REGISTERS["count"].offset + 2, b"\xff")
    assert await soc.read("count") == 0x11FF3344

    # An empty list ends at once. The interrupt follows `done`, while it is enabled.
    await soc.write("count", 0)
    await soc.write("control", start=1)
    for orders, done, irq in (
        ({"name": "interrupt", "enable": 0}, 1, 0),
        ({"name": "interrupt", "enable": 1}, 1, 1),
        ({"name": "control", "acknowledge": 1}, 0, 0),
    ):
        await soc.write(**orders)  # type: ignore[arg-type]
        assert await soc.status() == {"busy": 0, "done": done, "cause": Cause.NONE}
        assert dut.irq.value == irq


@bench
async def layers(dut: Any) -> None:
    soc = await Soc.powered(dut)
    for _ in range(soc.lists):
        await soc.check(soc.jobs(3))


@bench
async def faults(dut: Any) -> None:
    """Each fault stops a run with its cause, and the next run needs no reset."""
    soc = await Soc.powered(dut)
    job = next(
        j
        for j in soc.jobs(40)
        if isinstance(j.call.operator, MacLayer) and j.expected.values.size > 1
    )
    for damage in reversed(Damage):
        await soc.check([replace(job, damage=damage)])
    await soc.start(lay_out([job], soc.build), skew=64)
    assert (await soc.finish()).cause is Cause.MISALIGNED
    await soc.start(lay_out([job], soc.build), skew=1 << 20)
    assert (await soc.finish()).cause is Cause.READ_ERROR


@bench
async def interruptions(dut: Any) -> None:
    """A reset or an abort at any time leaves it fit to run again, and a second start is ignored."""
    soc = await Soc.powered(dut)
    for _ in range(soc.lists):
        jobs = soc.jobs(3)
        image = lay_out(jobs, soc.build)
        await soc.start(image)
        await ClockCycles(dut.clk, int(soc.rng.integers(1, 200)))
        await soc.reset()
        assert await soc.status() == {"busy": 0, "done": 0, "cause": Cause.NONE}

        await soc.start(image)
        await ClockCycles(dut.clk, int(soc.rng.integers(1, 200)))
        await soc.write("control", abort=1)
        end = await soc.finish()
        assert end.cause is Cause.ABORTED
        assert image.first_stray(end.memory) is None

        await soc.start(image)
        await soc.write("count", 0)
        await soc.write("control", start=1)
        verdict = judge(jobs, image, await soc.finish())
        assert not verdict.cause, f"{verdict.cause}: {verdict.detail}"
