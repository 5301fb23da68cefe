"""Section 2: saturate and wrap as transfer curves, on the number wheel, and in bits."""

import math
from typing import Any

import numpy as np

from ....model import Format, Overflow, fit
from ..figures import binary, kept_bits
from .drawing import Axis, Frame, Plot

WIDTHS = (2, 3, 4, 8)
_MOST_SPOKES = 16


def section() -> list[dict[str, Any]]:
    return [_panel(Format(bits)) for bits in WIDTHS]


def _panel(format: Format) -> dict[str, Any]:
    wider = Format(format.bits + 1)
    wholes = np.arange(wider.qmin, wider.qmax + 1)
    saturated, wrapped = (fit(wholes, format, m).values for m in (Overflow.SATURATE, Overflow.WRAP))
    pad = len(wholes) / 20
    plot = Plot(
        Axis(
            wider.qmin - pad,
            wider.qmax + pad,
            [wider.qmin, format.qmin, 0, format.qmax, wider.qmax],
        ),
        Axis(format.qmax + pad, format.qmin - pad, [format.qmin, 0, format.qmax]),
    )
    turn = 1 << format.bits
    spokes = range(format.qmin, format.qmax + 1)
    if turn > _MOST_SPOKES:
        spokes = spokes[:: turn // 8]
    return {
        "name": f"{format.bits} bits",
        "format": format,
        "plot": plot,
        "saturate": plot.points(wholes, saturated),
        "wrap": plot.points(wholes, wrapped),
        "spokes": [(code, *_on_wheel(code, format)) for code in spokes],
        "seam": _angle(format.qmax + 0.5, format),
        "weights": [format.qmin, *(1 << bit for bit in reversed(range(format.bits - 1)))],
        "start": format.qmax + max(1, turn // 8) - wider.qmin,
        "frames": [
            _frame(format, plot, *row)
            for row in zip(wholes.tolist(), saturated.tolist(), wrapped.tolist(), strict=True)
        ],
    }


def _frame(format: Format, plot: Plot, whole: int, saturated: int, wrapped: int) -> Frame:
    fits = whole == saturated
    outcome = "It fits, so both agree." if fits else f"Saturate stops at {saturated}."
    return {
        "label": whole,
        "saturate": saturated,
        "wrap": wrapped,
        "bits": binary(whole, format.bits + 1),
        "saturate_bits": binary(saturated, format.bits),
        "wrap_bits": binary(wrapped, format.bits),
        "verdict": f"{kept_bits(whole, format, wrapped)}. {outcome}",
        "state": "fits" if fits else "overflows",
        "x": plot.x(whole),
        "saturate_y": plot.y(saturated),
        "wrap_y": plot.y(wrapped),
        "saturate_turn": f"rotate({_angle(saturated, format)})",
        "wrap_turn": f"rotate({_angle(wrapped, format)})",
    }


def _angle(code: float, format: Format) -> float:
    """Degrees clockwise from code 0, at the top."""
    return round(360 * code / (1 << format.bits) % 360, 1)


def _on_wheel(code: int, format: Format) -> tuple[float, float, float]:
    """The angle of a code, and the x and y of its label."""
    angle = _angle(code, format)
    x, y = math.sin(math.radians(angle)), -math.cos(math.radians(angle))
    return angle, round(130 + 112 * x, 1), round(130 + 108 * y, 1)
