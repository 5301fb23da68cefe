"""`calibration.calibrate` as a dynamically quantized network calls it: before every product."""

import numpy as np

from ..arrays import Array, set_fields
from ..calibration import calibrate
from ..formats import UINT8, Scheme
from ..quantization import Quantization

_LIMITS = np.finfo(np.float32)


def calibrate_rows(r: Array, name: str = "x") -> Quantization:
    """`calibrate(r, "zero-point", UINT8, axis=0)` for float32, without checks that must pass."""
    rows = r.reshape(len(r), -1)
    low, high = rows.min(axis=1, initial=0), rows.max(axis=1, initial=0)
    with np.errstate(all="ignore"):
        scale = (high - low) / UINT8.qmax
    if not all(_LIMITS.smallest_normal <= step <= _LIMITS.max for step in scale):
        return calibrate(r, Scheme.ZERO_POINT, UINT8, axis=0, name=name)
    zero_point, shape = np.rint(-low / scale).astype(np.uint8), -1 if len(r) > 1 else ()
    found = object.__new__(Quantization)
    set_fields(found, scale=scale.reshape(shape), zero_point=zero_point.reshape(shape))
    set_fields(found, format=UINT8, axis=0)
    return found
