"""The cocotb test behind `qmac check`: it drives rows of values, and records one output.

`QMAC_SCRIPT` names the JSON file that says what to drive, and `QMAC_ANSWER` the one to write.
"""

import json
import os
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.handle import EnumObject, IntegerObject
from cocotb.triggers import RisingEdge, Timer

_PERIOD_NS = 1000  # long, so that a device's own # delays end within a cycle
_RESET_CYCLES = 16
# Ports of types such as `int` and `byte`, which take and give numbers rather than bits.
_NUMBERS = (IntegerObject, EnumObject)


@cocotb.test()
async def drive(dut: Any) -> None:
    script = json.loads(Path(os.environ["QMAC_SCRIPT"]).read_text())
    inputs, out = [dut[name] for name in script["inputs"]], dut[script["out"]]
    resets = [(dut[name], active) for name, active in script["resets"].items()]

    # Every process of the device must be waiting before its inputs first change.
    await Timer(1, "ns")
    for name, value in script["ties"].items():
        _drive(dut[name], value)
    driven = script["rows"][0]
    for signal, value in zip(inputs, driven, strict=True):
        _drive(signal, value)
    cycle: RisingEdge | Timer = Timer(_PERIOD_NS, "ns")
    if script["clock"]:
        clock = dut[script["clock"]]
        Clock(clock, _PERIOD_NS, "ns", impl="gpi").start(start_high=False)
        cycle = RisingEdge(clock)
    for asserted, cycles in ((0, 1), (1, _RESET_CYCLES), (0, script["warm_up"])):
        for signal, active in resets:
            signal.value = int(asserted == active)
        for _ in range(cycles):
            await cycle

    # What is read at an edge is what the output held just before it.
    trace = []
    for row, cycles in zip(script["rows"], script["holds"], strict=True):
        for signal, value, before in zip(inputs, row, driven, strict=True):
            if value != before:
                _drive(signal, value)
        driven = row
        for _ in range(cycles):
            await cycle
            trace.append(_bits(out))
    signed = [name for name in (*script["inputs"], script["out"]) if _is_signed(dut[name])]
    Path(os.environ["QMAC_ANSWER"]).write_text(json.dumps({"trace": trace, "signed": signed}))


def _drive(signal: Any, bits: int) -> None:
    if type(signal) in _NUMBERS and signal.is_signed:
        bits -= bits >> len(signal) - 1 << len(signal)
    signal.value = bits


def _bits(signal: Any) -> str:
    value = signal.value
    return f"{value % (1 << len(signal)):b}" if isinstance(value, int) else str(value)


def _is_signed(signal: Any) -> bool:
    return bool(getattr(signal, "is_signed", False))  # a single bit has no such attribute
