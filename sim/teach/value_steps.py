"""Quantizing one value, step by step: on paper, and wherever else that comes out differently."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from ...model import INT32, Overflow, QuantizeMethod, Rounding
from .explanation import Section, Step
from .figures import figure, in_full, kept_bits, term
from .pencil import Pencil
from .problem import Problem

# With steps this wide, people round S before they work on.
_MOST_BITS_BY_HAND = 4
_TIES = {
    Rounding.HALF_EVEN: "to the even neighbour",
    Rounding.HALF_AWAY: "away from zero",
    Rounding.HALF_UP: "up",
}


def value_section(problem: Problem, index: int, code: int) -> Section:
    """The working for one of the problem's values, to which the hardware gave `code`."""
    r = problem.values[index]
    if r is None:
        return Section(f"{problem.job.x[index]} becomes {code}", [_not_finite(problem, index)])
    pencil = Pencil(problem)
    steps = [*_to_whole(pencil, r), *_to_code(pencil, r), *_back(pencil, r)]
    title = f"{in_full(r)} becomes {code}"
    if pencil.code(r) != code:
        title += f" in hardware, and {pencil.code(r)} on paper"
    if pencil.code(r) != problem.float32.codes[index]:
        steps.append(Step("float32", in_float32(problem, index, r)))
    return Section(title, steps + _other_ways(pencil, r))


def _not_finite(problem: Problem, index: int) -> Step:
    profile, code = problem.job.profile, problem.float32.codes[index]
    if np.isnan(problem.job.x[index]):
        return Step("NaN", f"It has no nearest code. Profile {profile.name} gives {code}, flagged.")
    return Step(
        "infinity",
        f"Rounding stops at the int32 limit, {problem.float32.rounded[index]:.0f}, and from there "
        f"{problem.job.overflow} gives {code}, flagged.",
    )


def _to_whole(pencil: Pencil, r: Fraction) -> list[Step]:
    quotient, z = r / pencil.scale, pencil.zero_point

    def rounding(value: Fraction) -> Step:
        mode, remark = pencil.problem.job.profile.quantize_rounding, ""
        if not INT32.qmin <= value <= INT32.qmax:
            remark = ", where int32 ends"
        elif mode not in _TIES:
            remark = f", by {mode}"
        elif value.denominator == 2:
            remark = f": a tie, which {mode} sends {_TIES[mode]}"
        return Step("round", f"round({figure(value)}) = {pencil.round(value)}{remark}")

    def addition(value: Fraction | int) -> Step:
        return Step("add Z", f"{figure(value)} + {term(z)} = {figure(value + z)}")

    division = Step("divide", f"r / S = {in_full(r)} / {figure(pencil.scale)} = {figure(quotient)}")
    if pencil.adds_first:
        return [division, addition(quotient), rounding(quotient + z)]
    return [division, rounding(quotient), addition(pencil.round(quotient))]


def _to_code(pencil: Pencil, r: Fraction) -> list[Step]:
    format, whole = pencil.problem.format, pencil.unclamped(r)
    saturated, wrapped = (pencil.fit(whole, o) for o in (Overflow.SATURATE, Overflow.WRAP))
    bits = kept_bits(whole, format, wrapped)
    if saturated == whole:
        inside = f"{whole} is inside {format.qmin}..{format.qmax}, so q = {whole}"
        return [Step("clamp", inside), Step("bits", bits)]
    end = f"above qmax = {format.qmax}" if whole > 0 else f"below qmin = {format.qmin}"
    outcome = f"so {pencil.problem.job.overflow} gives q = {pencil.code(r)}"
    return [
        Step("clamp", f"{whole} is {end}, {outcome}"),
        Step("bits", f"{bits}, so wrap gives {wrapped} where saturate gives {saturated}"),
    ]


def _back(pencil: Pencil, r: Fraction) -> list[Step]:
    code, half = pencil.code(r), pencil.scale / 2
    real = pencil.real(code)
    error = abs(r - real)
    if code == pencil.unclamped(r):
        kind = "rounding error" + ", as this mode passes over the nearest code" * (error > half)
    elif pencil.problem.job.overflow is Overflow.WRAP:
        kind = "overflow error, where saturate would have left clipping error"
    else:
        kind = "clipping error"
    return [
        Step(
            "dequantize",
            f"S (q - Z) = {figure(pencil.scale)} * ({code} - {term(pencil.zero_point)}) "
            f"= {figure(real)}",
        ),
        Step(
            "error",
            f"|{in_full(r)} - {term(figure(real))}| = {figure(error)}, "
            f"{'more than' if error > half else 'within'} S/2 = {figure(half)}: {kind}",
        ),
    ]


def in_float32(problem: Problem, index: int, r: Fraction) -> str:
    """Why the hardware's code for `r` is not the one on paper."""
    q, working, pencil = problem.job.quantization, problem.float32, Pencil(problem)
    expression = {
        QuantizeMethod.DIVIDE: "r / S",
        QuantizeMethod.MULTIPLY: "r * (1 / S)",
        QuantizeMethod.MULTIPLY_ADD: "r * (1 / S) + Z",
    }[problem.job.profile.quantize_method]
    return (
        f"The hardware keeps 24 bits of each number: r is {figure(problem.job.x[index], 9)} and "
        f"S is {figure(float(q.scale), 9)}. So {expression} is {figure(working.steps[index], 9)}, "
        f"which rounds to {working.rounded[index]:.0f}. With Z = {q.zero_point} its code is "
        f"{working.codes[index]}, where exact decimals give {pencil.code(r)}. Both are right."
    )


def _other_ways(pencil: Pencil, r: Fraction) -> list[Step]:
    problem, code, steps = pencil.problem, pencil.code(r), []
    swapped = replace(pencil, swaps_order=True)
    if swapped.code(r) != code and abs(r / pencil.scale) < INT32.qmax // 2:
        text = (
            f"One lecture adds Z {'before' if swapped.adds_first else 'after'} it rounds, and gets "
            f"{swapped.code(r)}: adding Z = {pencil.zero_point} changes which way this value "
            "rounds. Both are right."
        )
        steps.append(Step("order", text))
    if not problem.rounding_named and (away := replace(pencil, ties_away=True).code(r)) != code:
        text = f"If your course rounds ties away from zero, the code is {away}."
        steps.append(Step("tie", text))
    if problem.leaves_out_zero and problem.low != problem.high:
        kept = replace(pencil, widens=False)
        by_z = {way.zero_point: way for way in (replace(kept, clamps_zero_point=False), kept)}
        codes = ", and ".join(f"{way.code(r)} with Z = {z}" for z, way in by_z.items())
        steps.append(Step("unwidened", f"The lectures' recipe gives {codes}."))
    rounded = replace(pencil, own_scale=pencil.rounded_scale)
    if (
        problem.scheme
        and problem.format.bits <= _MOST_BITS_BY_HAND
        and rounded.scale != pencil.scale
    ):
        real = rounded.real(rounded.code(r))
        text = (
            f"With S rounded to {in_full(rounded.scale)}, q = {rounded.code(r)} stands for "
            f"{figure(real)}, and the error is {figure(abs(r - real))}."
        )
        steps.append(Step("by hand", text))
    return steps
