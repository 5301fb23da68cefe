"""Every 32-bit input through the quantizer and the requantizer, against the model."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ... import model
from ...model import (
    UINT8,
    Job,
    Overflow,
    Quantization,
    QuantizeJob,
    QuantizeMethod,
    Requantization,
    RequantizeJob,
    RequantizeMethod,
    Rounding,
    get_profile,
)
from ...model.arrays import Array
from ...rtl.ports import Build, Top
from ...tb.stimulus.random_jobs import HARDWARE_METHODS
from ..engines import Hardware, RtlEngine
from ..tools.cache import cached
from .workers import Workers

INPUTS = 1 << 32
METHODS = {Top.QUANTIZER: tuple(QuantizeMethod), Top.REQUANTIZER: HARDWARE_METHODS}

# At these, the methods are known to disagree with each other and with careless float64.
SCALE, ZERO_POINT = 0.88574386, 201
MULTIPLIER, SHIFT = 1583594044, 40

_BLOCK = 1 << 24  # the unit of work, and of what the cache remembers
_JOB = 1 << 19


@dataclass(frozen=True)
class Sweep:
    """One top and method. Under `wrap`, even a result far out of range shows its low bits."""

    top: Top
    method: str
    rounding: Rounding = Rounding.HALF_EVEN
    overflow: Overflow = Overflow.WRAP

    def job(self, patterns: Array) -> Job:
        """The job whose inputs have these uint32 bit patterns."""
        if self.top is Top.QUANTIZER:
            profile = get_profile("lecture").override(self.method, self.rounding)
            quantization = Quantization(SCALE, ZERO_POINT, UINT8)
            return QuantizeJob(patterns.view(np.float32), quantization, profile, self.overflow)
        modes = RequantizeMethod(self.method), self.rounding, self.overflow
        output = Requantization(MULTIPLIER, SHIFT, ZERO_POINT, UINT8, *modes)
        return RequantizeJob(patterns.view(np.int32), output)


class Tally(NamedTuple):
    checked: int = 0
    mismatches: int = 0
    cycles: int = 0
    first_mismatch: str | None = None

    def plus(self, other: Tally) -> Tally:
        return Tally(
            self.checked + other.checked,
            self.mismatches + other.mismatches,
            self.cycles + other.cycles,
            self.first_mismatch or other.first_mismatch,
        )


class _Block(NamedTuple):
    sweep: Sweep
    patterns: range
    build: Build
    sources: tuple[Path, ...]
    digest: str | None


def run_sweeps(
    sweeps: Sequence[Sweep], patterns: range, hardware: Hardware, workers: Workers
) -> Iterator[tuple[Sweep, Tally]]:
    """A sweep and its tally so far, each time that a block of it is done."""
    blocks: list[_Block] = []
    for sweep in sweeps:
        design = hardware.design(sweep.top)
        # Someone's own Verilog can read other files, so what it gave is never remembered.
        digest = _digest(design.fingerprint()) if design.generated else None
        blocks += [
            _Block(sweep, block, hardware.build, design.sources, digest)
            for block in _cut(patterns, _BLOCK)
        ]
    tallies = dict.fromkeys(sweeps, Tally())
    with closing(workers.run(_remembered, blocks)) as finished:
        for block, tally in finished:
            tallies[block.sweep] = tallies[block.sweep].plus(tally)
            yield block.sweep, tallies[block.sweep]


def _cut(patterns: range, size: int) -> list[range]:
    return [patterns[start : start + size] for start in range(0, len(patterns), size)]


def _digest(verilog: Iterable[str | bytes]) -> str:
    """Of the Verilog, and of the model's files that its results can depend on."""
    folder = Path(model.__file__).parent
    files = sorted([*folder.glob("*.py"), *folder.glob("fast/*.py")])
    settings = SCALE, ZERO_POINT, MULTIPLIER, SHIFT
    texts = [*verilog, *(file.read_bytes() for file in files), settings]
    return hashlib.sha256(repr(texts).encode()).hexdigest()


def _remembered(block: _Block) -> Tally:
    if block.digest is None:
        return _simulate(block)

    def make(folder: Path) -> None:
        (folder / "tally.json").write_text(json.dumps(_simulate(block)), "utf-8")

    key = repr((block.sweep, block.patterns, block.build))
    folder = cached("exhaustive", [block.digest, key], make)
    return Tally(*json.loads((folder / "tally.json").read_text("utf-8")))


def _simulate(block: _Block) -> Tally:
    with RtlEngine("verilator", block.build, rtl=block.sources) as engine:
        for part in _cut(block.patterns, _JOB):
            patterns = np.arange(len(part), dtype=np.uint32) + np.uint32(part.start)
            engine.observe([block.sweep.job(patterns)])
    board = engine.scoreboard
    first = str(board.failures[0]) if board.failures else None
    return Tally(board.checked, board.mismatches, engine.cycles, first)
