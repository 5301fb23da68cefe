"""Someone else's requantizer, wired to the bench."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from .....model import Format, InputError
from .....model.arrays import Array
from .....model.diagnose.behaviour import narrowed
from .....tb.device.inputs import INPUT_ROLES
from .....tb.device.pins import declarations
from .....tb.device.script import ScriptStep
from ....engines.device import Device

_WIDEST_OUT = 64
_RESET_CYCLES = 16


class Outputs(NamedTuple):
    bits: Array
    """The output's bits as int64, with zeros above them; 0 where they are unknown."""
    unknown: Array
    """Where any bit was X or Z."""

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        unknown = [bool(text.strip("01")) for text in texts]
        bits = [0 if x else int(text, 2) for text, x in zip(texts, unknown, strict=True)]
        return cls(np.array(bits, np.uint64).view(np.int64), np.array(unknown))


class RequantizerDevice(Device):
    def __post_init__(self) -> None:
        super().__post_init__()
        wiring = self.wiring
        for role in ("acc", "out"):
            if self.width(role) < 2:
                raise InputError(f"{wiring.name(role)} is one bit wide, so it cannot be {role}")
        if (width := self.width("out")) > _WIDEST_OUT:
            raise InputError(
                f"{wiring.name('out')} is {width} bits wide, and the limit is {_WIDEST_OUT}; "
                "if it has several lanes, ask for one with --parameter, or write a driver for "
                "`qmac regress --driver`"
            )
        if "out_valid" in wiring and not ("valid" in wiring or "enable" in wiring):
            raise InputError("the role out_valid needs --port valid=NAME too")

    @cached_property
    def declared_signed(self) -> set[str]:
        """The roles whose ports are declared signed."""
        return {role for role, declared in self.call(declarations).items() if declared.signed}

    def read(self, outputs: Outputs, format: Format) -> Array:
        """The outputs as numbers. A port wider than `format` may extend its codes with zeros."""
        width = self.width("out") if (outputs.bits >> format.bits).any() else format.bits
        return narrowed(outputs.bits, Format(width, format.signed)) if width < 64 else outputs.bits

    def drives(self, rows: Mapping[str, Array]) -> Iterator[dict[str, int]]:
        """Each row of inputs, with the device enabled and both handshakes open."""
        columns = {role: rows[role].tolist() for role in INPUT_ROLES if role in self.wiring}
        for values in zip(*columns.values(), strict=True):
            yield dict(zip(columns, values, strict=True), enable=1, valid=1, out_ready=1)

    def power_up(self, drive: Mapping[str, int], clocks: int) -> list[ScriptStep]:
        """A reset, and then `clocks` to fill the pipelines with `drive`."""
        return [
            ScriptStep(drive),
            *[ScriptStep({**drive, "reset": 1})] * _RESET_CYCLES,
            *[ScriptStep(drive)] * clocks,
        ]
