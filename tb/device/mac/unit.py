"""All that there is to know about a MAC unit, in order to run matmuls on it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Self

import numpy as np

from ....model import Overflow, fit
from ....model.accumulation import accumulate
from ....model.arrays import Array
from .lanes import Lanes


class Marking(StrEnum):
    """Which clocks `valid` is high on, or `enable` if there is no `valid`."""

    BEATS = "beats"
    """Those that start a beat of operands. The rest of the device runs on."""
    RUNNING = "running"
    """All until the results are out. Whenever it is low, the device stands still."""
    FRAME = "frame"
    """All from a job's first operand to its last, with no gap."""
    START = "start"
    """A job's first."""
    NEVER = "never"
    """None, to see whether it matters."""


class Holding(StrEnum):
    """What stays on the inputs until a beat's result is out."""

    NOTHING = "nothing"
    OPERANDS = "operands"
    EVERYTHING = "everything"


class Clearing(StrEnum):
    """When `clear` is high."""

    FIRST_BEAT = "first beat"
    IDLE_CLOCK = "idle clock"
    ZERO_BEAT = "zero beat"


class Draining(StrEnum):
    """When `last` is high, or an `out_ready` that has no `out_valid`."""

    LAST_BEAT = "last beat"
    UNTIL_OUT = "until out"
    ONE_CLOCK = "one clock"


class Arrival(StrEnum):
    """How a result's beats are told from the other clocks."""

    TIMED = "timed"
    """By the clocks since its last operands."""
    COUNTED = "counted"
    """Each clock with `out_valid` has one."""
    RUNNING_SUMS = "running sums"
    """`out_valid` answers each beat of operands with the sum so far."""
    DONE = "done"
    """`out_valid` rises, and stays high."""


@dataclass(frozen=True)
class ControlScheme:
    """How a unit's control ports are worked. What concerns a port that it lacks is ignored."""

    marking: Marking = Marking.BEATS
    holding: Holding = Holding.NOTHING
    clearing: Clearing = Clearing.FIRST_BEAT
    draining: Draining = Draining.LAST_BEAT
    arrival: Arrival = Arrival.TIMED
    accumulates: bool = False
    """Whether a sum runs over several beats."""
    fixed_beats: int = 0
    """The beats of every sum, if the unit counts them itself."""
    lead: int = 0
    """Clocks from a job's start to its first operands."""
    load_beats: int = 0
    load_clocks: int = 0
    """How many of the `load_beats` have `load` high."""
    valid_in_load: bool = False
    settle: int = 0
    """Clocks from loading to the first operands, or from the last operands to draining."""
    gap: int = 0
    """Clocks from one job's results to the next job."""
    overlaps: bool = False
    """Whether a job may start before the results of the last are out."""
    resets_between: bool = False
    enable_in_reset: bool = False
    reset_clears: bool = False
    """Whether a job that follows a reset needs no `clear`."""
    clear_at_power_up: bool = False
    """Even though `reset_clears`, so that no case inherits what a faulty reset leaves."""
    reset_clocks: int = 1
    rest: int = 0
    """Clocks from a reset to the first job."""
    patience: int = 100
    """Clocks to wait for `ready` or `out_valid`."""


@dataclass(frozen=True)
class MacJob:
    """`x @ w`. If it is smaller than the unit, the other lanes get zeros."""

    x: Array
    w: Array

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.x), self.w.shape[1]

    @property
    def depth(self) -> int:
        return len(self.w)


@dataclass(frozen=True)
class MacUnit:
    """A beat multiplies a block of `x` by a block of `w`, into a block of `out`."""

    x: Lanes
    w: Lanes
    out: Lanes
    control: ControlScheme
    overflow: Overflow | None = Overflow.WRAP
    """None demands exact sums."""
    terms_at_once: int = 1
    """How many products are added up before the accumulator saturates."""

    def worked(self, **changes: Any) -> Self:
        """The same unit under another `control`."""
        return replace(self, control=replace(self.control, **changes))

    @property
    def is_stationary(self) -> bool:
        """Whether weights are loaded first, and any number of rows follow."""
        return bool(self.control.load_beats)

    @property
    def skew_beats(self) -> int:
        """Beats from the start of one block of operands to its end."""
        return max(self.x.beats, 1 if self.is_stationary else self.w.beats) - 1

    @property
    def fixed_depth(self) -> int | None:
        """The largest K, unless the unit takes any."""
        beats = self.control.fixed_beats if self.control.accumulates else 1
        return beats * self.x.columns or None

    @property
    def product_range(self) -> tuple[int, int]:
        x, w = self.x.format, self.w.format
        corners = [a * b for a in (x.qmin, x.qmax) for b in (w.qmin, w.qmax)]
        return min(corners), max(corners)

    @property
    def exact_depth(self) -> int:
        """The largest K at which no sum can overflow."""
        least = -(1 << self.out.value_bits - 1) * self.out.signed
        ends = zip((least, least + (1 << self.out.value_bits) - 1), self.product_range, strict=True)
        return min(end // product for end, product in ends if product)

    def padded(self, job: MacJob) -> MacJob:
        """`job` with zeros on the lanes and beats that it does not fill."""
        (m, n), k = job.shape, self.x.columns
        rows = 0 if self.is_stationary else self.x.rows - m
        deeper = (self.fixed_depth or -(-job.depth // k) * k) - job.depth
        x = np.pad(job.x, ((0, rows), (0, deeper)))
        return MacJob(x, np.pad(job.w, ((0, deeper), (0, self.w.columns - n))))

    def sums(self, job: MacJob) -> Array:
        """What the model gives for `job`."""
        exact = np.asarray(job.x @ job.w)
        if self.overflow is None or job.depth <= self.exact_depth:
            return exact
        if self.overflow is Overflow.WRAP:
            return fit(exact, self.out.format, self.overflow).values.astype(np.int64)
        products = job.x.T[:, :, None] * job.w[:, None, :]
        terms = np.add.reduceat(products, range(0, job.depth, self.terms_at_once))
        return accumulate(terms, self.out.format, self.overflow).values.astype(np.int64)

    @classmethod
    def from_settings(cls, saved: Mapping[str, Any]) -> Self:
        """The reverse of `dataclasses.asdict`."""
        usual = ControlScheme()
        control = {key: type(getattr(usual, key))(v) for key, v in saved["control"].items()}
        x, w, out = (Lanes(**saved[role]) for role in ("x", "w", "out"))
        overflow = saved["overflow"] and Overflow(saved["overflow"])
        return cls(x, w, out, ControlScheme(**control), overflow, saved["terms_at_once"])
