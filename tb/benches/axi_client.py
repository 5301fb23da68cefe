"""A bench that drives the accelerator as an outside client would: in frames, by cocotbext-axi."""

import logging
import os
from itertools import cycle
from typing import Any

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource

from ...rtl.ports import ports_of
from ..scoreboard import Scoreboard
from ..stimulus.scenarios import random_job
from ..streams.packing import beat_type, output_beats, pack, unpack
from ..streams.player import CLOCK_NS
from .environment import hardware_from_environment

JOBS = 8


@cocotb.test(timeout_time=1_000_000 * CLOCK_NS, timeout_unit="ns")
async def axi_client(dut: Any) -> None:
    top, build = hardware_from_environment()
    ports, rng = ports_of(top, build), np.random.default_rng(int(os.environ["COCOTB_RANDOM_SEED"]))
    logging.getLogger(f"cocotb.{top.module}").setLevel(logging.WARNING)

    def attach(driver: Any, stream: str) -> Any:
        end = driver(AxiStreamBus.from_prefix(dut, stream), dut.clk, dut.rst)
        end.set_pause_generator(cycle((rng.random(101) < 0.2).tolist()))
        return end

    dut.rst.value = 1
    Clock(dut.clk, CLOCK_NS, "ns").start(start_high=False)
    x, w, cfg = (attach(AxiStreamSource, stream.name) for stream in ports.inputs)
    y = attach(AxiStreamSink, ports.output.name)
    await ClockCycles(dut.clk, 2)
    dut.rst.value = 0

    jobs = [random_job(rng, top, build) for _ in range(JOBS)]
    for job in jobs:
        for x_beats, w_beats, cfg_beats in pack(job, top, build):
            for tile in np.split(x_beats, len(cfg_beats)):
                await x.send(tile["items"].tobytes())  # a frame for each tile sets tlast
            await w.send(w_beats.tobytes())
            await cfg.send(cfg_beats.tobytes())

    scoreboard = Scoreboard()
    for job in jobs:
        beats = np.zeros(output_beats(job, build), beat_type(ports.output))
        tdata, tuser = bytearray(), []
        while len(tdata) < beats["items"].nbytes:
            frame = await y.recv(compact=False)
            tdata += frame.tdata
            tuser += frame.tuser[:: y.byte_lanes]  # it is repeated for each byte of a beat
        beats["items"]["y"] = np.frombuffer(tdata, "<i4").reshape(len(beats), -1)
        beats["tuser"] = [list(flags.to_bytes(build.lanes, "little")) for flags in tuser]
        scoreboard.compare(job, unpack(job, build, beats))
    scoreboard.require_agreement()
