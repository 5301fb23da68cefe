"""A running sum in a narrow accumulator, explained under saturate and wrap side by side."""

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
from .explanation import Explanation, Section, Step
from .figures import kept_bits, sum_text, term

MOST_TERMS = 256
_MOST_TERMS_SPELLED = 12


def explain_sum(terms: ArrayLike, acc_bits: int = 32, engine: Engine | None = None) -> Explanation:
    """Add up `terms` in order, in `acc_bits` bits. The sums come from `engine`."""
    require_within("acc_bits", acc_bits, ACCUMULATOR_BITS)
    if not 0 < len(array := codes("term", terms, INT32).ravel()) <= MOST_TERMS:
        raise InputError(f"a sum is explained for 1 to {MOST_TERMS} terms, not {len(array):,}")
    addends, format, engine = array.tolist(), Format(acc_bits), engine or ModelEngine()
    if isinstance(engine, ModelEngine):
        sums = {mode: running_sum(addends, format, mode).values.tolist() for mode in Overflow}
    else:
        results = engine.run(_prefix_sums(addends, acc_bits, mode) for mode in Overflow)
        sums = {mode: r.y.ravel().tolist() for mode, r in zip(Overflow, results, strict=True)}

    total, saturated, wrapped = sum(addends), sums[Overflow.SATURATE], sums[Overflow.WRAP]
    sections = [
        Section(
            f"{_spelled(addends)} in {acc_bits} bits",
            [Step("limits", f"the accumulator holds {format.qmin} to {format.qmax}")],
        ),
        *(
            Section(
                f"{mode.title()} gives {sums[mode][-1]}",
                additions(addends, sums[mode], format, mode),
            )
            for mode in Overflow
        ),
        Section(f"The exact sum is {total}", lessons(addends, format)),
    ]
    return Explanation(sections, {"exact": total, "saturated": saturated, "wrapped": wrapped})


def additions(terms: list[int], sums: list[int], format: Format, mode: Overflow) -> list[Step]:
    """A step for each term, given what the accumulator held after it."""
    steps = []
    for k, (addend, before, after) in enumerate(zip(terms, [0, *sums], sums, strict=False)):
        exact = before + addend
        text = f"{before} + {term(addend)} = {exact}"
        if not format.qmin <= exact <= format.qmax:
            kept = (
                kept_bits(exact, format, after) if mode is Overflow.WRAP else f"it stops at {after}"
            )
            text += f" overflows: {kept}"
        elif after != exact:
            text += f", but the RTL holds {after}"
        steps.append(Step(f"term {k + 1}", text))
    return steps


def lessons(terms: list[int], format: Format) -> list[Step]:
    """What each mode made of the exact sum, and whether another order would change that."""
    total, saturating = sum(terms), running_sum(terms, format, Overflow.SATURATE)
    saturated = int(saturating.values[-1])
    if not saturating.overflowed.any():
        return [Step("both", "Every partial sum fits, so saturate and wrap are both exact.")]
    wrapped, turn = int(running_sum(terms, format, Overflow.WRAP).values[-1]), 1 << format.bits
    if wrapped == total:
        wrap = f"Exact. Each overflow adds or drops {turn}, and they cancel when the total fits."
    else:
        wrap = f"Off by {abs(total - wrapped)}: the total does not fit, and only its low bits stay."
    if saturated == total:
        saturate = "Exact by luck: what it cut off at the two ends cancels."
    else:
        saturate = f"Off by {abs(total - saturated)}: what it cuts off never comes back."
    steps = [Step("saturate", saturate), Step("wrap", wrap)]
    other = _balanced(terms)
    if (reordered := int(running_sum(other, format, Overflow.SATURATE).values[-1])) != saturated:
        text = (
            f"As {_spelled(other)}, saturate gives {reordered}. Wrap gives {wrapped} in any order."
        )
        steps.append(Step("order", text))
    return steps


def _spelled(terms: list[int]) -> str:
    if len(terms) <= _MOST_TERMS_SPELLED:
        return sum_text(terms)
    return f"{sum_text(terms[:4])} ... ({len(terms)} terms)"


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
