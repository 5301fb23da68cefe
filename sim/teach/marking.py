"""Marking S, Z and q. An answer is wrong only if no honest working gives it, nor the hardware."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from fractions import Fraction
from functools import partial

from ...model import INT32
from .answers import Answer, answer_texts, read_codes
from .figures import figure
from .mark_scheme import Mark, MarkScheme, PossibleAnswer, mistake
from .mistakes import code_mistakes, scale_mistakes, zero_point_mistakes
from .paper import PaperWorking, right_ways
from .problem import Problem

_NAMES = {
    "S": ("s", "scale"),
    "Z": ("z", "zero-point", "zero_point"),
    "q": ("q", "code", "codes"),
}
_Result = Callable[[PaperWorking], Fraction | int]
_Mistakes = Callable[[PaperWorking], list[PossibleAnswer]]


def mark(problem: Problem, answers: object) -> list[Mark]:
    """Mark the `answers` for S, Z and q, in that order."""
    texts, marker, marks = answer_texts(answers, _NAMES), Marker(problem), []
    if "S" in texts:
        marks.append(marker.mark_scale(Answer.read(texts["S"], is_scale=True)))
    if "Z" in texts:
        marks.append(marker.mark_zero_point(Answer.read(texts["Z"])))
    if "q" in texts:
        codes = read_codes(texts["q"], len(problem.values))
        marks += [marker.code_scheme(index).mark(code) for index, code in enumerate(codes)]
    return marks


class Marker:
    """Remembers the student's own S and Z, so that one slip is not blamed twice."""

    def __init__(self, problem: Problem, given: Iterable[str] = ()) -> None:
        self.problem, self.plain = problem, PaperWorking(problem)
        self.ways = list(right_ways(problem))
        self.known = set(given)
        """Of S and Z, those that were given or answered, in which no slip can be hiding."""
        self.carried: list[str] = []
        self.theirs = self.plain

    def mark_scale(self, answer: Answer) -> Mark:
        result = self.scale_scheme().mark(answer)
        self.known.add("S")
        if result.correct:
            inverse = not any(answer.stands_for(way.scale) for way, _ in self.ways)
            self.ways = list(
                right_ways(self.problem, 1 / answer.value if inverse else answer.value)
            )
        elif answer.value > 0:
            self.carried.append("S")
            self.theirs = replace(self.theirs, own_scale=answer.value)
        return result

    def mark_zero_point(self, answer: Answer) -> Mark:
        result, whole = self.zero_point_scheme().mark(answer), int(answer.value)
        self.known.add("Z")
        if result.correct and whole == self._hardware_zero_point != self.plain.zero_point:
            self.ways.append((replace(self.plain, own_zero_point=whole), "the hardware's Z"))
        elif not result.correct and whole == answer.value and abs(whole) <= INT32.qmax:
            self.carried.append("Z")
            self.theirs = replace(self.theirs, own_zero_point=whole)
        return result

    def scale_scheme(self) -> MarkScheme:
        in_float32, scale = Fraction(float(self.problem.job.quantization.scale)), self.plain.scale
        scheme = self._scheme("S", in_float32, lambda paper: paper.scale, scale_mistakes)
        text = "Right as 1 / S, which one lecture calls the scale and multiplies by."
        scheme.groups.append(
            [PossibleAnswer(1 / scale, f"{text} S is {figure(scale)}.", correct=True)]
        )
        return scheme

    def zero_point_scheme(self) -> MarkScheme:
        in_float32 = self._hardware_zero_point
        return self._scheme("Z", in_float32, lambda paper: paper.zero_point, zero_point_mistakes)

    def code_scheme(self, index: int) -> MarkScheme:
        r, code = self.problem.values[index], int(self.problem.float32.codes[index])
        if r is None:
            return MarkScheme("q", code, [[PossibleAnswer(code, "Right.", correct=True)]])
        return self._scheme("q", code, partial(PaperWorking.code, r=r), partial(code_mistakes, r=r))

    @property
    def _hardware_zero_point(self) -> int:
        return int(self.problem.job.quantization.zero_point)

    def _scheme(
        self, quantity: str, in_float32: Fraction | int, result: _Result, mistakes: _Mistakes
    ) -> MarkScheme:
        right = result(self.plain)
        differs = quantity != "S" and in_float32 != right
        also = f" The hardware, in float32, gives {in_float32}." * differs
        others = [(in_float32, "in float32, as the hardware works")]
        others += [(result(paper), f"with {how}") for paper, how in self.ways]
        honest = [PossibleAnswer(right, f"Right.{also}", correct=True)] + [
            PossibleAnswer(
                gives, f"Right {how}. Exact decimals give {figure(right)}.", correct=True
            )
            for gives, how in others
        ]
        sound = f"Wrong only because of your {' and '.join(self.carried)}: this step is sound."
        groups = [
            *([outcome] for outcome in honest),
            [PossibleAnswer(result(self.theirs), sound)] if self.carried else [],
            mistakes(self.plain) + mistakes(self.theirs),
            *(mistakes(paper) for paper, _ in self.ways),
            self._earlier_mistakes(quantity, result),
        ]
        return MarkScheme(quantity, right, groups)

    def _earlier_mistakes(self, quantity: str, result: _Result) -> list[PossibleAnswer]:
        """What a slip in an S or a Z that the student did not show would lead to."""
        slips = []
        if quantity == "q" and "Z" not in self.known:
            slips += [
                (slip, "Z", replace(self.plain, own_zero_point=int(slip.gives)))
                for slip in zero_point_mistakes(self.plain)
                if slip.gives.denominator == 1
            ]
        if quantity != "S" and "S" not in self.known:
            slips += [
                (slip, "S", replace(self.plain, own_scale=Fraction(slip.gives)))
                for slip in scale_mistakes(self.plain)
                if slip.gives > 0
            ]
        return [
            mistake(name, result(paper), f"That makes {what} = {figure(gives)}. {why}")
            for (gives, why, name, _), what, paper in slips
        ]
