"""Inputs on which a runtime may give something other than its profile does.

These are a runtime's accidents, such as C overflow, and they vary with the processor. The model
does not copy them. It says when an input reaches one, so that a mismatch is no surprise.
"""

from collections.abc import Iterable
from enum import StrEnum

import numpy as np

from .arrays import BLOCK, Array
from .fast import quantize
from .formats import INT32, MULTIPLIER_BITS, Format, RequantizeMethod
from .jobs import Job, MatmulJob, QuantizeJob, RequantizeJob, as_job
from .profiles import Profile, get_profile
from .quantization import Quantization
from .requantization import Requantization

_TFLITE_FAMILY = ("tflite-micro", "tflite-legacy", "litert", "litert-optimized")
_INT16 = Format(16)
_VECTOR = 8  # the elements that LiteRT's optimized kernel quantizes at a time


class Difference(StrEnum):
    """Each is a sentence to show to the user."""

    FLOAT_OVERFLOWS = (
        "An input is NaN, or 2^31 steps or more from zero. The runtime overflows a C integer "
        "there, and qmac saturates."
    )
    SCALING_OVERFLOWS = (
        "A scale above 1 takes an accumulator past 32 bits. The runtime overflows a C integer "
        "there, and qmac saturates."
    )
    UNPREDICTABLE = (
        "An accumulator or a shift is outside what TOSA allows, which leaves the result undefined."
    )
    NAN = "An input is NaN, whose code in ONNX Runtime depends on the processor."
    FLOAT_BIAS = "FBGEMM adds this bias as a float, which can move a code that is near a tie."
    LAST_ELEMENTS = (
        "LiteRT's optimized kernel divides the last (length mod 8) inputs and rounds them half "
        "away from zero, which gives one of these another code."
    )
    SUBNORMAL = "XNNPACK reads a subnormal input as zero, which gives one of these another code."
    PAIR_SUMS = (
        "Two neighbouring uint8 by int8 products add up to more than 16 bits. On x86 without VNNI "
        "the runtime saturates that sum, unless ONNX Runtime's session.x64quantprecision or "
        "PyTorch's reduce_range is set. qmac's sum is exact."
    )


def sentences(differences: Iterable[Difference]) -> list[str]:
    """What to tell the user, once each and in a fixed order."""
    found = set(differences)
    return [str(difference) for difference in Difference if difference in found]


def runtime_differences(job: Job, profile: Profile | str) -> set[Difference]:
    """The ways in which the runtime behind `profile` may differ from qmac on `job`."""
    job, profile = as_job(job), get_profile(profile)
    if isinstance(job, QuantizeJob):
        return quantize_differences(job.x, job.quantization, profile)
    if isinstance(job, RequantizeJob):
        return requantize_differences(job.acc, job.output, profile)
    found = operand_differences(job.x, job.w, profile)
    if profile.name in (*_TFLITE_FAMILY, "tosa", "fbgemm"):
        found |= _accumulator_differences(job, profile)
    return found


def quantize_differences(r: Array, q: Quantization, profile: Profile) -> set[Difference]:
    """Those that quantizing the float32s `r` reaches."""
    found = set()
    if profile.name in _TFLITE_FAMILY:
        with np.errstate(over="ignore", invalid="ignore"):
            # The margin leaves room for the zero point, which is added in 32 bits too.
            if not (np.abs(r) / q.spread("scale", r.shape) < 2**31 - 2**17).all():
                found.add(Difference.FLOAT_OVERFLOWS)
    if profile.name == "onnxruntime" and np.isnan(r).any():
        found.add(Difference.NAN)
    if profile.name == "litert-optimized" and (last := r.size % _VECTOR):
        ours, theirs = (quantize(r, q, p).values.ravel()[-last:] for p in (profile, "litert"))
        if (ours != theirs).any():
            found.add(Difference.LAST_ELEMENTS)
    if profile.name == "xnnpack":
        subnormal = (r != 0) & (np.abs(r) < np.finfo(np.float32).smallest_normal)
        if subnormal.any():
            ours, theirs = (quantize(v, q, profile).values for v in (r, np.where(subnormal, 0, r)))
            if (ours != theirs).any():
                found.add(Difference.SUBNORMAL)
    return found


