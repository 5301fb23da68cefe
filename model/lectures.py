"""The two lectures' worked examples, with the results that they print.

The tensors and the matmul are from lecture 19 of CMU's Advanced NLP, Fall 2025, by Sean Welleck.
"""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from .arrays import Array
from .calibration import calibrate
from .formats import Format, Overflow
from .jobs import QuantizeJob
from .quantization import Quantization


@dataclass(frozen=True, eq=False)
class QuantizeExample:
    name: str
    r: Array
    quantization: Quantization
    """Calibrated by the model from the example's tensor or range."""
    printed: dict[str, Any]
    """The lecture's own figures: `codes`, `dequantized` and whatever else it gives."""

    def job(self, overflow: Overflow | str = "saturate") -> QuantizeJob:
        return QuantizeJob(self.r, self.quantization, overflow=overflow)


@dataclass(frozen=True, eq=False)
class MatmulExample:
    x: Array
    w: Array
    printed: dict[str, Any]


@cache
def _printed() -> Any:
    return json.loads(files(__package__).joinpath("lecture_examples.json").read_text("utf-8"))


def tensor_examples() -> list[QuantizeExample]:
    """Tensors calibrated to int8 by absmax and by zero-point, with and without an outlier."""
    return [
        QuantizeExample(e["name"], np.array(e["r"]), calibrate(e["r"], e["scheme"]), e)
        for e in _printed()["tensors_8_bit"]
    ]


def range_examples() -> list[QuantizeExample]:
    """A given range of reals in 2, 3 and 8 bits."""
    return [
        QuantizeExample(
            e["name"], np.array(e["r"]), calibrate(e["range"], "zero-point", Format(e["bits"])), e
        )
        for e in _printed()["n_bit_ranges"]
    ]


def matmul_example() -> MatmulExample:
    """An 8x4 by 4x3 product of float16 matrices, one of whose features is an outlier."""
    e = _printed()["matmul"]
    return MatmulExample(np.array(e["x"], e["dtype"]), np.array(e["w"], e["dtype"]), e)
