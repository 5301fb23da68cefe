"""Case files: one job, and perhaps its expected output, in an .npz."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .arguments import file_path, wrong_type
from .arrays import Array, codes, format_of, numbers, operand, per_channel, scalar
from .errors import InputError
from .files import atomic_write, load_npz
from .formats import (
    CODE_BITS,
    INT8,
    INT32,
    Format,
    Overflow,
    QuantizeMethod,
    RequantizeMethod,
    require_within,
)
from .jobs import Job, MatmulJob, QuantizeJob, RequantizeJob, as_job, require_matmul_shapes
from .profiles import DEFAULT_PROFILE, Profile, accumulator_overflow, get_profile
from .quantization import Quantization
from .requantization import Requantization

VERSION = 1

_COMMON = {"version", "profile", "method", "rounding", "overflow", "bits", "signed", "y"}
_SCALES = ("x_scale", "w_scale", "y_scale")
_FIXED_POINT = ("multiplier", "shift")
_CODE_SETTINGS = ("y_zero_point", "activation_min", "activation_max")
_OPERANDS = ("x", "w", "x_zero_point", "w_zero_point", "bias")
_OUTPUT = {*_SCALES, *_FIXED_POINT, *_CODE_SETTINGS}
KEYS = {
    "matmul": _COMMON | _OUTPUT | {*_OPERANDS, "acc_bits", "acc_overflow"},
    "requantize": _COMMON | _OUTPUT | {"acc"},
    "quantize": _COMMON | {"x", "scale", "zero_point"},
}


@dataclass(frozen=True, eq=False)
class Case:
    """The arrays of a case file, by key."""

    fields: Mapping[str, Any]

    def __post_init__(self) -> None:
        if not (isinstance(self.fields, Mapping) and all(isinstance(k, str) for k in self.fields)):
            raise wrong_type("a case", self.fields, "arrays by name; Case.load reads a file")
        if (version := self.setting("version", VERSION)) != VERSION:
            raise InputError(f"this qmac reads case files of version {VERSION}, not {version}")
        if unknown := sorted(self.fields.keys() - KEYS[self.kind]):
            raise InputError(
                f"unknown key {', '.join(map(repr, unknown))} in a {self.kind} case; "
                f"the keys are {', '.join(sorted(KEYS[self.kind]))}"
            )

    @classmethod
    def load(cls, path: Path | str) -> Case:
        return cls(load_npz(file_path("path", path)))

    def save(self, path: Path | str) -> None:
        with atomic_write(file_path("path", path)) as file:
            np.savez_compressed(file, allow_pickle=False, **{**self.fields, "version": VERSION})

    @classmethod
    def from_job(cls, job: Job, y: Array | None = None) -> Case:
        """The case that holds all of `job`."""
        job = as_job(job)
        if isinstance(job, QuantizeJob):
            fields = _quantize_fields(job)
        elif isinstance(job, RequantizeJob):
            fields = {"acc": job.acc, **_output_fields(job.output)}
        else:
            fields = {key: getattr(job, key) for key in (*_OPERANDS, "acc_bits")}
            fields["acc_overflow"] = job.acc_overflow.value
            fields |= _output_fields(job.output) if job.output else {}
        return cls(fields if y is None else {**fields, "y": numbers("y", y)})

    @property
    def kind(self) -> str:
        if self.fields.keys() & {"w", "x_scale", "x_zero_point"} and "acc" not in self.fields:
            return "matmul"
        return "requantize" if "acc" in self.fields else "quantize"

    def setting(self, key: str, default: Any = None) -> Any:
        """The single value stored under `key`."""
        value = scalar(key, np.asarray(self.fields.get(key, default)))
        return value.decode("ascii", "replace") if isinstance(value, bytes) else value

    def override(self, **settings: Any) -> Case:
        """A copy with those `settings` that are not None.

        A profile displaces the stored method and rounding, and scales and a multiplier displace
        each other.
        """
        given = {key: value for key, value in settings.items() if value is not None}
        displaced = {"method", "rounding"} if "profile" in given else set()
        displaced |= {*_FIXED_POINT} if "y_scale" in given else set()
        displaced |= {*_SCALES} if "multiplier" in given else set()
        return Case({k: v for k, v in self.fields.items() if k not in displaced} | given)

    def expected(self, shape: tuple[int, ...]) -> Array | None:
        """The stored output `y`, which must have `shape`."""
        if "y" not in self.fields:
            return None
        y = codes("y", self.fields["y"], INT32)
        if y.shape != shape:
            raise InputError(f"y has shape {y.shape}, but the result has shape {shape}")
        return y

    def job(self) -> Job:
        if self.kind == "quantize":
            self.require("x", "scale")
            zero_point = self.fields.get("zero_point", 0)
            quantization = Quantization(self.fields["scale"], zero_point, self.format())
            overflow = self.setting("overflow", "saturate")
            return QuantizeJob(self.fields["x"], quantization, self.profile, overflow)
        if self.kind == "requantize":
            return RequantizeJob(self.fields["acc"], self._output(INT8, None))
        self.require("x", "w")
        x = operand("x", self.fields["x"], self.fields.get("x_zero_point", 0))
        w = numbers("w", self.fields["w"])
        require_matmul_shapes(x, w)
        requantized = self.fields.keys() & {"y_scale", *_FIXED_POINT, *_CODE_SETTINGS}
        return MatmulJob(
            **{key: self.fields[key] for key in _OPERANDS if key in self.fields},
            output=self._output(format_of(x), w.shape[1]) if requantized else None,
            acc_bits=self.setting("acc_bits", 32),
            acc_overflow=self.acc_overflow,
        )

    @property
    def profile(self) -> Profile:
        """The named profile, with the case's own method and rounding."""
        if (method := self.setting("method")) is not None:
            method = (QuantizeMethod if self.kind == "quantize" else RequantizeMethod)(method)
        named = get_profile(self.setting("profile", DEFAULT_PROFILE))
        return named.override(method, self.setting("rounding"))

    @property
    def acc_overflow(self) -> Overflow:
        bits, chosen = self.setting("acc_bits", 32), self.setting("acc_overflow")
        return accumulator_overflow(self.setting("profile", DEFAULT_PROFILE), bits, chosen)

    def format(self, default: Format = INT8) -> Format:
        """The format of the codes that the job gives."""
        if (signed := self.setting("signed", default.signed)) not in (True, False):
            raise InputError(f"signed must be true or false, not {signed!r}")
        require_within("bits", bits := self.setting("bits", default.bits), CODE_BITS)
        return Format(bits, bool(signed))

    def _output(self, default: Format, channels: int | None) -> Requantization:
        settings = {
            "zero_point": self.fields.get("y_zero_point", 0),
            "format": self.format(default),
            "method": self.profile.requantize_method,
            "rounding": self.profile.requantize_rounding,
            "overflow": self.setting("overflow", "saturate"),
            "activation_min": self.fields.get("activation_min"),
            "activation_max": self.fields.get("activation_max"),
        }
        if self.fields.keys() & _FIXED_POINT:
            if self.fields.keys() & _SCALES:
                raise InputError("give either the scales or a multiplier and shift, not both")
            self.require(*_FIXED_POINT)
            multiplier, shift = (self.fields[key] for key in _FIXED_POINT)
            return Requantization(multiplier, shift, profile=self.profile, **settings)
        self.require(*_SCALES)
        w_scale = per_channel("w_scale", numbers("w_scale", self.fields["w_scale"]), channels)
        return Requantization.from_scales(
            self.setting("x_scale"), w_scale, self.setting("y_scale"), self.profile, **settings
        )

    def require(self, *keys: str) -> None:
        if missing := [key for key in keys if key not in self.fields]:
            raise InputError(f"this {self.kind} needs {' and '.join(missing)}")


def _quantize_fields(job: QuantizeJob) -> dict[str, Any]:
    q = job.quantization
    if (q.scale.ndim or q.zero_point.ndim) and q.axis % job.x.ndim != job.x.ndim - 1:
        raise InputError("a case file holds channels on the last axis only")
    return {
        "x": job.x,
        "scale": q.scale,
        "zero_point": q.zero_point,
        "bits": q.format.bits,
        "signed": q.format.signed,
        "profile": job.profile.name,
        "method": job.profile.quantize_method.value,
        "rounding": job.profile.quantize_rounding.value,
        "overflow": job.overflow.value,
    }


def _output_fields(output: Requantization) -> dict[str, Any]:
    if output.method is RequantizeMethod.FLOAT64:
        raise InputError("a multiplier and shift cannot hold a float64 scale; save the scales")
    return {
        "multiplier": output.multiplier,
        "shift": output.shift,
        "y_zero_point": output.zero_point,
        "bits": output.format.bits,
        "signed": output.format.signed,
        "method": output.method.value,
        "rounding": output.rounding.value,
        "overflow": output.overflow.value,
        "activation_min": output.activation_min,
        "activation_max": output.activation_max,
    }
