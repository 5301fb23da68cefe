"""Tables from which the driver computes a quantizer exactly, with no floating point."""

import numpy as np

from ...model.arrays import Array
from ...model.network.ops.elementwise import Quantize

_INFINITY = 0x7F800000


def quantizer_table(operator: Quantize) -> bytes:
    """The lowest code and NaN's, then the rank of the first float32 that gives each higher code.

    A float's rank is its bits without the sign, negated if it is negative. Codes rise with it.
    """
    format = operator.quantization.format

    def codes(ranks: Array) -> Array:
        bits = np.abs(ranks) | (ranks < 0) << 31
        return operator.compute(bits.astype(np.uint32).view(np.float32)).values

    wanted = np.arange(format.qmin + 1, format.qmax + 1)
    below, reaching = np.full_like(wanted, -_INFINITY), np.full_like(wanted, _INFINITY)
    while (reaching - below > 1).any():
        middle = (below + reaching) // 2
        reaches = codes(middle) >= wanted
        below, reaching = np.where(reaches, below, middle), np.where(reaches, middle, reaching)
    return bytes(np.r_[format.qmin, codes(np.array([_INFINITY + 1])), reaching].astype("<i4"))
