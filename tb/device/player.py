"""Playing scripts into a device, inside the simulator."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .script import OutputReading, Script, ScriptStep, Trace

if TYPE_CHECKING:  # a session names `play` without importing cocotb
    from .pins import DevicePins


async def play(pins: DevicePins, scripts: Sequence[Script]) -> list[Trace]:
    return [await _Playing(pins, script).run() for script in scripts]


class _Playing:
    def __init__(self, pins: DevicePins, script: Script) -> None:
        self.pins, self.script = pins, script
        self.out, self.ready = pins.buses["out"], pins.buses.get("ready")
        self.out_valid = pins.buses.get("out_valid")
        self.is_sink = self.out_valid is not None and "out_ready" in pins.wiring
        self.readings: list[OutputReading] = []
        self.beats = [0] * (sum(self.out_valid.declaration.widths) if self.out_valid else 1)
        self.clock = self.input_waits = self.output_waits = 0
        self.was_valid = -1
        self.while_frozen: tuple[int, str] | None = None
        self.unknown: str | None = None

    async def run(self) -> Trace:
        script, driven = self.script, None
        for index, step in enumerate(script.steps):
            watched, waited = index in script.watched, 0
            while step.until is None or min(self.beats) < step.until:
                if self.clock == script.stop_at:
                    return self._trace()
                stalled = script.sink_stalls[self.clock % len(script.sink_stalls)]
                taking = not (self.is_sink and watched and (stalled or step.frozen))
                if driven != (driven := (step.drive, taking)):
                    sink = {"out_ready": taking} if self.is_sink else {}
                    self.pins.drive({**step.drive, **sink})
                await self.pins.cycle
                self.clock += 1
                if watched:
                    self._read(index, step, taking)
                if step.until is None and self._taken(step):
                    break
                waited += taking
                if waited > script.patience:
                    return self._trace(stuck_at=index)
        return self._trace()

    def _taken(self, step: ScriptStep) -> bool:
        if not (step.offered and self.ready) or "0" not in self._level("ready"):
            return True
        self.input_waits += 1
        return False

    def _level(self, role: str) -> str:
        bits = self.pins.buses[role].read()
        if bits.strip("01"):
            self.unknown = self.unknown or role
            return "0" * len(bits)
        return bits

    def _read(self, index: int, step: ScriptStep, taking: bool) -> None:
        if not self.out_valid:
            self.readings.append(OutputReading(index, self.out.read()))
            return
        valid = int(self._level("out_valid"), 2)
        if not taking:
            self.output_waits += bool(valid)
            return
        beat = (valid, self.out.read()) if valid else None
        # A disabled device may hold its beat until it is enabled, or show it only once.
        beat, self.while_frozen = beat or self.while_frozen, None
        if step.frozen:
            self.while_frozen = beat
            return
        valid, bits = beat or (0, "")
        rose, self.was_valid = valid & ~self.was_valid, valid
        if valid:
            self.readings.append(OutputReading(index, bits, valid, rose))
            counted = rose if self.script.count_rises else valid
            self.beats = [beats + (counted >> bit & 1) for bit, beats in enumerate(self.beats)]

    def _trace(self, stuck_at: int | None = None) -> Trace:
        waits = self.input_waits, self.output_waits
        return Trace(self.readings, self.clock, stuck_at, self.unknown, *waits)
