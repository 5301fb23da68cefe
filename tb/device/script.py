"""What to drive into a device, step by step, and what it gave."""

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple


class ScriptStep(NamedTuple):
    """One clock, unless it has to wait."""

    drive: Mapping[str, int]
    """The bits of each role. Those that are left out are 0."""
    offered: bool = False
    """It lasts until `ready` is high."""
    until: int | None = None
    """It lasts until the script has had this many output beats, which may be at once."""
    frozen: bool = False
    """The device is disabled, so what is on its outputs is not a new beat."""


class Script(NamedTuple):
    steps: Sequence[ScriptStep]
    watched: Container[int]
    """The steps on which to read the outputs."""
    patience: int = 0
    """Clocks for which a step may wait, not counting those on which the sink stalls."""
    sink_stalls: bytes = bytes(1)
    """Repeats, a byte for each clock. `out_ready` is low where it is not 0."""
    count_rises: bool = False
    """Only a rise of `out_valid` counts as a beat."""
    stop_at: int | None = None
    """The clock on which to abandon the script."""


class OutputReading(NamedTuple):
    """The output on one clock. With an `out_valid`, only clocks that move a beat are read."""

    step: int
    bits: str
    valid: int = -1
    """The bits of `out_valid`, of which each lane may have its own."""
    rose: int = -1
    """Those that were low on the clock before."""


class Trace(NamedTuple):
    readings: list[OutputReading]
    clocks: int
    stuck_at: int | None = None
    """The step that ran out of patience."""
    unknown: str | None = None
    """A handshake role that was X or Z."""
    input_waits: int = 0
    """Clocks on which `ready` held up a step."""
    output_waits: int = 0
    """Clocks on which `out_ready` held up a beat."""
