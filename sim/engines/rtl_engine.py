"""The RTL on a simulator, as an engine."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Self

from ...model import InputError, Job, MatmulJob, Result
from ...model.arguments import boolean, file_path, instance, items, wrong_type
from ...model.jobs import as_job
from ...rtl.ports import Build, Top, ports_of
from ...tb import Scoreboard, Traffic
from ...tb.benches.environment import hardware_environment
from ...tb.streams.packing import code_format, top_for
from ...tb.streams.playback import Observation, Playback, ProtocolError
from ..tools import verilator
from ..tools.elaboration import require_ports
from ..tools.errors import SimulationError
from ..tools.launch import SIMULATORS, Launch, cocotb_launch, home_of, keep_waves
from ..tools.verilog import relevant
from ..tools.wave_views import write_views
from .hardware import Hardware
from .session import Session


class RtlEngine:
    """Runs jobs on the RTL and compares each result with the model's, in `scoreboard`.

    Simulators start when first needed and keep running, so use it in a `with` block or `close`
    it. Generated hardware follows each job's accumulator width, and widens to hold its codes.
    """

    takes_groups = True

    def __init__(
        self,
        simulator: str = "icarus",
        build: Build | None = None,
        *,
        rtl: Iterable[Path | str] | Path | str = (),
        traffic: Traffic | None = None,
        waves: Path | str | None = None,
        cocotb: bool = False,
        progress: Callable[[int, int], object] | None = None,
    ) -> None:
        """`waves` is a folder for waveforms. `cocotb` drives Verilator as Icarus always is.

        `progress` is told how many output beats of a run are done, and how many there are.
        """
        if simulator not in SIMULATORS:
            raise InputError(
                f"unknown simulator {simulator!r}: choose from {', '.join(SIMULATORS)}"
            )
        if progress is not None and not callable(progress):
            raise wrong_type("progress", progress, "a function")
        self.name, self.hardware = simulator, Hardware(build, rtl)
        self.traffic = Traffic() if traffic is None else instance("traffic", traffic, Traffic)
        self.progress = progress
        self.scoreboard = Scoreboard()
        self.cycles = 0
        self.seconds = 0.0
        """Spent to pack, simulate, unpack and compare, but not to build or start simulators."""
        self.tops_run: set[Top] = set()
        self.wave_files: list[Path] = []
        """Filled by `close`."""
        self._waves = None if waves is None else file_path("waves", waves)
        self._cocotb = boolean("cocotb", cocotb) or simulator == "icarus"
        self._sessions: dict[tuple[Top, Build], Session] = {}

    @property
    def build(self) -> Build:
        return self.hardware.build

    def run(self, jobs: Iterable[Job]) -> list[Result]:
        """The RTL's results. Neighbouring jobs for the same hardware run back to back."""
        results: list[Result] = []
        checked = map(as_job, items("jobs", jobs))
        for _, grouped in groupby(checked, lambda job: self._target(job, self._top_for(job))):
            batch = list(grouped)
            results += map(_narrowed, batch, self.observe(batch).results, strict=True)
        return results

    def observe(
        self, jobs: Sequence[Job], top: Top | None = None, traffic: Traffic | None = None
    ) -> Observation:
        """Run jobs back to back on one top, from a reset, and see what its streams did too."""
        if not jobs:
            raise InputError("there are no jobs to run")
        targets = [self._target(job, top or self._top_for(jobs[0])) for job in jobs]
        top, build = max(targets, key=lambda target: target[1].code_bits)
        playback = Playback(top, build, jobs, traffic or self.traffic)
        session = self._session(top, build)

        started = time.perf_counter()
        report = self.progress or (lambda done, total: None)
        try:
            session.play(playback, lambda done: report(done, playback.beats_out))
            observation = playback.score(self.scoreboard)
        except ProtocolError as error:
            raise SimulationError(str(error)) from error
        self.seconds += time.perf_counter() - started
        self.cycles += observation.cycles
        self.tops_run.add(top)
        return observation

    def close(self) -> None:
        for (top, build), session in self._sessions.items():
            session.stop()
            if self._waves:
                earlier = sum(file.stem.split("-")[0] == top.module for file in self.wave_files)
                stem = self._waves / (f"{top.module}-{earlier + 1}" if earlier else top.module)
                if waveform := keep_waves(session.folder, stem):
                    self.wave_files.append(waveform)
                    write_views(waveform, top, build)
            session.close()
        self._sessions.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def launch(self, top: Top, build: Build) -> Launch:
        """Compile `top` with a player. Subclasses may build it another way."""
        design, ports = self.hardware.design(top, build), ports_of(top, build)
        waves = self._waves is not None
        if top in self.hardware.own_tops:
            require_ports(design, self.name, ports.widths)
        if not self._cocotb:
            player = verilator.compile_player(design, ports, waves)
            return Launch([player], dict(os.environ), home_of(design))
        environment = hardware_environment(top, build)
        return cocotb_launch(design, self.name, "qmac.tb.benches.server", environment, waves)

    def _top_for(self, job: Job) -> Top:
        """Someone's own array takes the matmuls that it can, if they have no accelerator."""
        top, own = top_for(job), self.hardware.own_tops
        if top is Top.ACCELERATOR and top not in own and Top.ARRAY in own and not code_format(job):
            return Top.ARRAY
        return top

    def _target(self, job: Job, top: Top) -> tuple[Top, Build]:
        build, format = self.build, code_format(job)
        if top not in self.hardware.own_tops:
            if format and format.bits > build.code_bits:
                build = replace(build, code_bits=format.bits)
            if isinstance(job, MatmulJob) and job.acc_bits != build.acc_bits:
                build = replace(build, acc_bits=job.acc_bits)
        return top, relevant(top, build)

    def _session(self, top: Top, build: Build) -> Session:
        session = self._sessions.get((top, build))
        if session is None or not session.alive:
            if session:
                session.close()
            session = self._sessions[top, build] = Session(self.launch(top, build))
        return session


def _narrowed(job: Job, result: Result) -> Result:
    """The result with codes in their own type, unless that would hide a wrong value."""
    format = code_format(job)
    if format and format.qmin <= result.y.min() and result.y.max() <= format.qmax:
        return replace(result, y=result.y.astype(format.dtype))
    return result
