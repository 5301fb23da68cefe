"""Section 3: each rounding's ties and bias, and why two runtimes disagree by one."""

from typing import Any

import numpy as np

from ....model import Requantization, RequantizeMethod, Rounding, requantize
from ....model.formats import MULTIPLIER_BITS
from ....model.requantization import rescale
from ....model.rounding import round_float
from ..figures import figure
from .drawing import Axis, Frame, Plot

TIES = np.arange(-2.5, 3)
SCALE = 0.25
RUNTIMES = ("xnnpack", "litert", "tosa", "tflite-micro", "litert-optimized")
_ACCUMULATORS = range(-12, 13)
_POSITIVE_QUARTERS = np.arange(1, 401) * SCALE


def section() -> dict[str, Any]:
    plot = Plot(Axis(-3, 3, [-2, 0, 2]), Axis(3.4, -3.4, [-2, 0, 2]))
    outputs = {name: Requantization.from_scale(SCALE, name) for name in RUNTIMES}
    return {
        "ties": TIES.tolist(),
        "plot": plot,
        "modes": [_mode(rounding, plot) for rounding in Rounding],
        "scale": SCALE,
        "runtimes": outputs,
        "start": _ACCUMULATORS.index(5),
        "presets": [(acc, _ACCUMULATORS.index(acc)) for acc in (5, 1, -6, 10)],
        "frames": [_frame(acc, outputs) for acc in _ACCUMULATORS],
    }


def _mode(rounding: Rounding, plot: Plot) -> dict[str, Any]:
    def bias(values: Any) -> str:
        mean = np.mean(round_float(values, rounding) - values)
        return f"{mean:+.3f}" if mean else "0"

    halves = np.arange(-3, 3, 0.5)
    levels = round_float(halves + 0.25, rounding)
    return {
        "name": rounding,
        "ties": round_float(TIES, rounding).astype(int).tolist(),
        "stairs": plot.points(np.c_[halves, halves + 0.5].ravel(), levels.repeat(2)),
        "bias_both": bias(np.r_[-_POSITIVE_QUARTERS, _POSITIVE_QUARTERS]),
        "bias_positive": bias(_POSITIVE_QUARTERS),
    }


def _frame(acc: int, outputs: dict[str, Requantization]) -> Frame:
    frame: Frame = {"label": acc, "exact": figure(acc * SCALE)}
    codes = {name: int(requantize([acc], output).values[0]) for name, output in outputs.items()}
    for name, output in outputs.items():
        frame[name] = codes[name]
        frame[f"{name}_working"] = _working(acc, output, codes[name])
        frame[f"{name}_state"] = "same" if codes[name] == codes[RUNTIMES[0]] else "differs"
    return frame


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
