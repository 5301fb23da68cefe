"""Where two tensors first differ."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .arrays import first_index
from .errors import InputError


class FirstMismatch(NamedTuple):
    at: tuple[int, ...]
    expected: Any
    observed: Any
    total: int
    """How many elements differ in all."""


def first_mismatch(expected: ArrayLike, observed: ArrayLike) -> FirstMismatch | None:
    """The first element in which the tensors differ, in row-major order. NaN equals NaN."""
    expected, observed = np.asarray(expected), np.asarray(observed)
    if expected.shape != observed.shape:
        raise InputError(f"cannot compare shape {expected.shape} with shape {observed.shape}")
    differs = np.asarray(expected != observed)
    if not differs.any():
        return None
    differs &= ~(np.isnan(expected) & np.isnan(observed))
    if not (total := int(np.count_nonzero(differs))):
        return None
    at = first_index(differs)
    return FirstMismatch(at, expected[at].item(), observed[at].item(), total)
