"""What the inputs of someone else's requantizer mean, and which values they take."""

import re
from typing import NamedTuple

import numpy as np

from ...model import InputError
from ...model.arrays import Array

SETTINGS = ("multiplier", "shift", "zero_point", "bias")
INPUT_ROLES = ("acc", *SETTINGS)


class Span(NamedTuple):
    """The integers from `low` to `high`."""

    low: int
    high: int

    def __and__(self, other: tuple[int, int]) -> Span:
        return Span(max(self.low, other[0]), min(self.high, other[1]))

    def __bool__(self) -> bool:
        return self.low <= self.high

    def __str__(self) -> str:
        return f"{self.low}:{self.high}"

    def clip(self, values: Array | int) -> Array:
        return np.asarray(np.clip(values, self.low, self.high), np.int64)


class ShiftMeaning(NamedTuple):
    """The value `s` on a shift port stands for `n = constant + direction * s`."""

    constant: int = 0
    direction: int = 1

    @classmethod
    def parse(cls, text: str) -> ShiftMeaning:
        terms = re.fullmatch(r"(?:n=)?(?:(\d+)(?=[-+]))?([-+]?)s([-+]\d+)?", text.replace(" ", ""))
        if not terms:
            raise InputError(f"cannot read {text!r} as a shift's meaning: write s, 31+s or 31-s")
        before, sign, after = terms.groups()
        return cls(int(before or 0) + int(after or 0), -1 if sign == "-" else 1)

    def __str__(self) -> str:
        if not self.constant:
            return "s" if self.direction > 0 else "-s"
        if self.constant < 0:
            return f"{ShiftMeaning(0, self.direction)}{self.constant}"
        return f"{self.constant}{'+' if self.direction > 0 else '-'}s"

    def shift(self, port: Array) -> Array:
        return np.asarray(self.constant + self.direction * port)

    def port(self, shift: Array) -> Array:
        return np.asarray((shift - self.constant) * self.direction)

    def shifts(self, ports: Span) -> Span:
        return Span(*sorted(self.shift(np.array(ports)).tolist()))

    def ports(self, shifts: Span) -> Span:
        return Span(*sorted(self.port(np.array(shifts)).tolist()))
