"""The mistakes that the lecture warns of, and what each one gives."""

from fractions import Fraction
from typing import NamedTuple

from ...model import Overflow, Scheme
from .figures import figure, in_full, term
from .pencil import Pencil


class Mistake(NamedTuple):
    name: str
    gives: Fraction | int
    why: str


def scale_mistakes(pencil: Pencil) -> list[Mistake]:
    if pencil.problem.scheme is None or not pencil.span:
        return []
    span, steps = pencil.span, pencil.steps
    mistakes = [
        Mistake(
            "dividing by the number of codes, not of steps",
            span / (steps + 1),
            f"{steps + 1} codes have {steps} step{'s' * (steps > 1)} between them, "
            f"so divide {in_full(span)} by {steps}.",
        ),
        Mistake(
            "forgetting the denominator",
            span,
            f"{in_full(span)} is the whole range. S is one step of it, so divide by {steps}.",
        ),
    ]
    if pencil.problem.scheme is Scheme.ZERO_POINT and pencil.low < 0:
        high, low = in_full(pencil.high), in_full(pencil.low)
        why = f"The range is {high} - {term(low)} = {in_full(span)} long, not {high} - {low[1:]}."
        unsigned = (pencil.high + pencil.low) / steps
        mistakes.insert(1, Mistake("dropping the sign of rmin", unsigned, why))
    return mistakes


def zero_point_mistakes(pencil: Pencil) -> list[Mistake]:
    if pencil.problem.scheme is not Scheme.ZERO_POINT:
        return []
    format, below = pencil.problem.format, pencil.low / pencil.scale
    return [
        Mistake(
            "subtracting the magnitude of rmin / S",
            pencil.nearest(format.qmin - abs(below)),
            f"rmin / S is {figure(below)}, and subtracting a negative number adds.",
        ),
        Mistake(
            "taking qmin = 0",
            pencil.nearest(-below),
            f"These codes are signed, and start at qmin = {format.qmin}.",
        ),
        Mistake(
            "pairing rmin with qmax",
            pencil.nearest(format.qmax - below),
            f"The lowest real goes to the lowest code, qmin = {format.qmin}.",
        ),
        Mistake(
            "not rounding Z",
            pencil.unrounded_zero_point,
            "Z is the code of real 0, so it is a whole number.",
        ),
    ]


def code_mistakes(pencil: Pencil, r: Fraction) -> list[Mistake]:
    """A slip with Z comes twice: as it is, and clamped."""
    format, z = pencil.problem.format, pencil.zero_point
    whole, unclamped = pencil.round(r / pencil.scale), pencil.unclamped(r)
    wrapped, saturated = (pencil.fit(unclamped, o) for o in (Overflow.WRAP, Overflow.SATURATE))
    outside = f"{unclamped} is outside {format.qmin}..{format.qmax}"
    addition = f"{whole} + {term(z)} = {whole + z}"
    with_z = [
        Mistake("not adding Z", whole, f"{whole} counts steps from real 0, whose code is {z}."),
        Mistake("subtracting Z", whole - z, f"Z is added on the way in: {addition}."),
    ]
    clamped_early = pencil.fit(whole, Overflow.SATURATE) + z
    unclamped_name = "not clamping after adding Z"
    if pencil.problem.job.overflow is Overflow.WRAP:
        overflows = [
            Mistake("not wrapping", unclamped, f"{outside}, and only its low bits are kept."),
            Mistake("saturating", saturated, f"{outside}, and this problem asks for wrap."),
        ]
    else:
        overflows = [
            Mistake(unclamped_name, unclamped, f"{outside}: hardware would wrap it to {wrapped}."),
            Mistake(unclamped_name, wrapped, f"{outside}, and {wrapped} is what it wraps to."),
            Mistake(unclamped_name, clamped_early, f"Clamp last, after {addition}."),
        ]
    clamped = [mistake._replace(gives=pencil.fit(int(mistake.gives))) for mistake in with_z]
    return [*overflows[:2], *with_z, *clamped, *overflows[2:]]
