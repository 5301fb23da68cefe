"""A running sum in a narrow accumulator, explained under saturate and wrap side by side."""

from collections.abc import Mapping
from dataclasses import asdict
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike

from ...model import (
    INT8,
    INT32,
    UINT8,
    Engine,
    Format,
    InputError,
    MatmulJob,
    ModelEngine,
    Overflow,
    running_sum,
)
from ...model.arrays import codes
from ...model.formats import ACCUMULATOR_BITS, require_within
from ...model.jobs import engine_or_model
from .explanation import Explanation, Section, Step
from .figures import sum_text
from .mark_scheme import marks_section
from .sum_marking import final_sum, mark_sum, width_for
from .wording import kept_bits, limits, phrase, step

MOST_TERMS = 256
_MOST_TERMS_SPELLED = 12


def explain_sum(
    terms: ArrayLike,
    acc_bits: int = 32,
    engine: Engine | None = None,
    *,
    answers: Mapping[str, object] | None = None,
) -> Explanation:
    """Add up `terms` in order, in `acc_bits` bits. The sums come from `engine`.

    `answers` are a student's, by the names saturate, wrap and bits.
    """
    require_within("acc_bits", acc_bits, ACCUMULATOR_BITS)
    if not 0 < len(array := codes("term", terms, INT32).ravel()) <= MOST_TERMS:
        raise InputError(f"a sum is explained for 1 to {MOST_TERMS} terms, not {len(array):,}")
    addends, format, engine = array.tolist(), Format(acc_bits), engine_or_model(engine)
    marks = [] if answers is None else mark_sum(addends, format, answers)
    if isinstance(engine, ModelEngine):
        sums = {mode: running_sum(addends, format, mode).values.tolist() for mode in Overflow}
    else:
        results = engine.run(_prefix_sums(addends, acc_bits, mode) for mode in Overflow)
        sums = {mode: r.y.ravel().tolist() for mode, r in zip(Overflow, results, strict=True)}

    sections = [
        Section(
            phrase("sum.title", terms=_spelled(addends), bits=acc_bits),
            [step("sum.limits", **limits(format))],
        ),
        *(_additions(addends, sums[mode], format, mode) for mode in Overflow),
        Section(
            phrase("sum.exact_title", sum=sum(addends)),
            [*_lessons(addends, format), _width(addends)],
        ),
    ]
    return Explanation(
        sections + marks_section(marks),
        {
            "exact": sum(addends),
            "saturated": sums[Overflow.SATURATE],
            "wrapped": sums[Overflow.WRAP],
            "bits_needed": width_for(addends),
            "marks": [asdict(mark) for mark in marks],
        },
    )


def _additions(terms: list[int], sums: list[int], format: Format, mode: Overflow) -> Section:
    """A step for each term, given what the accumulator held after it."""
    steps = []
    for k, (addend, before, after) in enumerate(zip(terms, [0, *sums], sums, strict=False)):
        exact = before + addend
        if format.qmin <= exact <= format.qmax:
            key = "sum.fits" if after == exact else "sum.faulty"
        else:
            key = f"sum.{mode}s"
        numbers = {"before": before, "addend": addend, "exact": exact, "after": after}
        steps.append(step(key, number=k + 1, bits=kept_bits(exact, format, after), **numbers))
    return Section(phrase(f"sum.{mode}_title", sum=sums[-1]), steps)


def _lessons(terms: list[int], format: Format) -> list[Step]:
    """What each mode made of the exact sum, and whether another order would change that."""
    if width_for(terms) <= format.bits:
        return [step("sum.both_exact")]
    ends = {mode: final_sum(terms, format, mode) for mode in Overflow}
    steps = []
    for mode, end in ends.items():
        off = abs(sum(terms) - end)
        steps.append(step(f"sum.{mode}_{'off' if off else 'exact'}", by=off, turn=1 << format.bits))
    other = _balanced(terms)
    if (reordered := final_sum(other, format, Overflow.SATURATE)) != ends[Overflow.SATURATE]:
        wrapped = ends[Overflow.WRAP]
        steps.append(step("sum.order", terms=_spelled(other), saturated=reordered, wrapped=wrapped))
    return steps


def _width(terms: list[int]) -> Step:
    partial, bits = [0, *accumulate(terms)], width_for(terms)
    return step(
        "sum.width", least=min(partial), most=max(partial), bits=bits, **limits(Format(bits))
    )


def _spelled(terms: list[int]) -> str:
    if len(terms) <= _MOST_TERMS_SPELLED:
        return sum_text(terms)
    return phrase("sum.shortened", terms=sum_text(terms[:4]), count=len(terms))


def _balanced(terms: list[int]) -> list[int]:
    """The order in which each term brings the sum as near to 0 as it can."""
    left, order = list(terms), list[int]()
    while left:
        so_far = sum(order)
        order.append(left.pop(int(np.argmin([abs(so_far + addend) for addend in left]))))
    return order


def _prefix_sums(terms: list[int], acc_bits: int, mode: Overflow) -> MatmulJob:
    """A matmul whose row k adds up the first k + 1 terms, each as one product."""
    x, w = zip(*map(_factors, terms), strict=True)
    rows = np.tril(np.tile(np.array(x, np.uint8), (len(x), 1)))
    return MatmulJob(rows, np.array(w, np.int8)[:, None], acc_bits=acc_bits, acc_overflow=mode)


def _factors(product: int) -> tuple[int, int]:
    for x in range(1, UINT8.qmax + 1):
        if product % x == 0 and INT8.qmin <= product // x <= INT8.qmax:
            return x, product // x
    raise InputError(
        f"the array adds products, and {product} is not a uint8 times an int8: use --on model"
    )
