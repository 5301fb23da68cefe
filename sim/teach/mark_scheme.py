"""A mark scheme: the answers that a question is likely to get, and what to say to each."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from .answers import Answer
from .explanation import Section, Step
from .figures import figure
from .wording import phrase


class PossibleAnswer(NamedTuple):
    """A number that a student may arrive at."""

    gives: Fraction | int
    text: str
    """For a mistake, why it is one. That must not give away the right answer."""
    mistake: str = ""
    correct: bool = False


def mistake(name: str, gives: Fraction | int, why: str) -> PossibleAnswer:
    return PossibleAnswer(gives, why, name)


@dataclass(frozen=True)
class Mark:
    quantity: str
    answer: str
    correct: bool
    mistakes: list[str]
    """Each mistake that would give this answer."""
    text: str


@dataclass(frozen=True)
class MarkScheme:
    """The lesson takes one to the browser for each exercise, so it is all data."""

    quantity: str
    right: Fraction | int
    groups: list[list[PossibleAnswer]]
    """The likeliest first. The first group that has the answer in it decides."""

    @property
    def solution(self) -> str:
        name = self.quantity if self.quantity in ("S", "Z", "q") else "answer"
        return f"The right {name} is {figure(self.right)}."

    def as_json(self) -> dict[str, object]:
        """Without the outcomes that an earlier group would always decide."""
        groups, decided = [], set[Fraction | int]()
        for group in self.groups:
            if fresh := [outcome for outcome in group if outcome.gives not in decided]:
                groups.append([o._asdict() | {"gives": str(o.gives)} for o in fresh])
            decided |= {outcome.gives for outcome in fresh}
        return {"quantity": self.quantity, "solution": self.solution, "groups": groups}

    def mark(self, answer: Answer) -> Mark:
        matches = answer.stands_for if self.quantity == "S" else answer.is_code
        by_group = (
            [outcome for outcome in group if matches(outcome.gives)] for group in self.groups
        )
        found = next(filter(None, by_group), [PossibleAnswer(0, phrase("mark.unknown"))])
        whys: dict[str, str] = {}
        for outcome in found:
            if outcome.mistake:
                whys.setdefault(outcome.mistake, outcome.text)
        causes = [phrase("mark.cause", mistake=name, why=why) for name, why in whys.items()]
        text = (
            phrase("mark.mistake", causes=phrase("mark.or").join(causes)) if whys else found[0].text
        )
        if not found[0].correct:
            text += f" {self.solution}"
        return Mark(self.quantity, answer.text, found[0].correct, list(whys), text)


def marks_section(marks: list[Mark]) -> list[Section]:
    """The section that gives the marks, if there are any."""
    steps = [Step(f"{mark.quantity} = {mark.answer}", mark.text) for mark in marks]
    return [Section("Your answers", steps)] if steps else []
