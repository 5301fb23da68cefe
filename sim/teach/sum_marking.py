"""Marking answers about a sum: what an accumulator ends with, and how many bits it needs."""

from itertools import accumulate

from ...model import Format, Overflow, fit, running_sum
from .answers import Answer, answer_texts
from .figures import bits_needed
from .mark_scheme import Mark, MarkScheme, PossibleAnswer, mistake
from .mistakes import misread_bits

SUM_QUANTITIES = (*map(str, Overflow), "bits")


def final_sum(terms: list[int], format: Format, mode: Overflow) -> int:
    return int(running_sum(terms, format, mode).values[-1])


def width_for(terms: list[int]) -> int:
    """The fewest bits in which no partial sum overflows. A format has at least 2."""
    return max(2, *map(bits_needed, accumulate(terms)))


def mark_sum(terms: list[int], format: Format, answers: object) -> list[Mark]:
    texts = answer_texts(answers, {name: (name,) for name in SUM_QUANTITIES})
    return [sum_scheme(terms, format, name).mark(Answer.read(text)) for name, text in texts.items()]


def sum_scheme(terms: list[int], format: Format, quantity: str) -> MarkScheme:
    if quantity == "bits":
        right, mistakes = width_for(terms), _width_mistakes(terms)
    else:
        mode = Overflow(quantity)
        right, mistakes = final_sum(terms, format, mode), _overflow_mistakes(terms, format, mode)
    groups = [[PossibleAnswer(right, "Right.", correct=True)], *([slip] for slip in mistakes)]
    return MarkScheme(quantity, right, groups)


def _overflow_mistakes(terms: list[int], format: Format, mode: Overflow) -> list[PossibleAnswer]:
    """The likeliest first."""
    total, holds = sum(terms), f"The accumulator holds only {format.qmin} to {format.qmax}"
    ignoring = mistake("ignoring the overflow", total, f"{holds}, after every addition.")
    if mode is Overflow.WRAP:
        saturated = final_sum(terms, format, Overflow.SATURATE)
        saturating = mistake("saturating", saturated, "This accumulator keeps the low bits.")
        return [ignoring, saturating, misread_bits(total, format)]
    at_the_end = mistake(
        "saturating once, at the end",
        int(fit(total, format).values),
        f"{holds}, so it saturates after every addition.",
    )
    wrapped, past = final_sum(terms, format, Overflow.WRAP), 0
    for addend in terms:
        past = max(format.qmin, min(past + addend, format.qmax + 1))
    return [
        at_the_end,
        ignoring,
        mistake("wrapping", wrapped, "This accumulator stops at its limits."),
        mistake(f"stopping at {format.qmax + 1}", past, f"{holds}."),
    ]


def _width_mistakes(terms: list[int]) -> list[PossibleAnswer]:
    """The likeliest first."""
    right, one_term = width_for(terms), max(map(bits_needed, terms))
    return [
        mistake("forgetting the sign bit", right - 1, "n bits reach only 2^(n-1) - 1."),
        mistake(
            "sizing for the total",
            bits_needed(sum(terms)),
            "Every partial sum on the way to it must fit too.",
        ),
        mistake("sizing for one term", one_term, "The terms add up to more than any one of them."),
        mistake("keeping a bit to spare", right + 1, "That many would do, but so would fewer."),
        *(
            mistake("adding a bit for each term", bits, "One more bit holds twice as many terms.")
            for bits in (one_term + len(terms) - 1, one_term + len(terms))
        ),
    ]
