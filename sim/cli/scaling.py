"""The values and the flags that `quantize` and `explain` share."""

from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np

from ...model import (
    Case,
    Format,
    InputError,
    Quantization,
    QuantizeJob,
    Scheme,
    calibrate,
    calibrate_range,
)
from ...model.arrays import Array
from ...model.files import load_npz
from . import options
from .numbers import INTEGER, REAL, is_number, plain_minus
from .tensors import read_values


def read_case(arguments: tuple[str, ...]) -> Case:
    """A quantize case from numbers on the command line, a tensor file or a case file."""
    words = [
        word for argument in arguments for word in argument.strip("[]").replace(", ", " ").split()
    ]
    if words and all(is_number(word.removesuffix(",")) for word in words):
        return Case({"x": np.array([float(plain_minus(word.removesuffix(","))) for word in words])})
    path = Path(arguments[0])
    if len(arguments) > 1 or not path.is_file():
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


@dataclass(frozen=True)
class Scaling:
    """How to quantize, as given. What is None comes from the case file, or is the default."""

    bits: int | None = None
    signed: bool | None = None
    scheme: str | None = None
    range: tuple[float, float] | None = None
    scale: float | None = None
    zero_point: int | None = None
    axis: int | None = None
    profile: str | None = None
    method: str | None = None
    rounding: str | None = None
    overflow: str | None = None

    def __post_init__(self) -> None:
        if self.scale is not None and (self.scheme or self.range):
            raise InputError("--scale leaves nothing for --scheme or --range to decide")
        if self.axis is not None and (self.scale is not None or self.range):
            raise InputError("--axis calibrates each channel, so it takes no --scale or --range")

    def job(self, case: Case) -> QuantizeJob:
        names = (
            "bits",
            "signed",
            "scale",
            "zero_point",
            "profile",
            "method",
            "rounding",
            "overflow",
        )
        case = case.override(**{name: getattr(self, name) for name in names})
        if "scale" in case.fields and not (self.scheme or self.range or self.axis is not None):
            job = case.job()
            assert isinstance(job, QuantizeJob)
            return job
        if self.zero_point is not None or (
            "zero_point" in case.fields and "scale" not in case.fields
        ):
            raise InputError("a zero point needs a scale: give both, or neither to calibrate")
        x = case.fields["x"]
        quantization = self._calibrate(x, case.format())
        return QuantizeJob(x, quantization, case.profile, case.setting("overflow", "saturate"))

    def scheme_for(self, format: Format) -> Scheme:
        """The scheme that calibrates, if no scale is given."""
        return Scheme(
            self.scheme or ("absmax" if format.signed and not self.range else "zero-point")
        )

    def _calibrate(self, x: Array, format: Format) -> Quantization:
        if self.range:
            return calibrate_range(*self.range, format, self.scheme_for(format))
        return calibrate(x, self.scheme_for(format), format, self.axis)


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
