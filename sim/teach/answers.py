"""A student's answers, read as they were typed and with the precision that they were written to."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import numpy as np

from ...model import InputError
from .wording import phrase

_DECIMAL = r"(?:[0-9]{1,40}\.?[0-9]{0,60}|\.[0-9]{1,60})(?:e[+-]?[0-9]{1,3})?"
# The lesson's scripts take these patterns as they are, so they keep to what both languages have.
_LONGEST = 200
_TIDYING = [
    (r"\s+", " "),
    ("[\u2212\u2010-\u2014]", "-"),
    ("[\u2044\u2215÷]", "/"),
    (r"^ ?(?:[a-z]* ?[=≈~])? ?\(? ?| ?\)? ?$", ""),  # S = (...)
    (r" ?[x×*·] ?10 ?\^ ?", "e"),
    (r" (?=[-+/.,e])|(?<=[-+/.,e]) ", ""),
    (r"(?<=[0-9]) (?=[0-9]{3}(?![0-9/]))", ""),  # 32 767
]
_THOUSANDS = r"^[+-]?[1-9][0-9]{0,2},[0-9]{3}$"
# The sign, the whole part of a mixed number, the numerator and the denominator.
_NUMBER = rf"^([+-]?)(?:([0-9]{{1,40}}) (?=[0-9]+/))?({_DECIMAL})(?:/([+-]?{_DECIMAL}))?$"
GRAMMAR = {"longest": _LONGEST, "tidying": _TIDYING, "thousands": _THOUSANDS, "number": _NUMBER}

_FLOAT32_NOISE = Fraction(1, 2**22)
_COARSEST = Fraction(1, 20)


@dataclass(frozen=True)
class Answer:
    text: str
    value: Fraction
    last_place: Fraction
    """What a 1 in its last digit is worth. A fraction is exact, and has 0."""

    @classmethod
    def read(cls, text: str, *, is_scale: bool = False) -> Answer:
        """1,067 can only be a decimal if it is a scale. Anything else is often whole."""
        tidy = _tidied(text) if len(text) <= _LONGEST else ""
        decimal = tidy.replace(",", ".")
        if not is_scale and re.match(_THOUSANDS, tidy):
            grouped = tidy.replace(",", "")
            raise InputError(
                phrase("number.ambiguous", text=text, grouped=grouped, decimal=decimal)
            )
        if not (match := re.match(_NUMBER, decimal)) or Fraction(match[4] or 1) == 0:
            raise InputError(phrase("number.unreadable", text=text[:_LONGEST]))
        sign, whole, top, bottom = match.groups()
        size = int(whole or 0) + Fraction(top) / Fraction(bottom or 1)
        last_place = 0 if bottom else Fraction(10) ** int(Decimal(top).as_tuple().exponent)
        return cls(text.strip(), -size if sign == "-" else size, Fraction(last_place))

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


def _tidied(text: str) -> str:
    text = text.lower()
    for pattern, replacement in _TIDYING:
        text = re.sub(pattern, replacement, text)
    return text


def answer_texts(answers: object, quantities: Mapping[str, tuple[str, ...]]) -> dict[str, str]:
    """What was answered for each of `quantities`, which gives the names that each goes by."""
    *first, last = quantities
    choices = f"{', '.join(first)} or {last}"
    if not isinstance(answers, Mapping):
        raise InputError(f"answers must be a dict with keys {choices}, not {answers!r}")
    texts: dict[str, str] = {}
    for name, given in answers.items():
        quantity = next((q for q in quantities if str(name).lower() in quantities[q]), None)
        if quantity is None:
            raise InputError(f"an answer is for {choices}, not for {name!r}")
        if quantity in texts:
            raise InputError(f"{quantity} is answered twice")
        texts[quantity] = "; ".join(map(str, np.ravel(np.array(given, object))))
    return texts


def read_codes(text: str, count: int) -> list[Answer]:
    """A code for each of `count` values. With several, commas and spaces part them."""
    words = [text]
    if count > 1 or ";" in text:
        closed_up = re.sub(r"(?<=[-+/\u2212\u2010-\u2014])\s+", "", text.strip("[]() "))
        words = re.findall(r"[^\s,;]+", closed_up)
    if len(words) != count:
        raise InputError(
            f"give a code for each value, as q=0,-2,1: that is {count}, not {len(words)}"
        )
    return [Answer.read(word) for word in words]
