"""The mistakes that students make in quantizing, and what each one gives."""

from fractions import Fraction

from ...model import Format, Overflow, Scheme, fit
from .figures import figure, in_full, term
from .mark_scheme import PossibleAnswer, mistake
from .paper import PaperWorking

_NOT_CLAMPING = "not clamping after adding Z"


def scale_mistakes(paper: PaperWorking) -> list[PossibleAnswer]:
    if paper.problem.scheme is None or not paper.span:
        return []
    span, steps = paper.span, paper.steps
    mistakes = [
        mistake(
            "dividing by the number of codes, not of steps",
            span / (steps + 1),
            f"{steps + 1} codes have {steps} step{'s' * (steps > 1)} between them, "
            f"so divide {in_full(span)} by {steps}.",
        ),
        mistake(
            "forgetting the denominator",
            span,
            f"{in_full(span)} is the whole range. S is one step of it, so divide by {steps}.",
        ),
    ]
    if paper.problem.scheme is Scheme.ZERO_POINT and paper.low < 0:
        high, low = in_full(paper.high), in_full(paper.low)
        why = f"The range is {high} - {term(low)} = {in_full(span)} long, not {high} - {low[1:]}."
        unsigned = (paper.high + paper.low) / steps
        mistakes.insert(1, mistake("dropping the sign of rmin", unsigned, why))
    return mistakes


def zero_point_mistakes(paper: PaperWorking) -> list[PossibleAnswer]:
    if paper.problem.scheme is not Scheme.ZERO_POINT:
        return []
    format, below = paper.problem.format, paper.low / paper.scale
    return [
        mistake(
            "subtracting the magnitude of rmin / S",
            paper.nearest(format.qmin - abs(below)),
            f"rmin / S is {figure(below)}, and subtracting a negative number adds.",
        ),
        mistake(
            "taking qmin = 0" if format.signed else "using the signed qmin for unsigned codes",
            paper.nearest(Format(format.bits, not format.signed).qmin - below),
            f"These codes are {'' if format.signed else 'un'}signed, and start at "
            f"qmin = {format.qmin}.",
        ),
        mistake(
            "pairing rmin with qmax",
            paper.nearest(format.qmax - below),
            f"The lowest real goes to the lowest code, qmin = {format.qmin}.",
        ),
        mistake(
            "not rounding Z",
            paper.unrounded_zero_point,
            "Z is the code of real 0, so it is a whole number.",
        ),
    ]


def code_mistakes(paper: PaperWorking, r: Fraction) -> list[PossibleAnswer]:
    """A slip with Z comes twice: as it is, and clamped."""
    z, quotient = paper.zero_point, r / paper.scale
    whole = paper.round(quotient)
    with_z = [
        mistake("not adding Z", whole, f"r / S counts steps from real 0, whose code is Z = {z}."),
        mistake(
            "subtracting Z", whole - z, "Z is added on the way in, and taken off on the way out."
        ),
    ]
    clamped = [slip._replace(gives=paper.fit(int(slip.gives))) for slip in with_z]
    rarer = [
        mistake("not rounding", quotient + z, "A code is a whole number."),
        mistake(
            "dropping the fraction instead of rounding",
            paper.fit(int(quotient) + z),
            f"r / S is {figure(quotient)}. Round it before you add Z.",
        ),
    ]
    if paper.problem.job.overflow is Overflow.SATURATE:
        early = paper.fit(whole) + z
        rarer.insert(0, mistake(_NOT_CLAMPING, early, "The clamp comes last, after Z is added."))
    # With Z = 0, or nothing to round, some of these are no mistake at all.
    slips = [slip for slip in (*with_z, *clamped, *rarer) if slip.gives != paper.unclamped(r)]
    return _overflow_mistakes(paper, paper.unclamped(r)) + slips


def _overflow_mistakes(paper: PaperWorking, whole: int) -> list[PossibleAnswer]:
    format = paper.problem.format
    wrapped, saturated = (paper.fit(whole, o) for o in (Overflow.WRAP, Overflow.SATURATE))
    if whole == saturated:
        return []
    outside = f"{whole} is outside {format.qmin}..{format.qmax}"
    if paper.problem.job.overflow is Overflow.SATURATE:
        return [
            mistake(_NOT_CLAMPING, whole, f"{outside}: hardware would wrap it to {wrapped}."),
            mistake(_NOT_CLAMPING, wrapped, f"{outside}, and {wrapped} is what it wraps to."),
        ]
    return [
        mistake("not wrapping", whole, f"{outside}, and only its low bits are kept."),
        mistake("saturating", saturated, f"{outside}, and this problem asks for wrap."),
        misread_bits(whole, format),
    ]


def misread_bits(whole: int, format: Format) -> PossibleAnswer:
    """The right bits, read with the wrong sign."""
    other, top = Format(format.bits, not format.signed), 1 << format.bits - 1
    return mistake(
        f"reading the bits that stay as {'signed' if other.signed else 'unsigned'}",
        int(fit(whole, other, Overflow.WRAP).values),
        f"In {format} the top bit is worth {-top if format.signed else top}.",
    )
