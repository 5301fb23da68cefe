"""`headroom.needed_bits`, without holding every running sum."""

import numpy as np

from ..arrays import BLOCK, Array
from ..headroom import width_of

# Terms bounded at a time. Sums of so few are exact in float32, and stay below 2^21.
_STRETCH = 32
_FLOAT32_BITS = 22  # running sums this wide leave float32 room for a stretch more


def needed_bits(x: Array, w: Array, bias: Array, at_least: int = 1) -> int:
    """The width of every running sum of `x @ w + bias`, for operands as `sum_products` takes.

    BLAS bounds a stretch of terms at a time. Only sums that might set a record are walked.
    """
    bits, sizes = at_least, np.abs(w)
    step = max(1, 2 * BLOCK // w.shape[1])
    for top in range(0, len(x), step):
        rows = x[top : top + step]
        total = rows.astype(np.float64) @ w if top == 0 else np.zeros(1)
        bits = max(bits, width_of(total))  # a good first guess spares most of the walking
        before = np.zeros((len(rows), w.shape[1]), np.float32)
        for k in range(0, len(w), _STRETCH):
            if bits > _FLOAT32_BITS:
                before = before.astype(np.float64, copy=False)
            terms = slice(k, k + _STRETCH)
            xs, ws = rows[:, terms], w[terms]
            after = before + xs @ ws
            # The stretch stays within half its terms' total size of the midpoint of its two ends.
            bound = np.abs(before + after) + np.abs(xs) @ sizes[terms]
            if bound.max() >= 2.0**bits:
                i, j = np.nonzero(bound >= 2.0**bits)
                walked = (xs[i] * ws.T[j]).cumsum(axis=1) + before[i, j, None]
                bits = max(bits, width_of(walked))
            before = after
        bits = max(bits, width_of(before.astype(np.float64) + bias))
    return bits
