"""Numbers as a student reads and writes them."""

import math
from decimal import Context, Decimal
from fractions import Fraction

_MOST_DIGITS = 17


def as_typed(number: object) -> Fraction:
    """The decimal that a float came from: the shortest one that rounds to it."""
    return Fraction(str(number))


def to_digits(value: Fraction, digits: int) -> Decimal:
    """`value` rounded to so many significant digits."""
    context = Context(prec=digits)
    return context.divide(value.numerator, value.denominator).normalize(context)


def figure(number: Fraction | float, digits: int = 5) -> str:
    """`number` to `digits` digits, or to as many more as show which side of a tie it is on."""
    if not isinstance(number, Fraction) and not math.isfinite(number):
        return str(number)
    value = number if isinstance(number, Fraction) else Fraction(float(number))
    shown = to_digits(value, digits)
    while digits < _MOST_DIGITS and abs(value) < 2**32 and _place(shown) != _place(value):
        shown = to_digits(value, digits := digits + 1)
    return f"{shown:f}" if -7 < shown.adjusted() < 12 else f"{shown:e}"


def in_full(value: Fraction) -> str:
    """A typed number, with all of its digits."""
    return figure(value, _MOST_DIGITS)


def _place(value: Decimal | Fraction) -> tuple[int, int]:
    halves = 2 * Fraction(value)
    return math.floor(halves), math.ceil(halves)


def term(number: object) -> str:
    """A number that follows an operator."""
    return f"({number})" if str(number).startswith("-") else str(number)


def sum_text(terms: list[int]) -> str:
    return str(terms[0]) + "".join(f" {'-' if t < 0 else '+'} {abs(t)}" for t in terms[1:])


def binary(whole: int, bits: int) -> str:
    """The low `bits` bits of `whole`, in two's complement."""
    return f"{whole % (1 << bits):0{bits}b}"


def bits_needed(whole: int) -> int:
    """The fewest bits that hold `whole` in two's complement."""
    return max(whole, ~whole).bit_length() + 1
