"""`quantization.quantize`, in blocks that stay in the cache, and in float32 where that will do."""

import numpy as np
from numpy.typing import ArrayLike

from ..arguments import instance
from ..arrays import BLOCK, reals
from ..formats import Overflow, QuantizeMethod
from ..overflow import Flagged, confine
from ..profiles import DEFAULT_PROFILE, Profile, get_profile
from ..quantization import Quantization, factor_name, nan_code, scaled, whole_steps
from ..rounding import round_float


def quantize(
    r: ArrayLike,
    quantization: Quantization,
    profile: Profile | str = DEFAULT_PROFILE,
    overflow: Overflow | str = "saturate",
) -> Flagged:
    """The codes of `r`, and which of them overflowed or were NaN."""
    r, profile, overflow = reals("x", r), get_profile(profile), Overflow(overflow)
    format = instance("quantization", quantization, Quantization, "calibrate").format
    method, rounding = profile.quantize_method, profile.quantize_rounding
    result = Flagged(np.empty(r.shape, format.dtype), np.empty(r.shape, bool))
    operands = [
        r,
        quantization.spread(factor_name(method), r.shape),
        quantization.spread("zero_point", r.shape).astype(np.float32),
        *result,
    ]
    blocks = np.nditer(
        operands,
        ["external_loop", "buffered", "zerosize_ok"],
        [["readonly"], ["readonly"], ["readonly"], ["writeonly"], ["writeonly"]],
        buffersize=BLOCK,
    )
    with blocks, np.errstate(all="ignore"):
        for block, factor, zero_point, codes, flags in blocks:
            steps = scaled(block, factor, zero_point, method)
            # Only wrap can see the int32 limit, or the low bits of so large a number.
            wraps = overflow is Overflow.WRAP
            whole = whole_steps(steps, rounding) if wraps else round_float(steps, rounding)
            if method is not QuantizeMethod.MULTIPLY_ADD:
                whole += zero_point.astype(whole.dtype, copy=False)
            codes[...], flags[...] = confine(whole, format, overflow)
            if (nan := np.isnan(block)).any():
                codes[nan], flags[nan] = nan_code(format, profile), True
    return result
