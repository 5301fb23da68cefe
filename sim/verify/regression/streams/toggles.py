"""Verilator's toggle coverage: which bits of the Verilog ever changed."""

import os
import re
from typing import NamedTuple

from .....rtl.ports import Build, Top, ports_of
from ....engines import RtlEngine
from ....tools.launch import Launch
from ....tools.verilator import compile_player

_FLAGS = ("--coverage-toggle", "--coverage-max-width", "65536")
_POINT = re.compile(r"\x01o\x02([^\x01]*).*\x01h\x02(?:TOP\.)?([^\x01']*).*' (\d+)")


class Toggles(NamedTuple):
    points: int
    still: frozenset[str]
    """The points that never toggled."""

    def merged(self, other: Toggles) -> Toggles:
        return Toggles(self.points, self.still & other.still)

    @property
    def fraction(self) -> float:
        return 1 - len(self.still) / self.points


class ToggleEngine(RtlEngine):
    """A Verilator engine for one top, which has its `toggles` once it is closed."""

    toggles: Toggles | None = None

    def launch(self, top: Top, build: Build) -> Launch:
        design = self.hardware.design(top, build)
        return Launch(
            [compile_player(design, ports_of(top, build), flags=_FLAGS)], dict(os.environ)
        )

    def close(self) -> None:
        for session in self._sessions.values():
            session.stop()
            for file in session.folder.glob("coverage.dat"):
                points = _POINT.findall(file.read_text("utf-8", "replace"))
                counts = {f"{scope}.{signal}": int(count) for signal, scope, count in points}
                self.toggles = Toggles(len(counts), frozenset(n for n in counts if not counts[n]))
        super().close()
