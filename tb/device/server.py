"""The cocotb test around someone else's module: it runs the coroutines that a session names.

A request is a pickled coroutine function with its arguments, and the reply is its result.
"""

import json
import os
import pickle
from typing import Any

import cocotb
from cocotb.triggers import Timer

from ..streams.protocol import session_pipes
from .pins import DevicePins
from .wiring import Wiring


@cocotb.test()
async def serve(dut: Any) -> None:
    # Every process of the device must be waiting before its inputs first change.
    await Timer(1, "ns")
    pins = DevicePins(dut, Wiring(**json.loads(os.environ["QMAC_WIRING"])))
    with session_pipes() as (requests, replies):
        while True:
            replies.flush()
            function, arguments = pickle.load(requests)
            replies.write(pickle.dumps(await function(pins, *arguments)))
