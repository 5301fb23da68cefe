"""The cocotb bench of each top. `QMAC_TOP` and `QMAC_BUILD` say which hardware it has."""

import os
from typing import Any

import cocotb

from ...rtl.ports import Top, ports_of
from ..scoreboard import Scoreboard
from ..stimulus.scenarios import scenarios
from ..streams.playback import Playback
from ..streams.player import CocotbPlayer
from .environment import hardware_from_environment


async def run_bench(dut: Any, top: Top) -> None:
    _, build = hardware_from_environment()
    player, scoreboard = CocotbPlayer(dut, ports_of(top, build)), Scoreboard()
    seed, jobs = int(os.environ["COCOTB_RANDOM_SEED"]), int(os.environ["QMAC_JOBS"])
    for scenario in scenarios(top, build, seed, jobs):
        playback = Playback(top, build, scenario.jobs, scenario.traffic)
        await player.run(playback)
        playback.score(scoreboard)
        scoreboard.require_agreement()
        cocotb.log.info("%s: %d elements agree so far", scenario.name, scoreboard.checked)


@cocotb.test()
async def accelerator(dut: Any) -> None:
    await run_bench(dut, Top.ACCELERATOR)


@cocotb.test()
async def array(dut: Any) -> None:
    await run_bench(dut, Top.ARRAY)


@cocotb.test()
async def requantizer(dut: Any) -> None:
    await run_bench(dut, Top.REQUANTIZER)


@cocotb.test()
async def quantizer(dut: Any) -> None:
    await run_bench(dut, Top.QUANTIZER)
