"""How two tensors differ: where first, and by how much."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .arrays import first_index, numbers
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


class Errors(NamedTuple):
    mse: float
    max_abs: float
    sqnr_db: float
    """Signal power over error power, in decibels."""


def measure_errors(exact: ArrayLike, approximate: ArrayLike) -> Errors:
    """How far `approximate` is from `exact`."""
    signal, approximate = numbers("exact", exact), numbers("approximate", approximate)
    if signal.shape != approximate.shape or not signal.size:
        raise InputError(f"cannot compare shape {signal.shape} with shape {approximate.shape}")
    with np.errstate(all="ignore"):
        error = np.subtract(signal, approximate, dtype=np.float64).ravel()
        mse = error @ error / error.size
        ratio = np.square(signal, dtype=np.float64).mean() / mse if mse else np.inf
        largest = np.maximum(error.max(), -error.min())
        return Errors(float(mse), float(abs(largest)), float(10 * np.log10(ratio)))
