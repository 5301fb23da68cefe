"""Running jobs on the array in Icarus, and reading its waveform clock by clock."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pywellen import Waveform

from ....model import Format, MatmulJob, Overflow, fit
from ....model.arrays import Array
from ...engines import Build, RtlEngine, SimulationError, Top
from ...tools.wave_views import CELL

# The signals inside a cell that the lesson reads. Its builds are narrow enough to have one `acc`.
CELL_SIGNALS = {
    "x": "x",
    "w": "w",
    "product": "product",
    "first": "first",
    "acc": "acc",
    "sum": "result",
}


class Trace:
    """Signals as each rising edge of the clock finds them."""

    def __init__(self, file: Path, build: Build) -> None:
        self._waveform, self._build = Waveform(str(file)), build
        clock = self._waveform[f"{Top.ARRAY.module}.clk"].signal
        self._edges = [time for time, level in clock if level == 1]

    def port(self, name: str, lane: int | None = None) -> Array:
        """A one-bit port, or an int32 lane of a payload."""
        values, _ = self._sample(name)
        return np.array(values) if lane is None else _signed([v >> 32 * lane for v in values], 32)

    def cell(self, row: int, col: int, signal: str) -> Array:
        values, bits = self._sample(f"{CELL.format(row=row, col=col)}.{CELL_SIGNALS[signal]}")
        if bits == 1:
            return np.array(values)
        return _signed(values, self._build.acc_bits if signal == "sum" else bits)

    def beats(self, stream: str) -> list[int]:
        """The clocks on which a beat moves."""
        moving = self.port(f"{stream}_tvalid") & self.port(f"{stream}_tready") & ~self.port("rst")
        return np.flatnonzero(moving).tolist()

    def _sample(self, name: str) -> tuple[list[int], int]:
        variable = self._waveform[f"{Top.ARRAY.module}.{name}"]
        signal = variable.signal
        return [signal.value_at(edge - 1) for edge in self._edges], variable.bitwidth


def _signed(values: list[int], bits: int) -> Array:
    low_bits = [value % (1 << bits) for value in values]
    return fit(low_bits, Format(bits), Overflow.WRAP).values.astype(np.int64)


@contextmanager
def record(jobs: Sequence[MatmulJob], build: Build) -> Iterator[Trace]:
    """The waveform of `jobs`, each run from a reset. The RTL must agree with the model."""
    with tempfile.TemporaryDirectory(prefix="qmac-") as folder:
        with RtlEngine("icarus", build, waves=folder) as engine:
            for job in jobs:
                engine.observe([job], Top.ARRAY)
        if failures := engine.scoreboard.failures:
            raise SimulationError(f"the RTL differs from the model:\n{failures[0]}")
        yield Trace(engine.wave_files[0], build)


def first_clock(samples: Array, expected: ArrayLike, start: int = 0) -> int:
    """The first clock from `start` at which `samples` runs through `expected`, along axis 0."""
    run = np.asarray(expected)
    for clock in range(start, len(samples)):
        if np.array_equal(samples[clock : clock + len(run)], run):
            return clock
    raise SimulationError(f"the waveform never shows {run.tolist()}")


class Wave(NamedTuple):
    """One line of a drawn waveform."""

    name: str
    kind: str
    """`bit`, `bus`, or a bus styled as `saturate` or `wrap`."""
    runs: list[tuple[int, int]]
    """Each value, and for how many clocks it holds."""


def wave(name: str, kind: str, samples: Array) -> Wave:
    return Wave(name, kind, [(value, len(list(run))) for value, run in groupby(samples.tolist())])
