"""Running the regression's own cases on a mutant until one fails."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ....rtl.ports import Build, Top
from ...engines import RtlEngine
from ...tools.launch import Launch
from ..regression.attempts import attempt
from ..regression.trials import Schedule, Target, Trial
from .mutants import SELECT, Mutant


class _MutantEngine(RtlEngine):
    def __init__(self, build: Build, verilog: Sequence[Path], mutant: Mutant) -> None:
        super().__init__("verilator", build, rtl=verilog)
        self._selection = f"+{SELECT}={mutant.number}"

    def launch(self, top: Top, build: Build) -> Launch:
        command, env = super().launch(top, build)
        return Launch([*command, self._selection], env)


@dataclass(frozen=True)
class Hunt:
    """The cases `numbers` of `qmac regress --seed SEED`, pinned to `target`."""

    target: Target
    verilog: tuple[Path, ...]
    seed: int
    numbers: range

    def first_failure(self, mutant: Mutant) -> int | None:
        """The number of the case that kills `mutant`."""
        with _MutantEngine(self.target.build, self.verilog, mutant) as engine:
            for number in self.numbers:
                if attempt(engine, _trial(self.target, self.seed, number)).failure:
                    return number
        return None


@cache
def _trial(target: Target, seed: int, number: int) -> Trial:
    return Schedule(seed, [target]).trial(number)
