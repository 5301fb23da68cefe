"""A list of jobs as requests to a player, and its replies as results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from ...model import Job, MatmulJob, Result
from ...model.arrays import Array
from ...model.grouped import GroupedMatmul
from ...rtl.ports import COUNTER_BITS, Build, Top
from ..scoreboard import Scoreboard
from .packing import (
    CHUNK_BEATS,
    beat_type,
    known_ports,
    last_beats,
    output_beats,
    pack,
    require_runnable,
    unpack,
)
from .protocol import MORE_TO_COME, NEVER, Breach, Play, Reply, Reset, StreamCounts
from .traffic import Traffic

_BREACHES = {
    Breach.HANG: "hung: no beat moved on any stream for thousands of clocks",
    Breach.RETRACTED: "changed or withdrew a valid output beat before it was taken",
    Breach.UNKNOWN_BITS: "drove X or Z on a handshake, a counter or a valid output beat",
    Breach.VALID_IN_RESET: "kept m_axis_y_tvalid high through a reset",
    Breach.FLOOD: "gave more output beats than the jobs have",
}


class ProtocolError(AssertionError):
    """The RTL broke a rule of its ports, so there are no results to compare."""


@dataclass(frozen=True, eq=False)
class Observation:
    """What the RTL did with a list of jobs."""

    results: list[Result]
    streams: dict[str, StreamCounts]
    at_reset: dict[str, StreamCounts] | None
    """How far each stream had got when the traffic's reset came."""
    beat_clocks: Array
    """The clock of each output beat, counting the first beat in as clock 1."""

    @property
    def cycles(self) -> int:
        return int(self.beat_clocks[-1])


class Playback:
    """Send a player each of `requests`, pass each reply to `receive`, then `score` it."""

    def __init__(self, top: Top, build: Build, jobs: Sequence[Job], traffic: Traffic) -> None:
        if not jobs:
            raise ProtocolError("there are no jobs, so the run would check nothing")
        for job in jobs:
            require_runnable(job, top, build)
        self.top, self.build, self.jobs, self.traffic = top, build, jobs, traffic
        self.ports = known_ports(top, build)
        self.names = [stream.name for stream in (*self.ports.inputs, self.ports.output)]
        self.ends = list(accumulate(output_beats(job, build) for job in jobs))
        self.replies: list[Reply] = []

    @property
    def beats_out(self) -> int:
        return int(self.ends[-1])

    def requests(self) -> Iterator[Reset | Play]:
        pattern = self.traffic.pattern(self.names)
        cut = self.traffic.reset_after
        for stop_at in (NEVER,) if cut is None else (cut, NEVER):
            yield Reset(2 * len(pattern) + 4096, pattern)
            for blocks in self._blocks():
                yield Play(blocks, MORE_TO_COME, stop_at)
            yield Play([b""] * len(self.ports.inputs), self.beats_out, stop_at)

    def receive(self, reply: Reply) -> None:
        if reply.breach:
            raise self._error(
                f"{_BREACHES[reply.breach]} (clock {reply.clock}, after "
                f"{reply.streams[-1].beats} of {self.beats_out} output beats)"
            )
        self.replies.append(reply)

    def observation(self) -> Observation:
        # With a reset, the same requests were made twice.
        half = 0 if self.traffic.reset_after is None else len(self.replies) // 2
        cut, whole = self.replies[:half], self.replies[half:]
        packed, final = b"".join(reply.beats for reply in whole), whole[-1]
        if not packed.startswith(b"".join(reply.beats for reply in cut)):
            raise self._error("gave different results before and after a reset")
        beats = np.frombuffer(packed, beat_type(self.ports.output))
        clocks = np.frombuffer(b"".join(reply.clocks for reply in whole), "<i8")
        clocks = clocks - (final.first_clock - 1)

        results, start, previous = [], 0, 0
        for job, end in zip(self.jobs, self.ends, strict=True):
            own, clock = beats[start:end], int(clocks[end - 1])
            if isinstance(job, MatmulJob) and (own["tlast"] != last_beats(job, self.build)).any():
                raise self._error("did not put tlast on exactly the last beat of each tile")
            results.append(unpack(job, self.build, own, clock - previous))
            start, previous = end, clock
        self._check_flags(beats["tuser"], results, final.counters)

        def counts(reply: Reply) -> dict[str, StreamCounts]:
            return dict(zip(self.names, reply.streams, strict=True))

        return Observation(results, counts(final), counts(cut[-1]) if cut else None, clocks)

    def score(self, scoreboard: Scoreboard) -> Observation:
        """The observation, with each of its results compared with the model's."""
        observation = self.observation()
        for job, result in zip(self.jobs, observation.results, strict=True):
            if not isinstance(job, GroupedMatmul):
                scoreboard.compare(job, result)
            elif _equal(result, job.compute()):
                scoreboard.checked += result.y.size
            else:  # a mismatch is reported in its own group's terms
                for part, share in zip(job.parts(), job.split(result), strict=True):
                    scoreboard.compare(part, share)
        return observation

    def _check_flags(self, tuser: Array, results: list[Result], counters: list[int]) -> None:
        """The counters total the flags, and no flag is raised outside the results."""
        raised = {
            "overflow_count": sum(np.count_nonzero(r.overflowed) for r in results),
            "acc_overflow_count": sum(np.count_nonzero(r.acc_overflowed) for r in results),
        }
        if np.bitwise_count(tuser).sum() != sum(raised.values()):
            raise self._error("set a tuser bit that belongs to no element")
        for name, counted in zip(self.ports.counters, counters, strict=True):
            if counted != raised[name] % (1 << COUNTER_BITS):
                raise self._error(f"has {name} = {counted}, but flagged {raised[name]} elements")

    def _blocks(self) -> Iterator[list[bytes]]:
        """Packed input beats, with small jobs joined so that each request is worth its trip."""
        waiting: list[list[bytes]] = []
        beats = 0
        for job in self.jobs:
            for chunk in pack(job, self.top, self.build):
                waiting.append([array.tobytes() for array in chunk])
                beats += len(chunk[0])
                if beats >= CHUNK_BEATS // 4:
                    yield [b"".join(blocks) for blocks in zip(*waiting, strict=True)]
                    waiting, beats = [], 0
        if waiting:
            yield [b"".join(blocks) for blocks in zip(*waiting, strict=True)]

    def _error(self, what: str) -> ProtocolError:
        return ProtocolError(f"the {self.top} {what}")


def _equal(one: Result, other: Result) -> bool:
    fields = ("y", "overflowed", "acc_overflowed")
    return all(np.array_equal(getattr(one, name), getattr(other, name)) for name in fields)
