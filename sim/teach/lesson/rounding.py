"""Section 3: each rounding's ties and bias, and why two runtimes disagree by one."""

from typing import Any

import numpy as np

from ....model import Requantization, RequantizeMethod, Rounding, requantize
from ....model.formats import MULTIPLIER_BITS
from ....model.requantization import rescale
from ....model.rounding import round_float
from ..figures import figure
from .plots import points

TIES = np.arange(-2.5, 3)
SCALE = 0.25
RUNTIMES = ("xnnpack", "litert", "tosa", "tflite-micro", "litert-optimized")
_ACCUMULATORS = range(-12, 13)
_POSITIVE_QUARTERS = np.arange(1, 401) * SCALE


def section() -> dict[str, Any]:
    outputs = {name: Requantization.from_scale(SCALE, name) for name in RUNTIMES}
    return {
        "ties": TIES.tolist(),
        "modes": [_mode(rounding) for rounding in Rounding],
        "scale": SCALE,
        "runtimes": outputs,
        "accumulators": {acc: _requantized(acc, outputs) for acc in _ACCUMULATORS},
    }


def _mode(rounding: Rounding) -> dict[str, Any]:
    def bias(values: Any) -> str:
        mean = np.mean(round_float(values, rounding) - values)
        return f"{mean:+.3f}" if mean else "0"

    halves = np.arange(-3, 3, 0.5)
    levels, ties = round_float(halves + 0.25, rounding), round_float(TIES, rounding)
    return {
        "name": rounding,
        "ties": ties.astype(int).tolist(),
        "bias_both": bias(np.r_[-_POSITIVE_QUARTERS, _POSITIVE_QUARTERS]),
        "bias_positive": bias(_POSITIVE_QUARTERS),
        "plot": {
            "label": f"The steps of {rounding}",
            "x": (-3, 3, [-2, 0, 2]),
            "y": (3.4, -3.4, [-2, 0, 2]),
            "lines": {"plain": points(np.c_[halves, halves + 0.5].ravel(), levels.repeat(2))},
            "marks": {"plain": points(TIES, ties)},
        },
    }


def _requantized(acc: int, outputs: dict[str, Requantization]) -> dict[str, Any]:
    codes = {name: int(requantize([acc], output).values[0]) for name, output in outputs.items()}
    workings = {name: _working(acc, output, codes[name]) for name, output in outputs.items()}
    return {"exact": figure(acc * SCALE), "codes": codes, "workings": workings}


def _working(acc: int, output: Requantization, code: int) -> str:
    if output.method is not RequantizeMethod.DOUBLE:
        return f"{acc}/{figure(1 / SCALE)} → {code}"
    first_shift = np.array(MULTIPLIER_BITS)
    [halfway] = rescale(
        np.array([acc]), output.multiplier, first_shift, RequantizeMethod.SINGLE, Rounding.HALF_UP
    )
    first = figure(2**MULTIPLIER_BITS / int(output.multiplier))
    second = 2 ** (int(output.shift) - MULTIPLIER_BITS)
    return f"{acc}/{first} → {halfway}, then {halfway}/{second} → {code}"
