"""A matmul's operands, and whether they are codes or reals. That is never guessed in silence."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ....model import INT8, Case, InputError
from ....model.arrays import numbers, operand
from .tensors import is_text, read_tensor

_SCALES = {"x_scale", "w_scale", "y_scale"}


class Operands(NamedTuple):
    case: Case
    are_reals: bool
    remarks: list[str]
    """What was concluded from the values, to tell the user."""


def read_operands(
    files: tuple[Path, ...], reals: bool | None, calibrating: bool, settings: dict[str, Any]
) -> Operands:
    """`reals` is what the user said, if anything. `calibrating` is whether a flag is for reals."""
    case = _case(files).override(**settings)
    if case.kind == "requantize":
        if reals or calibrating:
            raise InputError(f"{files[0]} holds accumulators, so there is nothing to quantize")
        return Operands(case, False, [])
    case.require("x", "w")
    remarks: list[str] = []
    if reals is None:
        reals = _are_reals(case, files, calibrating, remarks)
    if not reals:
        if calibrating:
            raise InputError("these operands are codes; add --reals to calibrate and quantize them")
        remarks += _output_type(case, from_case_file=len(files) == 1)
    return Operands(case, reals, remarks)


def _case(files: tuple[Path, ...]) -> Case:
    if len(files) == 2:
        return Case({"x": read_tensor(files[0]), "w": read_tensor(files[1])})
    if len(files) != 1 or files[0].suffix.lower() != ".npz":
        raise InputError("give one case file (.npz), or two tensor files, x and w")
    case = Case.load(files[0])
    if case.kind == "quantize":
        raise InputError(f"{files[0]} has no w; `qmac quantize` runs quantize cases")
    return case


def _are_reals(case: Case, files: tuple[Path, ...], calibrating: bool, remarks: list[str]) -> bool:
    x, w = (numbers(name, case.fields[name]) for name in "xw")
    floats = [(v, path) for v, path in ((x, files[0]), (w, files[-1])) if v.dtype.kind == "f"]
    if not floats:
        return False
    bytewide = 1 in (x.itemsize, w.itemsize)
    # np.savetxt writes codes as 1.000e+00, so in text a whole float may be either.
    if all(is_text(path) and (values == np.floor(values)).all() for values, path in floats):
        if bytewide or "multiplier" in case.fields:
            return False
        if calibrating:
            return True
        if case.fields.keys() & _SCALES:
            raise InputError(
                f"{floats[0][1]} holds whole numbers written as floats, and with scales the "
                "result depends on what they are: add --codes or --reals"
            )
        remarks.append("Every number is whole, so they are taken as codes; --reals says otherwise.")
        return False
    if bytewide:
        raise InputError(f"x is {x.dtype} but w is {w.dtype}: give two sets of codes, or of reals")
    if len(files) == 1 and case.fields.keys() & {"x_scale", "w_scale"}:
        raise InputError(
            f"{files[0]} has scales, but float operands: store codes as int8 or uint8, "
            "or add --codes or --reals"
        )
    return True


def _output_type(case: Case, from_case_file: bool) -> list[str]:
    """The codes out have the type of x, which text and wide integers do not state."""
    fields = case.fields
    if "signed" in fields or not fields.keys() & {"y_scale", "multiplier"}:
        return []
    x = numbers("x", fields["x"])
    if x.itemsize == 1 or operand("x", x, fields.get("x_zero_point", 0)).dtype == np.int8:
        return []
    cause = "x has no 8-bit type of its own, and only uint8 holds it"
    zero_point = numbers("y_zero_point", fields.get("y_zero_point", 0))
    # A case file's format defines them so, and a large zero point leaves no choice.
    if from_case_file or (zero_point > case.format(INT8).qmax).any():
        return [f"The codes out are unsigned: {cause}."]
    raise InputError(f"{cause}, so say whether the codes out are --signed or --unsigned")
