"""How wide an accumulator must be for no running sum to overflow it.

Operands come with their zero points already taken off. The bias is added last.
"""

import numpy as np

from .arrays import Array


def width_of(values: Array) -> int:
    """The bits of the narrowest signed integer that holds all of `values`."""
    return max(int(values.max(initial=0)), ~int(values.min(initial=0))).bit_length() + 1


def needed_bits(x: Array, w: Array, bias: Array) -> int:
    """The width that holds every running sum of `x @ w + bias`."""
    running = np.cumsum(x[:, :, None].astype(np.int64) * w.astype(np.int64), axis=1)
    return max(width_of(running), width_of(running[:, -1] + bias))


def extreme_sums(w: Array, x_low: int, x_high: int) -> tuple[Array, Array]:
    """The smallest and the largest sum of products that each column of `w` can give.

    `x_low..x_high` includes 0, so these bound every running sum as well.
    """
    positive = np.maximum(w, 0).sum(axis=0, dtype=np.float64).astype(np.int64)
    negative = np.minimum(w, 0).sum(axis=0, dtype=np.float64).astype(np.int64)
    return x_low * positive + x_high * negative, x_high * positive + x_low * negative


def safe_bits(w: Array, bias: Array, x_low: int, x_high: int) -> int:
    """The width that holds every running sum of `x @ w + bias`, for any x in `x_low..x_high`."""
    extremes = np.stack(extreme_sums(w, x_low, x_high))
    return max(width_of(extremes), width_of(extremes + bias))
