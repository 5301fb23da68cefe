"""Checking the flags that a notebook passes to `explain`."""

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any

from ...model import InputError, get_profile
from ...model.arguments import boolean, instance, real_number, whole_number
from ...model.arrays import numbers
from ...model.scaling import Scaling


def _range(name: str, value: Any) -> None:
    if (ends := numbers(name, value)).shape != (2,):
        raise InputError(f"{name} must be two numbers, not shape {ends.shape}")


# The other flags name a mode.
_CHECKS: dict[str, Callable[[str, Any], object]] = {
    "bits": whole_number,
    "signed": boolean,
    "range": _range,
    "scale": real_number,
    "zero_point": real_number,
    "axis": whole_number,
    "profile": lambda name, value: get_profile(value),
}


def scaling_of(flags: dict[str, Any]) -> Scaling:
    names = [field.name for field in fields(Scaling)]
    for name, value in flags.items():
        if name not in names:
            raise InputError(f"explain has no flag {name!r}: choose from {', '.join(names)}")
        if value is not None:
            _CHECKS.get(name, partial(instance, kind=str))(name, value)
    if flags.get("range") is not None:
        flags = flags | {"range": tuple(flags["range"])}
    return Scaling(**flags)
