"""Marking answers. One is wrong only if neither the hardware nor any honest working gives it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

from ...model import INT32, InputError
from .answers import Answer, read_answers
from .figures import figure
from .mistakes import Mistake, code_mistakes, scale_mistakes, zero_point_mistakes
from .pencil import Pencil, right_ways
from .problem import Problem

_IN_FLOAT32 = "in float32, as the hardware works"


@dataclass(frozen=True)
class Mark:
    quantity: str
    answer: str
    correct: bool
    mistakes: list[str]
    """Each mistake that would give this answer."""
    text: str


@dataclass(frozen=True)
class _Question:
    quantity: str
    in_float32: Fraction | int
    on_paper: Callable[[Pencil], Fraction | int]
    mistakes: Callable[[Pencil], list[Mistake]]


def mark(problem: Problem, answers: Mapping[str, object]) -> list[Mark]:
    """Mark the `answers` for S, Z and q, in that order."""
    given = read_answers(answers)
    if "q" in given and len(given["q"]) != len(problem.values):
        raise InputError(
            f"give a code for each value, as q=0,-2,1: that is {len(problem.values)}, "
            f"not {len(given['q'])}"
        )
    marker, marks = _Marker(problem), []
    for answer in given.get("S", []):
        marks.append(marker.mark_scale(answer))
    for answer in given.get("Z", []):
        marks.append(marker.mark_zero_point(answer))
    for index, answer in enumerate(given.get("q", [])):
        marks.append(marker.mark(_code_question(problem, index), answer))
    return marks


def _code_question(problem: Problem, index: int) -> _Question:
    r, code = problem.values[index], int(problem.float32.codes[index])
    if r is None:
        return _Question("q", code, lambda pencil: code, lambda pencil: [])
    return _Question("q", code, partial(Pencil.code, r=r), partial(code_mistakes, r=r))


class _Marker:
    """Remembers the student's own S and Z, so that one slip is not blamed twice."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.plain = problem, Pencil(problem)
        self.ways = list(right_ways(problem))
        self.answered: set[str] = set()
        self.carried: list[str] = []
        self.theirs = self.plain

    def carry(
        self, quantity: str, own_scale: Fraction | None = None, own_zero_point: int | None = None
    ) -> None:
        self.carried.append(quantity)
        scale = own_scale or self.theirs.own_scale
        self.theirs = replace(self.theirs, own_scale=scale, own_zero_point=own_zero_point)

    def mark_scale(self, answer: Answer) -> Mark:
        in_float32 = Fraction(float(self.problem.job.quantization.scale))
        result = self.mark(_Question("S", in_float32, lambda p: p.scale, scale_mistakes), answer)
        if result.correct:
            self.ways = list(right_ways(self.problem, answer.value))
        elif not result.mistakes and answer.stands_for(1 / self.plain.scale):
            text = "Right as 1 / S, which one lecture calls the scale and multiplies by."
            return replace(result, correct=True, text=f"{text} S is {figure(self.plain.scale)}.")
        elif answer.value > 0:
            self.carry("S", own_scale=answer.value)
        return result

    def mark_zero_point(self, answer: Answer) -> Mark:
        in_float32, whole = int(self.problem.job.quantization.zero_point), int(answer.value)
        question = _Question("Z", in_float32, lambda p: p.zero_point, zero_point_mistakes)
        result = self.mark(question, answer)
        if result.correct and whole == in_float32 != self.plain.zero_point:
            self.ways.append((replace(self.plain, own_zero_point=whole), "the hardware's Z"))
        elif not result.correct and whole == answer.value and abs(whole) <= INT32.qmax:
            self.carry("Z", own_zero_point=whole)
        return result

    def mark(self, question: _Question, answer: Answer) -> Mark:
        matches = answer.stands_for if question.quantity == "S" else answer.is_code
        marked = partial(Mark, question.quantity, answer.text)
        self.answered.add(question.quantity)
        on_paper = question.on_paper(self.plain)
        if matches(on_paper):
            differs = question.quantity != "S" and question.in_float32 != on_paper
            also = f" The hardware, in float32, gives {question.in_float32}." * differs
            return marked(True, [], f"Right.{also}")
        others = [(question.on_paper(pencil), f"with {how}") for pencil, how in self.ways]
        for result, how in [(question.in_float32, _IN_FLOAT32), *others]:
            if matches(result):
                return marked(True, [], f"Right {how}. The working above gives {figure(on_paper)}.")

        right = f"The right {question.quantity} is {figure(on_paper)}."
        if self.carried and matches(question.on_paper(self.theirs)):
            cause = f"your {' and '.join(self.carried)}"
            return marked(False, [], f"Wrong only because of {cause}: this step is sound. {right}")
        for suspects in self._suspects(question):
            found: dict[str, str] = {}
            for name, gives, why in suspects:
                if matches(gives):
                    found.setdefault(name, why)
            if found:
                causes = " Or it comes from ".join(f"{n}. {why}" for n, why in found.items())
                return marked(False, list(found), f"Wrong: it comes from {causes} {right}")
        return marked(False, [], f"Wrong, and not by one of the usual mistakes. {right}")

    def _suspects(self, question: _Question) -> Iterator[Iterable[Mistake]]:
        """Groups of mistakes, the likeliest first: in this step, and then in an earlier one."""
        yield question.mistakes(self.plain) + question.mistakes(self.theirs)
        for pencil, _ in self.ways:
            yield question.mistakes(pencil)
        earlier = []
        if question.quantity == "q":
            earlier += [
                (mistake, "Z", replace(self.plain, own_zero_point=int(mistake.gives)))
                for mistake in zero_point_mistakes(self.plain)
                if mistake.gives.denominator == 1
            ]
        if question.quantity != "S":
            earlier += [
                (mistake, "S", replace(self.plain, own_scale=Fraction(mistake.gives)))
                for mistake in scale_mistakes(self.plain)
                if mistake.gives > 0
            ]
        yield (
            Mistake(name, question.on_paper(pencil), f"That makes {what} = {figure(gives)}. {why}")
            for (name, gives, why), what, pencil in earlier
            if what not in self.answered
        )
