"""Integer formats and the names of the modes: all that the model and the RTL share."""

import re
from dataclasses import dataclass
from enum import EnumType, StrEnum
from functools import cached_property
from numbers import Integral
from typing import Any, NoReturn

import numpy as np

from .arguments import boolean, wrong_type
from .errors import InputError

CODE_BITS = range(2, 17)
ACCUMULATOR_BITS = range(8, 33)
MULTIPLIER_BITS = 31
MAX_SHIFT = 62


class _Named(EnumType):
    def __call__(cls, value: object) -> Any:  # type: ignore[override]
        """Enum would compare an array with each name, element by element."""
        if isinstance(value, np.ndarray):
            value = value.item() if value.ndim == 0 else value.tolist()
        return super().__call__(value)


class Choice(StrEnum, metaclass=_Named):
    """A mode that users name by a string."""

    @classmethod
    def _missing_(cls, value: object) -> NoReturn:
        raise InputError(f"unknown {cls.__name__} {value!r}: choose from {', '.join(cls)}")


class Rounding(Choice):
    FLOOR = "floor"
    TOWARD_ZERO = "toward-zero"
    HALF_UP = "half-up"
    HALF_AWAY = "half-away"
    HALF_EVEN = "half-even"


class Overflow(Choice):
    SATURATE = "saturate"
    WRAP = "wrap"


class Scheme(Choice):
    ABSMAX = "absmax"
    ZERO_POINT = "zero-point"


class QuantizeMethod(Choice):
    DIVIDE = "divide"
    MULTIPLY = "multiply"
    MULTIPLY_ADD = "multiply-add"


class RequantizeMethod(Choice):
    SINGLE = "single"
    DOUBLE = "double"
    FLOAT32 = "float32"
    FLOAT64 = "float64"


def require_within(name: str, value: object, allowed: range) -> None:
    """Refuse a size that is not a whole number in `allowed`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) not in allowed:
        shown = repr(value) if isinstance(value, str) else value
        raise InputError(f"{name} must be from {allowed[0]} to {allowed[-1]}, not {shown}")


@dataclass(frozen=True)
class Format:
    """An integer of `bits` bits: two's complement if `signed`."""

    bits: int = 8
    signed: bool = True

    def __post_init__(self) -> None:
        require_within("bits", self.bits, range(2, 64))
        # A NumPy integer here would overflow in the shifts below.
        object.__setattr__(self, "bits", int(self.bits))
        object.__setattr__(self, "signed", boolean("signed", self.signed))

    @cached_property
    def qmin(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    @cached_property
    def qmax(self) -> int:
        return self.qmin + (1 << self.bits) - 1

    @cached_property
    def dtype(self) -> str:
        """The narrowest NumPy type that holds the format."""
        return f"{'i' if self.signed else 'u'}{1 << ((self.bits - 1) // 8).bit_length()}"

    def __str__(self) -> str:
        return f"{'int' if self.signed else 'uint'}{self.bits}"


INT8 = Format(8)
UINT8 = Format(8, signed=False)
INT32 = Format(32)

FormatLike = Format | str | type[np.integer[Any]] | np.dtype[Any]


def as_format(format: FormatLike) -> Format:
    """A `Format`, from one, from a NumPy integer type, or from a name such as "uint4"."""
    if isinstance(format, Format):
        return format
    is_type = isinstance(format, type) and issubclass(format, np.integer)
    name = np.dtype(format).name if is_type or isinstance(format, np.dtype) else format
    if not (isinstance(name, str) and (parts := re.fullmatch("(u?)int([0-9]{1,2})", name))):
        raise wrong_type("format", format, 'a Format, a NumPy integer type or a name like "int8"')
    return Format(int(parts[2]), signed=not parts[1])
