"""`headroom.needed_bits`, without holding every running sum."""

import numpy as np

from ..arrays import Array
from ..headroom import width_of

# Terms bounded at a time. Sums of so few are exact in float32.
_STRETCH = 32


def needed_bits(x: Array, w: Array, bias: Array, at_least: int = 1) -> int:
    """The width of every running sum of `x @ w + bias`, for operands as `sum_products` takes.

    BLAS bounds a stretch of terms at a time. Only sums that might set a record are walked.
    """
    total = x.astype(np.float64) @ w
    bits = max(at_least, width_of(total), width_of(total + bias))
    before = np.zeros_like(total)
    for k in range(0, len(w), _STRETCH):
        xs, ws = x[:, k : k + _STRETCH], w[k : k + _STRETCH]
        net, gross = xs @ ws, np.abs(xs) @ np.abs(ws)
        after = before + net
        # The stretch stays within gross / 2 of the midpoint between its two ends.
        rows, columns = np.nonzero(np.abs(before + after) + gross >= 2.0**bits)
        walked = (xs[rows] * ws.T[columns]).cumsum(axis=1) + before[rows, columns, None]
        bits, before = max(bits, width_of(walked)), after
    return bits