def requantize_differences(acc: Array, r: Requantization, profile: Profile) -> set[Difference]:
    """Those that requantizing `acc` reaches.

    Only a channel's largest and smallest accumulators matter, so bounds on them will do.
    """
    if profile.name in _TFLITE_FAMILY and c_overflows(acc, r).any():
        return {Difference.SCALING_OVERFLOWS}
    if profile.name == "tosa":
        limit = 2.0 ** (r.shift - 1)
        if ((r.shift < 2) | (acc < -limit) | (acc >= limit)).any():
            return {Difference.UNPREDICTABLE}
    return set()


def c_overflows(acc: Array, r: Requantization) -> Array:
    """Where the TFLite family's int32 overflows on its way from `acc` to a code."""
    if r.method is RequantizeMethod.FLOAT64:
        held = acc * r.scale
    else:
        held = acc * 2.0 ** np.maximum(MULTIPLIER_BITS - r.shift, 0)
    return np.asarray((held < INT32.qmin) | (held > INT32.qmax))


class StrongPairs:
    """The neighbours in (K, N) int8 weights whose products with uint8 codes can leave int16."""

    def __init__(self, w: Array) -> None:
        even, odd = (w[first : len(w) // 2 * 2 : 2].astype(np.int16) for first in (0, 1))
        pairs, _ = strong = np.nonzero(np.abs(even + odd) > _INT16.qmax // 255)
        self._k, self._w = 2 * pairs, np.array([even[strong], odd[strong]], np.float32)

    def __len__(self) -> int:
        return len(self._k)

    def saturate(self, x: Array) -> bool:
        """Whether any does for the codes `x`, which are (M, K)."""
        [near] = self._outside(x.max(axis=0, initial=0), slice(None)).nonzero()
        step = max(1, BLOCK // max(1, len(x)))
        return any(self._outside(x, near[i : i + step]).any() for i in range(0, len(near), step))

    def _outside(self, x: Array, some: Array | slice) -> Array:
        k, (even, odd) = self._k[some], self._w[:, some]
        sums = x[..., k] * even + x[..., k + 1] * odd
        return np.asarray((sums < _INT16.qmin) | (sums > _INT16.qmax))


def adds_in_pairs(x: Array, w: Array, profile: Profile) -> bool:
    """Whether the profile's runtime may hold sums of two such codes' products in 16 bits."""
    return profile.name in ("onnxruntime", "fbgemm") and x.dtype.kind + w.dtype.kind == "ui"


def operand_differences(x: Array, w: Array, profile: Profile) -> set[Difference]:
    """Those that multiplying the codes `x` (M, K) by the codes `w` (K, N) reaches."""
    found = adds_in_pairs(x, w, profile) and StrongPairs(w).saturate(x)
    return {Difference.PAIR_SUMS} if found else set()


def real_bias_differences(job: MatmulJob, profile: Profile | str) -> set[Difference]:
    """Those of a job whose bias was rounded from reals."""
    matters = get_profile(profile).name == "fbgemm" and job.output and job.bias.any()
    return {Difference.FLOAT_BIAS} if matters else set()


def _accumulator_differences(job: MatmulJob, profile: Profile) -> set[Difference]:
    result = job.compute()
    assert result.accumulators is not None
    overflowed = job.acc_bits == INT32.bits and result.acc_overflowed.any()
    found = {Difference.UNPREDICTABLE} if overflowed and profile.name == "tosa" else set()
    if job.output is None:
        return found
    if profile.name == "fbgemm" and job.bias.any() and (overflowed or not job.output.scale.ndim):
        found.add(Difference.FLOAT_BIAS)
    return found | requantize_differences(result.accumulators, job.output, profile)
