"""Section 1: the worked examples that a student can start from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ....model import Format, InputError, calibrate_range
from ....model.arrays import reals, refuse_any
from ....model.lectures import range_examples
from ..figures import as_typed, in_full
from ..problem import MOST_VALUES


@dataclass(frozen=True)
class ScaleExample:
    range: Sequence[float]
    format: Format
    values: Sequence[float]

    @property
    def name(self) -> str:
        return f"{self.fields['low']} to {self.fields['high']} in {self.format}"

    @property
    def fields(self) -> dict[str, object]:
        """How the page's fields pose its range."""
        low, high = map(_typed, self.range)
        sign = "signed" if self.format.signed else "unsigned"
        return {"low": low, "high": high, "bits": self.format.bits, "sign": sign}

    @property
    def typed_values(self) -> list[str]:
        return [_typed(value) for value in self.values]


def own_example(
    low: float, high: float, format: Format, values: Sequence[float] = ()
) -> ScaleExample:
    """A lecturer's example. With no `values`, it is worked for the ends of the range and for 0."""
    calibrate_range(low, high, format)
    if len(values) > MOST_VALUES:
        raise InputError(f"an example takes up to {MOST_VALUES} values, not {len(values):,}")
    refuse_any(
        "value", np.array(values), ~np.isfinite(reals("value", values)), "is not a finite float32"
    )
    return ScaleExample((low, high), format, values or sorted({low, 0.0, high})[::-1])


def examples(own: ScaleExample | None) -> list[ScaleExample]:
    lectures = [
        ScaleExample(e.printed["range"], e.quantization.format, e.r.tolist())
        for e in range_examples()
    ]
    return [own, *(e for e in lectures if e.fields != own.fields)] if own else lectures


def _typed(value: float) -> str:
    return in_full(as_typed(value))
