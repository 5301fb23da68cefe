"""The same numbers as the plain formulas one folder up, sooner. Property tests hold them equal."""

from .accumulation import EXACT_IN_FLOAT32, sum_products
from .compiling import worth_compiling
from .headroom import needed_bits
from .quantization import quantize
from .requantization import BlockRequantizer, requantize

__all__ = [
    "EXACT_IN_FLOAT32",
    "BlockRequantizer",
    "needed_bits",
    "quantize",
    "requantize",
    "sum_products",
    "worth_compiling",
]
