"""A student's answers, read with the precision that they were written to."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import numpy as np

from ...model import InputError

_DECIMAL = r"[+-]?(?:\d{1,30}\.?\d{0,60}|\.\d{1,60})(?:e[+-]?\d{1,2})?"
_ANSWER = re.compile(rf"({_DECIMAL})(?:/({_DECIMAL}))?", re.IGNORECASE | re.ASCII)
_QUANTITIES = {
    "S": ("s", "scale"),
    "Z": ("z", "zero-point", "zero_point"),
    "q": ("q", "code", "codes"),
}
_FLOAT32_NOISE = Fraction(1, 2**22)
_COARSEST = Fraction(1, 20)


@dataclass(frozen=True)
class Answer:
    text: str
    value: Fraction
    last_place: Fraction
    """What a 1 in its last digit is worth. A fraction is exact, and has 0."""

    @classmethod
    def read(cls, text: str) -> "Answer":
        if not (match := _ANSWER.fullmatch(text)) or Fraction(match[2] or 1) == 0:
            raise InputError(f"the answer {text!r} is not a number, such as -3, 1.07 or 3.2/3")
        if match[2]:
            return cls(text, Fraction(match[1]) / Fraction(match[2]), Fraction(0))
        return cls(text, Fraction(text), Fraction(10) ** int(Decimal(text).as_tuple().exponent))

    def stands_for(self, real: Fraction | int) -> bool:
        """Whether it is `real`, rounded or cut short to its own digits, and within 5% of it."""
        off, size = abs(self.value - real), abs(Fraction(real))
        if off <= size * _FLOAT32_NOISE:
            return True
        cut_short = abs(self.value) < size and off < self.last_place
        return (cut_short or off <= self.last_place / 2) and off <= size * _COARSEST

    def is_code(self, number: Fraction | int) -> bool:
        """Whole numbers must be equal. Only an answer with a fraction is one left unrounded."""
        if self.value.denominator == 1 or number.denominator == 1:
            return self.value == number
        return abs(self.value - number) < self.last_place or self.value == number


def read_answers(answers: Mapping[str, object]) -> dict[str, list[Answer]]:
    """The answers for S, Z and q. Each is a number, a list of numbers, or their text."""
    read: dict[str, list[Answer]] = {}
    for name, given in answers.items():
        quantity = next((q for q, names in _QUANTITIES.items() if name.lower() in names), None)
        if quantity is None:
            raise InputError(f"an answer is for S, Z or q, not for {name!r}")
        if quantity in read:
            raise InputError(f"{quantity} is answered twice")
        text = " ".join(map(str, np.ravel(np.array(given, object))))
        words = re.findall(r"[^\s,]+", re.sub(r"\s*/\s*", "/", text))
        if not words or (quantity != "q" and len(words) > 1):
            raise InputError(f"the answer for {quantity} must be one number, not {text!r}")
        read[quantity] = [Answer.read(word) for word in words]
    return read
