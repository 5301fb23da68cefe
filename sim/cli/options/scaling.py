"""The values and the flags that `quantize` and `explain` share."""

import os
from pathlib import Path

import click
import numpy as np

from ....model import (
    Case,
    InputError,
    Scheme,
)
from ....model.files import load_npz
from ....model.scaling import Scaling
from .. import options
from ..inputs.numbers import INTEGER, REAL, is_number, plain_minus
from ..inputs.tensors import read_values, split_tensor_name


def read_case(arguments: tuple[str, ...]) -> Case:
    """A quantize case from numbers on the command line, a tensor file or a case file."""
    words = [
        word for argument in arguments for word in argument.strip("[]").replace(", ", " ").split()
    ]
    if words and all(is_number(word.removesuffix(",")) for word in words):
        return Case({"x": np.array([float(plain_minus(word.removesuffix(","))) for word in words])})
    path = Path(arguments[0])
    if len(arguments) > 1 or not os.path.isfile(split_tensor_name(path)[0]):  # noqa: PTH113
        odd = next((word for word in arguments if not is_number(word)), "")
        hint = "; put spaces between values, and write decimals with a point" * ("," in odd)
        kind = "a number" if len(arguments) > 1 else "a number or a file"
        raise InputError(f"{odd!r} is not {kind}{hint}")
    if path.suffix.lower() != ".npz":
        return Case({"x": read_values(path)})
    arrays = load_npz(path)
    case = Case({"x": arrays.popitem()[1]} if len(arrays) == 1 else arrays)
    if case.kind != "quantize" or "x" not in case.fields:
        raise InputError(f"{path} is not a quantize case; `qmac matmul` runs the other kinds")
    return case


scaling = options.gathered(
    "scaling",
    Scaling,
    options.code_format,
    click.option(
        "--scheme",
        type=options.choice(Scheme),
        help="How to calibrate.  [default: absmax; zero-point with --range or --unsigned]",
    ),
    click.option("--range", type=REAL, nargs=2, metavar="LO HI", help="Calibrate on this range."),
    click.option("--scale", type=REAL, help="S, in place of calibrating."),
    click.option("--zero-point", type=INTEGER, help="Z, to go with --scale.  [default: 0]"),
    click.option("--axis", type=INTEGER, help="Calibrate each channel along this axis."),
    options.profile,
    options.quantize_method,
    options.rounding,
    options.overflow,
)
