"""Working a problem in exact decimals, in each of the ways that a right answer can come about."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from ...model import INT32, Overflow, QuantizeMethod, Rounding, Scheme, fit
from ...model.rounding import round_float
from .figures import in_full, to_digits
from .problem import Problem

LECTURE_DIGITS = 3


def round_exact(value: Fraction, rounding: Rounding) -> int:
    """The model's rounding, of a float that is on the same side of every tie as `value`."""
    value = max(Fraction(INT32.qmin), min(value, Fraction(INT32.qmax)))
    stand_in = (math.floor(2 * value) + math.ceil(2 * value)) / 4
    return int(round_float(np.array([stand_in]), rounding)[0])


@dataclass(frozen=True)
class PaperWorking:
    """One way to work a problem on paper.

    With its defaults it follows the hardware's recipe, and only float32 can set them apart.
    """

    problem: Problem
    widens: bool = True
    clamps_zero_point: bool = True
    swaps_order: bool = False
    """Whether it adds Z on the other side of rounding from the hardware."""
    ties_away: bool = False
    own_scale: Fraction | None = None
    own_zero_point: int | None = None

    @property
    def low(self) -> Fraction:
        return min(self.problem.low, Fraction(0)) if self.widens else self.problem.low

    @property
    def high(self) -> Fraction:
        return max(self.problem.high, Fraction(0)) if self.widens else self.problem.high

    @property
    def span(self) -> Fraction:
        """The length that the codes must cover."""
        absmax = self.problem.scheme is Scheme.ABSMAX
        return max(self.high, -self.low) if absmax else self.high - self.low

    @property
    def steps(self) -> int:
        """How many steps of S make up `span`."""
        format = self.problem.format
        return format.qmax if self.problem.scheme is Scheme.ABSMAX else format.qmax - format.qmin

    @cached_property
    def scale(self) -> Fraction:
        return self.own_scale or self.problem.given_scale or self.span / self.steps or Fraction(1)

    @property
    def rounded_scale(self) -> Fraction:
        """S as the lecture rounds it before working on."""
        return Fraction(to_digits(self.scale, LECTURE_DIGITS))

    @property
    def unrounded_zero_point(self) -> Fraction:
        return self.problem.format.qmin - self.low / self.scale

    @cached_property
    def zero_point(self) -> int:
        if self.own_zero_point is not None:
            return self.own_zero_point
        if self.problem.scheme is not Scheme.ZERO_POINT:
            return int(self.problem.job.quantization.zero_point)
        whole = self.nearest(self.unrounded_zero_point)
        return self.fit(whole, Overflow.SATURATE) if self.clamps_zero_point else whole

    @property
    def adds_first(self) -> bool:
        fused = self.problem.job.profile.quantize_method is QuantizeMethod.MULTIPLY_ADD
        return fused != self.swaps_order

    def nearest(self, value: Fraction) -> int:
        return round_exact(value, Rounding.HALF_AWAY if self.ties_away else Rounding.HALF_EVEN)

    def round(self, value: Fraction) -> int:
        rounding = self.problem.job.profile.quantize_rounding
        return round_exact(value, Rounding.HALF_AWAY if self.ties_away else rounding)

    def fit(self, whole: int, overflow: Overflow | None = None) -> int:
        return int(fit(whole, self.problem.format, overflow or self.problem.job.overflow).values)

    def unrounded(self, r: Fraction) -> Fraction:
        """The number that is rounded."""
        return r / self.scale + self.zero_point * self.adds_first

    def unclamped(self, r: Fraction) -> int:
        return self.round(self.unrounded(r)) + self.zero_point * (not self.adds_first)

    def code(self, r: Fraction) -> int:
        return self.fit(self.unclamped(r))

    def real(self, code: int) -> Fraction:
        return self.scale * (code - self.zero_point)


def with_hardware_zero_point(problem: Problem) -> PaperWorking:
    """The working of the values. A tie in Z is explained once, and not again at each of them."""
    return PaperWorking(problem, own_zero_point=int(problem.job.quantization.zero_point))


def right_ways(
    problem: Problem, own_scale: Fraction | None = None
) -> Iterator[tuple[PaperWorking, str]]:
    """Every honest way to work `problem`, the plainest first, and how it departs from that one.

    `own_scale` is S as the student rounded it.
    """
    plain = PaperWorking(problem)
    unwidened = "the range not widened to include 0, as in the lectures"
    ranges: dict[str, dict[str, Any]] = {"": {}}
    if problem.has_unwidened_recipe:
        ranges[unwidened] = {"widens": False}
        ranges[f"{unwidened}, and Z left outside the codes"] = {
            "widens": False,
            "clamps_zero_point": False,
        }
    orders = ["", f"Z added {'after' if plain.adds_first else 'before'} rounding"]
    ties = [""]
    if not problem.rounding_named or problem.job.profile.quantize_rounding is Rounding.HALF_AWAY:
        ties.append("ties rounded away from zero")
    for rounds, tie, order, (ranged, changes) in product(
        ("no", "lecture", "own"), ties, orders, ranges.items()
    ):
        paper = replace(plain, swaps_order=bool(order), ties_away=bool(tie), **changes)
        departures = [ranged, order, tie]
        if rounds != "no":
            scale = own_scale if rounds == "own" else problem.scheme and paper.rounded_scale
            if not scale:
                continue
            paper = replace(paper, own_scale=scale)
            departures.append(f"S rounded to {in_full(scale)}")
        yield paper, " and ".join(filter(None, departures))
