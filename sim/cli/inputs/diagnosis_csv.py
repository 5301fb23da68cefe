"""Reading a table of a requantizer's inputs and observed codes."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ....model import INT8, INT32, UINT8, Format, InputError
from ....model.arrays import Array, integers
from ....model.diagnose import RequantizeSamples
from ....model.diagnose.behaviour import activation_range
from ....model.formats import MAX_SHIFT
from ....tb.device.inputs import ShiftMeaning
from .tensors import read_table

_HEADINGS = {
    "acc": "a acc accum accumulator accin x in input sum",
    "multiplier": "m mul mult multiplier quantizedmultiplier m0",
    "shift": "n s sh shift rshift rightshift",
    "y": "y q out output code observed observedcode result actual got",
    "zero_point": "z zp zy zeropoint yzeropoint outputzeropoint outputoffset offset",
    "bias": "b bias",
}
_ROLES = {name: role for role, names in _HEADINGS.items() for name in names.split()}
_USUAL_ORDER = ["acc", "multiplier", "shift", "y"]
_RANGES = {"multiplier": (0, INT32.qmax)}


def read_samples(
    path: Path,
    constants: Mapping[str, int],
    shift_means: ShiftMeaning,
    bits: int | None,
    signed: bool | None,
    activation: tuple[int | None, int | None],
) -> RequantizeSamples:
    """`constants` stand in for columns that the file lacks."""
    values, heading = read_table(path)
    given: dict[str, Array] = dict(
        zip(_roles(path, heading, values.shape[1]), values.T, strict=True)
    )
    for role in constants.keys() & given.keys():
        raise InputError(f"{path} has a column for the {role}, so no flag can give it")
    given = {"zero_point": np.asarray(0)} | given | {k: np.asarray(v) for k, v in constants.items()}
    if missing := [role for role in _USUAL_ORDER if role not in given]:
        raise InputError(f"{path} has no column for {' or '.join(missing)}")
    columns = {
        role: integers(role, column, *_RANGES.get(role, (INT32.qmin, INT32.qmax)))
        for role, column in given.items()
    }
    try:
        columns["shift"] = integers("n", shift_means.shift(columns["shift"]), 0, MAX_SHIFT)
    except InputError as error:
        advice = "if the shift column is not n, say what it is, such as --shift-means 31-s"
        raise InputError(f"the shift {error}; {advice}") from None
    if "bias" in columns:
        total = columns["acc"] + columns["bias"]
        columns["acc"] = integers("acc + bias", total, INT32.qmin, INT32.qmax)

    format = _format(columns, bits, signed)
    integers("zero_point", columns["zero_point"], format.qmin, format.qmax)
    return RequantizeSamples(columns, format, activation_range(format, *activation))


def _roles(path: Path, heading: list[str], columns: int) -> list[str]:
    roles = [_ROLES.get(re.sub(r"\(.*\)|[\W_]", "", cell.lower())) for cell in heading]
    if len(roles) == columns and all(roles):
        if repeated := {role for role in roles if roles.count(role) > 1}:
            raise InputError(f"{path} has two columns for {repeated.pop()}")
        return [role for role in roles if role]
    # A title is no heading. A heading with some unknown names must be in the usual order.
    named = roles if len(roles) == columns else [None] * columns
    if columns == 4 and all(r in (None, u) for r, u in zip(named, _USUAL_ORDER, strict=True)):
        return _USUAL_ORDER
    unknown = [repr(cell) for cell, role in zip(heading, roles, strict=True) if not role]
    cause = f"the heading {unknown[0]} is unknown" if any(named) else f"it has {columns} columns"
    raise InputError(
        f"{path}: {cause}. Give four columns (acc, multiplier, shift, y), or name each in a "
        f"heading from {', '.join(_HEADINGS)}"
    )


def _format(columns: Mapping[str, Array], bits: int | None, signed: bool | None) -> Format:
    """Codes are unsigned if they or the zero point must be, and of 8 bits unless told otherwise."""
    codes = np.append(columns["y"], columns["zero_point"])
    if signed is None:
        signed = not (codes.min() >= 0 and codes.max() > Format(bits or 8).qmax)
    if bits is None and not INT8.qmin <= codes.min() <= codes.max() <= UINT8.qmax:
        raise InputError(
            f"the codes run from {codes.min()} to {codes.max()}: give their width with --bits"
        )
    return Format(8 if bits is None else bits, signed)
