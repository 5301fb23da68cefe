"""Quantizing one value, step by step: on paper, and wherever else that comes out differently."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from ...model import INT32, Overflow, QuantizeMethod, Rounding
from .explanation import Section, Step
from .paper import PaperWorking, with_hardware_zero_point
from .problem import Problem
from .wording import kept_bits, limits, phrase, step

# With steps this wide, people round S before they work on.
_MOST_BITS_BY_HAND = 4
_ROUNDED = {
    QuantizeMethod.DIVIDE: "r / S",
    QuantizeMethod.MULTIPLY: "r * (1 / S)",
    QuantizeMethod.MULTIPLY_ADD: "r * (1 / S) + Z",
}


def value_section(problem: Problem, index: int, code: int) -> Section:
    """The working for one of the problem's values, to which the hardware gave `code`."""
    r = problem.values[index]
    if r is None:
        return Section(f"{problem.job.x[index]} becomes {code}", [_not_finite(problem, index)])
    paper = with_hardware_zero_point(problem)
    steps = [*_to_whole(paper, r), *_to_code(paper, r), *_back(paper, r)]
    if paper.unclamped(r) != problem.float32.unclamped[index]:
        steps.append(_in_float32(paper, index, r))
    title = "value.title" if paper.code(r) == code else "value.title_with_difference"
    return Section(
        phrase(title, r=r, code=code, on_paper=paper.code(r)), steps + _other_ways(paper, r)
    )


def _not_finite(problem: Problem, index: int) -> Step:
    profile, code = problem.job.profile, problem.float32.codes[index]
    if np.isnan(problem.job.x[index]):
        return Step("NaN", f"It has no nearest code. Profile {profile.name} gives {code}, flagged.")
    return Step(
        "infinity",
        f"Rounding stops at the int32 limit, {problem.float32.rounded[index]:.0f}, and from there "
        f"{problem.job.overflow} gives {code}, flagged.",
    )


def _to_whole(paper: PaperWorking, r: Fraction) -> list[Step]:
    quotient, value, z = r / paper.scale, paper.unrounded(r), paper.zero_point
    mode, whole = paper.problem.job.profile.quantize_rounding, paper.round(value)
    if not INT32.qmin <= value <= INT32.qmax:
        how = "round_limited"
    elif mode in (Rounding.FLOOR, Rounding.TOWARD_ZERO):
        how = "round_directed"
    else:
        how = f"round_{mode}" if value.denominator == 2 else "round"
    division = step("value.divide", r=r, S=paper.scale, quotient=quotient)
    rounding = step(f"value.{how}", value=value, whole=whole, mode=mode)
    if paper.adds_first:
        return [division, step("value.add", value=quotient, Z=z, sum=value), rounding]
    return [division, rounding, step("value.add", value=whole, Z=z, sum=whole + z)]


def _to_code(paper: PaperWorking, r: Fraction) -> list[Step]:
    format, whole = paper.problem.format, paper.unclamped(r)
    saturated, wrapped = (paper.fit(whole, o) for o in (Overflow.SATURATE, Overflow.WRAP))
    place = "inside" if whole == saturated else "above" if whole > saturated else "below"
    outcome = {"overflow": paper.problem.job.overflow, "code": paper.code(r)}
    return [
        step(f"value.{place}", whole=whole, **limits(format), **outcome),
        step(
            "value.bits" if whole == saturated else "value.bits_lost",
            bits=kept_bits(whole, format, wrapped),
            saturated=saturated,
            wrapped=wrapped,
        ),
    ]


def _back(paper: PaperWorking, r: Fraction) -> list[Step]:
    code, half = paper.code(r), paper.scale / 2
    real = paper.real(code)
    error = abs(r - real)
    if code == paper.unclamped(r):
        kind = phrase("value.directed_error" if error > half else "value.rounding_error")
    else:
        kind = phrase(f"value.{paper.problem.job.overflow}_error")
    size = "no" if not error else "large" if error > half else "small"
    return [
        step("value.dequantize", S=paper.scale, code=code, Z=paper.zero_point, real=real),
        step(f"value.{size}_error", r=r, real=real, error=error, half=half, kind=kind),
    ]


def _in_float32(paper: PaperWorking, index: int, r: Fraction) -> Step:
    """Why the hardware rounds `r` to another whole number than the one on paper."""
    job, working = paper.problem.job, paper.problem.float32
    code = int(working.codes[index])
    outcome = "value.same_code" if code == paper.code(r) else "value.other_code"
    return step(
        "value.float32",
        r=job.x[index],
        S=float(job.quantization.scale),
        expression=_ROUNDED[job.profile.quantize_method],
        quotient=working.steps[index],
        rounded=int(working.rounded[index]),
        on_paper=paper.round(paper.unrounded(r)),
        outcome=phrase(outcome, code=code, on_paper=paper.code(r)),
    )


def _other_ways(paper: PaperWorking, r: Fraction) -> list[Step]:
    problem, code, steps = paper.problem, paper.code(r), []
    swapped = replace(paper, swaps_order=True)
    if swapped.code(r) != code and abs(r / paper.scale) < INT32.qmax // 2:
        when = "before" if swapped.adds_first else "after"
        steps.append(step("value.order", when=when, code=swapped.code(r), Z=paper.zero_point))
    if not problem.rounding_named and (away := replace(paper, ties_away=True).code(r)) != code:
        steps.append(step("value.tie", code=away))
    if problem.has_unwidened_recipe:
        kept = PaperWorking(problem, widens=False)
        free = replace(kept, clamps_zero_point=False)
        key = "value.unwidened" if free.zero_point == kept.zero_point else "value.unwidened_twice"
        codes = {"code": free.code(r), "kept_code": kept.code(r)}
        steps.append(step(key, Z=free.zero_point, kept_Z=kept.zero_point, **codes))
    rounded = PaperWorking(problem, own_scale=paper.rounded_scale)
    if (
        problem.scheme
        and problem.format.bits <= _MOST_BITS_BY_HAND
        and rounded.scale != paper.scale
    ):
        code = rounded.code(r)
        real = rounded.real(code)
        steps.append(
            step("value.by_hand", S=rounded.scale, code=code, real=real, error=abs(r - real))
        )
    return steps
