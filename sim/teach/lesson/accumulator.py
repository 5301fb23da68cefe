"""Section 6: the sums that a student can start from, and how each one ends."""

from typing import Any

from ....model import Format, Overflow
from ..figures import sum_text
from ..sum_marking import final_sum

FORMAT = Format(8)
SUMS = ([100, 100, -100], [100, -100, 100], [90, 60, 50], [100, 100, 100, -100])


def section() -> dict[str, Any]:
    totals = {
        sum_text(terms): [sum(terms), *(final_sum(terms, FORMAT, mode) for mode in Overflow)]
        for terms in SUMS
    }
    return {"format": FORMAT, "totals": totals}
