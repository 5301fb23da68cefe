"""Someone else's module, wired up and running in a simulator."""

import json
import pickle
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from ...model import InputError
from ...tb.device.player import play
from ...tb.device.script import Script, Trace
from ...tb.device.wiring import Wiring
from ..tools.design import Design
from ..tools.elaboration import Port, read_ports
from ..tools.errors import SimulationError
from ..tools.launch import cocotb_launch, keep_waves
from .session import Session

_BASE_SECONDS = 25
_SECONDS_PER_STEP = 0.002
_SECONDS_PER_STEP_AND_BIT = 4e-6  # of the ports: a large array is slow


@dataclass(frozen=True)
class Rig:
    """A design with its wiring: all that it takes to start a `Device`."""

    design: Design
    wiring: Wiring
    timeout: float | None = None
    """Seconds after which a simulation has hung."""

    def __hash__(self) -> int:
        return hash((self.design.sources, self.design.top))

    def settings(self) -> dict[str, Any]:
        """For JSON: all but the files."""
        design = self.design
        return {
            "top": design.top,
            "includes": [str(folder.absolute()) for folder in design.includes],
            "defines": design.defines,
            "parameters": dict(design.parameters),
            "wiring": asdict(self.wiring),
            "timeout": self.timeout,
        }

    @classmethod
    def from_settings(cls, saved: Mapping[str, Any]) -> Self:
        files, folders = (tuple(map(Path, saved[key])) for key in ("rtl", "includes"))
        design = Design(files, saved["top"], folders, tuple(saved["defines"]), saved["parameters"])
        return cls(design, Wiring(**saved["wiring"]), saved["timeout"])


class _DeviceSession(Session):
    def call(self, request: object, seconds: float) -> Any:
        try:
            with self._watched(seconds):
                self._requests.write(pickle.dumps(request))
                self._requests.flush()
                reply = pickle.load(self._replies)
        except KeyboardInterrupt:
            self._process.kill()
            raise
        self._require_files_read()
        return reply


@dataclass
class Device:
    """Making one refuses a wiring that does not fit. Use it in a `with` block."""

    rig: Rig
    simulator: str = "icarus"
    waves: Path | None = None
    """A folder for waveforms."""
    ports: Mapping[str, Port] = field(default_factory=dict)
    """Read from the design, unless they are given."""
    cycles: int = field(default=0, init=False)
    wave_files: list[Path] = field(default_factory=list, init=False)
    _session: _DeviceSession | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.top, self.wiring = self.rig.design.top, self.rig.wiring
        self.ports = self.ports or read_ports(self.rig.design, self.simulator)
        self._require_names()
        self._require_widths()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if session := self._session:
            self._session = None
            session.stop()
            if self.waves and (file := keep_waves(session.folder, self.waves / self.top)):
                self.wave_files = [file]
            session.close()

    def width(self, role: str) -> int:
        """0 if no port has the role."""
        return sum(self.ports[name].width for name in self.wiring.names(role))

    @property
    def loose_inputs(self) -> list[str]:
        driven = self.wiring.inputs
        return [name for name, port in self.ports.items() if port.is_input and name not in driven]

    @property
    def advice(self) -> str:
        """What the wiring may lack, for a device that gives nothing useful."""
        if not self.loose_inputs:
            return "Is each reset's polarity right, and each --tie at the level that enables it?"
        return (
            f"Nothing drives {', '.join(self.loose_inputs)}: "
            "give each a role with --port, or use --clock, --reset, --reset-n or --tie."
        )

    def call[T](
        self, function: Callable[..., Awaitable[T]], *arguments: object, seconds: float = 0
    ) -> T:
        """Run `function(pins, *arguments)` in the simulator. It may need about `seconds`."""
        if not (self._session and self._session.alive):
            self.close()
            env = {"QMAC_WIRING": json.dumps(asdict(self.wiring))}
            server = "qmac.tb.device.server"
            self._session = _DeviceSession(
                cocotb_launch(self.rig.design, self.simulator, server, env, bool(self.waves))
            )
        limit = self.rig.timeout or _BASE_SECONDS + seconds
        result: T = self._session.call((function, arguments), limit)
        return result

    def play(self, scripts: Sequence[Script]) -> list[Trace]:
        steps = sum(len(script.steps) + script.patience for script in scripts)
        steps += sum(s.patience for s in scripts for step in s.steps if step.until) // 8
        bits = sum(port.width for port in self.ports.values())
        seconds = steps * (_SECONDS_PER_STEP + bits * _SECONDS_PER_STEP_AND_BIT)
        try:
            traces = self.call(play, scripts, seconds=seconds)
        except SimulationError as error:
            advice = (
                "Look for a loop that never lets time pass, or raise --timeout."
                if " hung: " in str(error)
                else "Does it call $finish, $stop or $fatal? Leave out its testbench, and "
                "bound its inputs with --limit."
            )
            raise SimulationError(
                f"the simulation of {self.top} did not finish: {error}\n{advice}"
            ) from error
        self.cycles += sum(trace.clocks for trace in traces)
        return traces

    def _require_names(self) -> None:
        top, wiring = self.top, self.wiring
        for name in (*wiring.inputs, *wiring.outputs):
            if name not in self.ports:
                raise InputError(f"{top} has no port {name}; its ports are {listed(self.ports)}")
        for name in wiring.inputs:
            if not self.ports[name].is_input:
                raise InputError(f"{name} is an output of {top}, so it cannot be driven")
        for name in wiring.outputs:
            if self.ports[name].is_input:
                raise InputError(f"{name} is an input of {top}, so it cannot be read as an output")
        for names in (wiring.inputs, wiring.names("out")):
            for name, uses in Counter(names).items():
                if uses > 1:
                    raise InputError(f"the port {name} is given more than one use")

    def _require_widths(self) -> None:
        wiring = self.wiring
        for name in (*wiring.resets, *([wiring.clock] if wiring.clock else [])):
            if self.ports[name].width != 1:
                raise InputError(f"{name} is not one bit wide, so it is no clock or reset")
        for name, value in wiring.ties.items():
            width = self.ports[name].width
            if not -(1 << width - 1) <= value < 1 << width:
                raise InputError(f"--tie {name}={value} does not fit the port's {width} bits")


def listed(ports: Mapping[str, Port]) -> str:
    return ", ".join(
        f"{name} ({port.width}-bit {'input' if port.is_input else 'output'})"
        for name, port in ports.items()
    )
