"""Someone else's module, wired to the bench."""

import json
import tempfile
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....model import Format, InputError
from ....model.arrays import Array
from ....model.diagnose.behaviour import narrowed
from ....tb.device.inputs import INPUT_ROLES, ROLES
from ...tools.design import Design
from ...tools.elaboration import read_ports
from ...tools.errors import SimulationError
from ...tools.launch import cocotb_launch, run_cocotb

_WIDEST_OUT = 64
_BASE_SECONDS = 25
_SECONDS_PER_CYCLE = 0.002


@dataclass(frozen=True)
class Wiring:
    ports: Mapping[str, str]
    """The port that has each role."""
    clock: str | None = None
    resets: Mapping[str, int] = field(default_factory=dict)
    """Each reset, and the level at which it is active."""
    ties: Mapping[str, int] = field(default_factory=dict)

    @property
    def inputs(self) -> list[str]:
        roles = [port for role, port in self.ports.items() if role != "out"]
        return [*roles, *self.resets, *self.ties, *([self.clock] if self.clock else [])]


class Outputs(NamedTuple):
    bits: Array
    """The output's bits as int64, with zeros above them; 0 where they are unknown."""
    unknown: Array
    """Where any bit was X or Z."""


class Device:
    def __init__(
        self,
        design: Design,
        wiring: Wiring,
        simulator: str = "icarus",
        timeout: float | None = None,
    ) -> None:
        """Compile the design, and refuse a wiring that does not fit it."""
        self.design, self.wiring, self.simulator, self.timeout = design, wiring, simulator, timeout
        self.ports = read_ports(design, simulator)
        self.cycles = 0
        self.declared_signed: set[str] = set()
        """The roles whose ports are declared signed. Known once anything has been played."""
        self._require_names()
        self._require_widths()

    def width(self, role: str) -> int:
        """0 if no port has the role."""
        return self.ports[self.wiring.ports[role]].width if role in self.wiring.ports else 0

    def read(self, outputs: Outputs, format: Format) -> Array:
        """The outputs as numbers. A port wider than `format` may extend its codes with zeros."""
        width = self.width("out") if (outputs.bits >> format.bits).any() else format.bits
        return narrowed(outputs.bits, Format(width, format.signed)) if width < 64 else outputs.bits

    @property
    def advice(self) -> str:
        """What the wiring may lack, for a device that gives nothing useful."""
        loose = [n for n, p in self.ports.items() if p.is_input and n not in self.wiring.inputs]
        if not loose:
            return "Is each reset's polarity right, and each --tie at the level that enables it?"
        return (
            f"Nothing drives {', '.join(loose)}: "
            "give each a role with --port, or use --clock, --reset, --reset-n or --tie."
        )

    def play(self, rows: Mapping[str, Array], holds: Array, warm_up: int) -> Outputs:
        """Reset, wait `warm_up` cycles, and drive each row for its `holds`. One output a cycle."""
        wiring = self.wiring
        roles = [role for role in INPUT_ROLES if role in wiring.ports]
        columns = [rows[role].astype(object) % (1 << self.width(role)) for role in roles]
        script = {
            "inputs": [wiring.ports[role] for role in roles],
            "out": wiring.ports["out"],
            "clock": wiring.clock,
            "resets": dict(wiring.resets),
            "ties": {n: value % (1 << self.ports[n].width) for n, value in wiring.ties.items()},
            "warm_up": warm_up,
            "rows": np.transpose(columns).tolist(),
            "holds": holds.tolist(),
        }
        cycles = int(holds.sum())
        answer = self._simulate(script, self.timeout or _BASE_SECONDS + _SECONDS_PER_CYCLE * cycles)
        self.cycles += cycles
        self.declared_signed = {r for r, name in wiring.ports.items() if name in answer["signed"]}
        unknown = [bool(text.strip("01")) for text in answer["trace"]]
        bits = [0 if x else int(text, 2) for text, x in zip(answer["trace"], unknown, strict=True)]
        return Outputs(np.array(bits, np.uint64).view(np.int64), np.array(unknown))

    def _simulate(self, script: Mapping[str, object], timeout: float) -> dict[str, list[str]]:
        with tempfile.TemporaryDirectory(prefix="qmac-") as scratch:
            asked, answered = Path(scratch, "script.json"), Path(scratch, "answer.json")
            asked.write_text(json.dumps(script))
            env = {"QMAC_SCRIPT": str(asked), "QMAC_ANSWER": str(answered)}
            launch = cocotb_launch(self.design, self.simulator, "qmac.tb.device.bench", env)
            try:
                run_cocotb(launch, round(timeout))
            except SimulationError as error:
                advice = (
                    "Look for a loop that never lets time pass, or raise --timeout."
                    if " hung: " in str(error)
                    else "Does it call $finish, $stop or $fatal? Leave out its testbench, and "
                    "bound its inputs with --limit."
                )
                raise SimulationError(
                    f"the simulation of {self.design.top} did not finish: {error}\n{advice}"
                ) from error
            answer: dict[str, list[str]] = json.loads(answered.read_text())
        return answer

    def _require_names(self) -> None:
        top, wiring = self.design.top, self.wiring
        listed = ", ".join(
            f"{name} ({port.width}-bit {'input' if port.is_input else 'output'})"
            for name, port in self.ports.items()
        )
        for role in wiring.ports.keys() - ROLES:
            raise InputError(f"there is no role {role!r}: choose from {', '.join(ROLES)}")
        for role in ("acc", "out"):
            if role not in wiring.ports:
                raise InputError(f"add --port {role}=NAME; the ports of {top} are {listed}")
        for name in (*wiring.inputs, wiring.ports["out"]):
            if name not in self.ports:
                raise InputError(f"{top} has no port {name}; its ports are {listed}")
        for name, uses in Counter(wiring.inputs).items():
            if not self.ports[name].is_input:
                raise InputError(f"{name} is an output of {top}, so it cannot be driven")
            if uses > 1:
                raise InputError(f"the port {name} is given more than one use")
        if self.ports[wiring.ports["out"]].is_input:
            raise InputError(f"{wiring.ports['out']} is an input of {top}, so it cannot be out")

    def _require_widths(self) -> None:
        wiring = self.wiring
        for role in ("acc", "out"):
            if self.width(role) < 2:
                raise InputError(f"{wiring.ports[role]} is one bit wide, so it cannot be {role}")
        if (width := self.width("out")) > _WIDEST_OUT:
            raise InputError(
                f"{wiring.ports['out']} is {width} bits wide, and the limit is {_WIDEST_OUT}; "
                "if it has several lanes, ask for one with --parameter"
            )
        for name in (*wiring.resets, *([wiring.clock] if wiring.clock else [])):
            if self.ports[name].width != 1:
                raise InputError(f"{name} is not one bit wide, so it is no clock or reset")
        for name, value in wiring.ties.items():
            width = self.ports[name].width
            if not -(1 << width - 1) <= value < 1 << width:
                raise InputError(f"--tie {name}={value} does not fit the port's {width} bits")
