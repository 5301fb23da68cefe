"""Section 1: the real line laid over the integer line."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from ....model import Case, Format, InputError, Quantization, calibrate_range, dequantize
from ....model.arrays import reals, refuse_any
from ....model.lectures import range_examples
from ....model.scaling import Scaling
from ..figures import as_typed, figure, in_full, roughly
from ..pencil import Pencil
from ..problem import MOST_VALUES, Problem, pose
from ..scale_steps import scale_section
from ..value_steps import in_float32
from .drawing import Axis, Frame

_MOST_POSITIONS = 300
_MARGIN = 0.35
"""How far the picture goes past each end of the range, as a share of it."""
_MOST_BITS_DRAWN, _MOST_BITS_LABELLED = 5, 3


@dataclass(frozen=True)
class Example:
    name: str
    range: tuple[float, float]
    format: Format
    values: Sequence[float]


def own_example(low: float, high: float, format: Format, values: Sequence[float] = ()) -> Example:
    """A lecturer's example. With no `values`, it is worked for the ends of the range and for 0."""
    calibrate_range(low, high, format)
    if len(values) > MOST_VALUES:
        raise InputError(f"an example takes up to {MOST_VALUES} values, not {len(values):,}")
    refuse_any(
        "value", np.array(values), ~np.isfinite(reals("value", values)), "is not a finite float32"
    )
    return Example(
        f"Yours: {format}", (low, high), format, values or sorted({low, 0.0, high})[::-1]
    )


def section(own: Example | None) -> list[dict[str, Any]]:
    examples = [
        Example(e.name, tuple(e.printed["range"]), e.quantization.format, e.r.tolist())
        for e in range_examples()
    ]
    return [_panel(example) for example in ([own, *examples] if own else examples)]


def _panel(example: Example) -> dict[str, Any]:
    format, q = example.format, calibrate_range(*example.range, example.format)
    lowest, highest = (_real(code, q) for code in (format.qmin, format.qmax))
    margin = _MARGIN * (highest - lowest)
    axis = Axis(lowest - margin, highest + margin)
    values = sorted({*_round_numbers(axis), *example.values})
    scaling = Scaling(format.bits, format.signed, range=example.range)
    [problem] = pose(Case({"x": np.array(values)}), scaling, len(values))
    half, zero = float(q.scale) / 2, int(q.zero_point)

    every = range(format.qmin, format.qmax + 1)
    labelled = every if format.bits <= _MOST_BITS_LABELLED else _apart(every[0], zero, every[-1])
    return {
        "name": example.name,
        "range": [in_full(as_typed(end)) for end in example.range],
        "format": format,
        "working": scale_section(problem),
        "axis": axis,
        "reals": [
            (figure(r), r) for r in _apart(min(example.range[0], 0), 0, max(example.range[1], 0))
        ],
        "codes": [
            {
                "code": code,
                "real": _real(code, q),
                "label": roughly(_real(code, q), 3) if code in labelled else None,
            }
            for code in (every if format.bits <= _MOST_BITS_DRAWN else labelled)
        ],
        "has_funnels": format.bits <= _MOST_BITS_DRAWN,
        "half_step": half,
        "ends": (lowest, highest),
        "presets": [(in_full(as_typed(r)), values.index(r)) for r in example.values],
        "frames": [_frame(problem, index, axis) for index in range(len(values))],
    }


def _frame(problem: Problem, index: int, axis: Axis) -> Frame:
    q, working, r = problem.job.quantization, problem.float32, problem.values[index]
    assert r is not None
    code, unclamped = int(working.codes[index]), int(working.unclamped[index])
    real = _real(code, q)
    error, half = roughly(abs(float(r) - real), 3), roughly(float(q.scale) / 2, 3)
    if Pencil(problem).code(r) != code:
        verdict = f"Paper and hardware differ here. {in_float32(problem, index, r)}"
    elif code == unclamped:
        verdict = f"Rounding error: {error} is within S/2 = {half}."
    else:
        verdict = f"Clipping error: there is no code {unclamped}, so the error passes S/2 = {half}."
    return {
        "label": in_full(r),
        "steps": figure(working.steps[index], 4),
        "rounded": int(working.rounded[index]),
        "unclamped": unclamped,
        "code": code,
        "real": roughly(real, 4),
        "error": error,
        "verdict": verdict,
        "state": "fits" if code == unclamped else "overflows",
        "from": axis(float(r)),
        "to": axis(real),
    }


def _real(code: int, quantization: Quantization) -> float:
    return float(dequantize(code, quantization))


def _round_numbers(axis: Axis) -> list[float]:
    """The multiples along `axis` of 1, 2 or 5 times a power of ten."""
    least = (axis.end - axis.start) / _MOST_POSITIONS
    power = Fraction(10) ** math.floor(math.log10(least))
    step = next(power * digit for digit in (1, 2, 5, 10) if power * digit >= least)
    first, last = math.ceil(axis.start / step), math.floor(axis.end / step)
    return [float(step * n) for n in range(first, last + 1)]


def _apart(low: float, middle: float, high: float) -> list[Any]:
    """The three, less the middle one if its label would run into another."""
    crowded = min(middle - low, high - middle) <= (high - low) / 9
    return sorted({low, high} if crowded else {low, middle, high})
