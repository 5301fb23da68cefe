"""Checks on what a caller passes, other than arrays. Each refuses a wrong type by name."""

import os
from collections.abc import Iterable
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from .errors import InputError


def instance[T](name: str, value: object, kind: type[T], source: str = "") -> T:
    """`value`, which must be a `kind`. `source` says where to get one."""
    if not isinstance(value, kind):
        raise wrong_type(name, value, _a(kind) + f", from {source}" * bool(source))
    return value


def boolean(name: str, value: object) -> bool:
    if isinstance(value, (bool, np.bool_)) or (isinstance(value, Integral) and value in (0, 1)):
        return bool(value)
    raise wrong_type(name, value, "true or false")


def whole_number(name: str, value: object, allowed: range | None = None) -> int:
    """`value` as an int. A float is never cut to one, and true is not 1."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise wrong_type(name, value, "a whole number")
    if allowed is not None and int(value) not in allowed:
        raise InputError(f"{name} must be from {allowed[0]} to {allowed[-1]}, not {value}")
    return int(value)


def real_number(name: str, value: object) -> float:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Real):
        raise wrong_type(name, value, "a number")
    try:
        return float(value)
    except OverflowError:
        raise InputError(f"{name} is too large for a float") from None


def file_path(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise wrong_type(name, value, "a path")
    return Path(value)


def items(name: str, values: object) -> Iterable[Any]:
    """`values`, which must be a list or the like."""
    single = isinstance(values, np.ndarray) and values.ndim == 0
    if single or isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise wrong_type(name, values, "a list")
    return values


def _a(kind: type) -> str:
    return f"{'an' if kind.__name__[0] in 'AEIOaeio' else 'a'} {kind.__name__}"


def wrong_type(name: str, value: object, wanted: str) -> InputError:
    brief = value is None or isinstance(value, str | Real | type)
    shown = f"{value!r:.60}" if brief else _a(type(value))
    return InputError(f"{name} must be {wanted}, not {shown}")
