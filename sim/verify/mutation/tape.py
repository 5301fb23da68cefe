"""Running the regression's own cases on a mutant until one fails.

Packing and checking cost far more than simulating. So the cases are packed once, into a tape, and
a mutant's case is checked only if its replies to the tape differ from the original's.
"""

import os
import subprocess
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ....rtl.ports import Build, Top, ports_of
from ....tb import MismatchError, Scoreboard
from ....tb.streams.playback import Playback, ProtocolError
from ....tb.streams.protocol import Play, Reply, read_numbers
from ...engines import RtlEngine, SimulationError
from ...tools.design import Design
from ...tools.launch import Launch
from ...tools.programs import Child
from ...tools.verilator import compile_player
from ..regression.schedule import Schedule
from ..regression.streams.attempts import StreamRunner
from ..regression.streams.target import StreamTarget
from .mutants import SELECT, Mutant, Population


class _Engine(RtlEngine):
    def __init__(self, build: Build, command: list[str | Path]) -> None:
        super().__init__("verilator", build)
        self._command = command

    def launch(self, top: Top, build: Build) -> Launch:
        return Launch(self._command, dict(os.environ))


@dataclass(frozen=True)
class Tape:
    """The first cases of `qmac regress --seed SEED`, pinned to one build of one top."""

    target: StreamTarget
    schedule: Schedule
    program: Path
    folder: Path
    """Holds the tape, and the original's replies to it."""
    cases: Sequence[int]
    """The case that each reply belongs to."""

    @classmethod
    def prepare(cls, population: Population, seed: int, cases: int, folder: Path) -> Tape:
        target = population.target
        top, build = target.top, target.build
        program = compile_player(Design(population.verilog(), top.module), ports_of(top, build))
        schedule = Schedule(seed, [target])
        trials = map(schedule.trial, range(cases))
        playbacks = [Playback(top, build, trial.jobs, trial.traffic) for trial in trials]
        with (folder / "tape").open("wb") as file:
            owners = [n for n, playback in enumerate(playbacks) for _ in _record(playback, file)]
        tape, scoreboard = cls(target, schedule, program, folder, owners), Scoreboard()
        try:
            with (folder / "replies").open("wb") as replies:
                for case, reply in zip(owners, tape._replies(0), strict=True):
                    if reply is None:
                        raise ProtocolError("the simulator crashed")
                    playbacks[case].receive(reply)
                    reply.write(replies)
            for playback in playbacks:
                for job, result in zip(playback.jobs, playback.observation().results, strict=True):
                    scoreboard.compare(job, result)
            scoreboard.require_agreement()
        except (ProtocolError, MismatchError) as error:
            raise SimulationError(f"the {top} fails with no fault planted: {error}") from error
        return tape

    def first_failure(self, mutant: Mutant, cases: int) -> int | None:
        """The number of the case that kills `mutant`, if one of the first `cases` does."""
        build, shape, checked = self.target.build, self._reply_shape, None
        with (
            (self.folder / "replies").open("rb") as expected,
            closing(self._replies(mutant.number)) as replies,
            _Engine(build, self._command(mutant.number)) as engine,
        ):
            for case, reply in zip(self.cases, replies, strict=True):
                if case >= cases:
                    break
                if reply == Reply.read(expected, *shape) or case == checked:
                    continue
                if StreamRunner(engine, self.target.top).attempt(self.schedule.trial(case)).failure:
                    return case
                checked = case
        return None

    def _command(self, mutant: int) -> list[str | Path]:
        return [self.program, f"+{SELECT}={mutant}"]

    @property
    def _reply_shape(self) -> tuple[int, int]:
        ports = ports_of(self.target.top, self.target.build)
        return len(ports.inputs) + 1, len(ports.counters)

    def _replies(self, mutant: int) -> Generator[Reply | None]:
        """One for each of `cases`: None once the simulator has crashed."""
        env, shape = os.environ | {"QMAC_PIPES": "0 1"}, self._reply_shape
        with (
            (self.folder / "tape").open("rb") as tape,
            Child(self._command(mutant), stdin=tape, stdout=subprocess.PIPE, env=env) as player,
        ):
            assert player.stdout
            read_numbers(player.stdout, 1)
            for _ in self.cases:
                try:
                    yield Reply.read(player.stdout, *shape)
                except EOFError:
                    yield None


def _record(playback: Playback, tape: IO[bytes]) -> Iterator[Play]:
    """Write the playback's requests, and give those that will have a reply."""
    for request in playback.requests():
        request.write(tape)
        if isinstance(request, Play):
            yield request
