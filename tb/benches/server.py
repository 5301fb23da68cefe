"""The cocotb test behind the engines: it plays whatever a session sends down a pipe."""

from typing import Any

import cocotb

from ...rtl.ports import ports_of
from ..streams.player import CocotbPlayer
from ..streams.protocol import RESET, read_block, read_numbers, session_pipes
from .environment import hardware_from_environment


@cocotb.test()
async def serve(dut: Any) -> None:
    ports = ports_of(*hardware_from_environment())
    player = CocotbPlayer(dut, ports)
    with session_pipes() as (requests, replies):
        while True:
            if read_numbers(requests, 1) == (RESET,):
                await player.reset(read_numbers(requests, 1)[0], read_block(requests))
            else:
                beats_out, stop_at = read_numbers(requests, 2)
                blocks = [read_block(requests) for _ in ports.inputs]
                (await player.play(blocks, beats_out, stop_at)).write(replies)
