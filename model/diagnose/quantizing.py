"""ObservedSamples of a quantizer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np

from ..arrays import Array
from ..formats import INT32, Overflow, QuantizeMethod, Rounding
from ..profiles import Profile
from ..quantization import scaled
from ..rounding import round_float
from .behaviour import Behaviour, Fault, ObservedSamples, Work
from .output_faults import ZERO_POINT_FIRST, output_faults

_UNFUSED = ("divide", "multiply")
_SMALLEST_NORMAL = np.finfo(np.float32).smallest_normal


@dataclass(frozen=True, eq=False)
class QuantizeSamples(ObservedSamples):
    """The columns are `x` and `scale`, in float32, and `zero_point` and `y`."""

    has_nan: bool = False

    def of(self, profile: Profile, overflow: Overflow = Overflow.SATURATE) -> Behaviour:
        nan = profile.nan_to_qmax if self.has_nan else None
        return Behaviour(profile.quantize_method, profile.quantize_rounding, overflow, None, nan)

    def behaviours(self) -> list[Behaviour]:
        nans = [False, True] if self.has_nan else [None]
        return [
            Behaviour(method, rounding, overflow, None, nan)
            for method, rounding, nan, overflow in product(QuantizeMethod, Rounding, nans, Overflow)
        ]

    def faults(self) -> Iterator[Fault]:
        def nan_gives(text: str, code: Callable[[Work], Array | int]) -> Fault:
            def apply(w: Work) -> Array:
                return np.where(np.isnan(w.samples["x"]), code(w), w.faultless("code"))

            return Fault(f"NaN gives {text}", "code", apply)

        yield from output_faults(self)
        if self["zero_point"].any():
            yield Fault(ZERO_POINT_FIRST, "scaled", _zero_point_first, _UNFUSED)
        yield Fault("the quotient is kept in float64", "product", _in_float64, ("divide",))
        yield Fault("subnormal inputs are read as zero", "accumulator", _flushed)
        yield Fault("the scale is rounded to float16", "multiplier", _in_float16)
        yield Fault("a value beyond int32 becomes -2^31, as on x86", "scaled", _as_on_x86)
        if self.has_nan:
            yield nan_gives("the zero point", lambda w: w["offset"])
            yield nan_gives("0", lambda w: 0)

    def accumulator(self, work: Work) -> Array:
        return self["x"]

    def multiplier(self, work: Work) -> Array:
        return self["scale"]

    def product(self, work: Work) -> Array:
        method, scale = QuantizeMethod(str(work.behaviour.method)), work["multiplier"]
        with np.errstate(all="ignore"):
            factor = scale if method is QuantizeMethod.DIVIDE else np.float32(1) / scale
            return scaled(work["accumulator"], factor, work["offset"].astype(np.float32), method)

    def scaled(self, work: Work) -> Array:
        whole = _whole(work["product"], work)
        return whole if work.behaviour.method in _UNFUSED else whole - work["offset"]

    def code(self, work: Work) -> Array:
        nan_code = self.format.qmax if work.behaviour.nan_to_qmax else self.format.qmin
        return np.where(np.isnan(self["x"]), nan_code, super().code(work))

    def probes(self) -> Iterator[Self]:
        rng = np.random.default_rng(0)
        own = self.take(rng.integers(len(self), size=8))
        yield own._swept()
        settings = {
            "scale": np.array([1, 1, *rng.uniform(0.01, 1, 6)], np.float32),
            "zero_point": np.array([0, 1] * 4),
        }
        yield replace(own, columns={**own.columns, **settings})._swept()

    def _swept(self) -> Self:
        """For each setting: the floats on and beside ties, wholes and powers of two."""
        steps = np.concatenate([np.arange(1, 520) / 2, 2.0 ** np.arange(9, 34)])
        with np.errstate(over="ignore", under="ignore"):
            aimed = (steps * self["scale"][:, None]).astype(np.float32)
        sizes = np.hstack([aimed, np.nextafter(aimed, 0), np.nextafter(aimed, np.inf)])
        x = np.hstack([sizes, -sizes, np.full((len(self), int(self.has_nan)), np.nan, np.float32)])
        columns = {name: values[:, None] for name, values in self.columns.items()}
        return replace(self, columns=columns | {"x": x, "y": x}).take(slice(None))

    def sizes(self) -> Array:
        return np.asarray(np.abs(self["x"]).view(np.int32))

    def inputs(self) -> dict[str, Any]:
        return {name: self[name][0] for name in ("x", "scale", "zero_point")}

    def worked(self, work: Work) -> dict[str, str]:
        formula = {"divide": "r / S", "multiply": "r * (1 / S)", "multiply-add": "r * (1 / S) + Z"}
        return {
            "real r": str(work["accumulator"][0]),
            "scale S": str(work["multiplier"][0]),
            "computes": formula[str(work.behaviour.method)],
            "which gives": repr(float(work["product"][0])),
        }


def _whole(steps: Array, work: Work) -> Array:
    with np.errstate(invalid="ignore"):
        rounded = round_float(steps, work.behaviour.rounding).astype(np.float64)
    rounded[np.isnan(rounded)] = 0
    return np.asarray(rounded.clip(INT32.qmin, INT32.qmax), np.int64)


def _zero_point_first(w: Work) -> Array:
    with np.errstate(invalid="ignore"):
        return np.asarray(_whole(w["product"] + w["offset"].astype(np.float32), w) - w["offset"])


def _in_float64(w: Work) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(w["accumulator"].astype(np.float64) / w["multiplier"])


def _in_float16(w: Work) -> Array:
    with np.errstate(all="ignore"):
        return w.faultless("multiplier").astype(np.float16).astype(np.float32)


def _flushed(w: Work) -> Array:
    x = w.faultless("accumulator")
    return np.where(np.abs(x) < _SMALLEST_NORMAL, np.float32(0), x)


def _as_on_x86(w: Work) -> Array:
    return np.where(w["product"] > INT32.qmax - 1.0, INT32.qmin, w.faultless("scaled"))
