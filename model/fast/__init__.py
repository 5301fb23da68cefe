"""The same numbers as the plain formulas one folder up, sooner. Property tests hold them equal."""

from ..accumulation import EXACT_IN_FLOAT32, sum_products
from ..quantization import quantize
from ..requantization import BlockRequantizer, requantize
from .headroom import needed_bits

__all__ = [
    "EXACT_IN_FLOAT32",
    "BlockRequantizer",
    "needed_bits",
    "quantize",
    "requantize",
    "sum_products",
]
