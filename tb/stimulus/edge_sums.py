"""Sums that climb to an end of the accumulator's range in every cell, and then cross it."""

import numpy as np
from numpy.random import Generator

from ...model import UINT8, Format, MatmulJob, Overflow
from ...model.arrays import Array

_TOP = UINT8.qmax
_TEETH = 8


def edge_matmul_jobs(
    rng: Generator, shape: tuple[int, int], acc_bits: int, acc_overflow: Overflow, first_up: bool
) -> list[MatmulJob]:
    """One job overflows on its last product alone. The other does so again and again, and recovers.

    The columns go up and down in turn, starting as `first_up` says.
    """
    rows, cols = shape
    upward = (np.arange(cols) % 2 == 0) == first_up
    whole, rest = divmod(Format(acc_bits).qmax, _TOP * (_TOP - 1))
    climb = np.repeat([_TOP - 1, rest // _TOP], [whole, 1])

    def job(x: Array, steps: Array) -> MatmulJob:
        """The climb, and then these terms. A step of 1 goes towards the column's end."""
        x = np.hstack([np.full((rows, len(climb)), _TOP), x])
        steps = np.vstack([np.broadcast_to(s, (len(s), cols)) for s in (climb[:, None], steps)])
        # A zero point one step in from an end allows huge products one way, and small ones back.
        w_zero_point = np.where(upward, 1, _TOP - 1)
        w = w_zero_point + np.where(upward, steps, -steps)
        x, w = x.astype(UINT8.dtype), w.astype(UINT8.dtype)
        return MatmulJob(x, w, 0, w_zero_point, acc_bits=acc_bits, acc_overflow=acc_overflow)

    # The climb ends less than 256 short, so any of these products crosses.
    x = rng.integers(_TOP // 2, _TOP + 1, (rows, _TEETH))
    leaps = rng.integers(3, _TOP, _TEETH)
    there_and_back = np.concatenate([[leap, *[-1] * leap] for leap in leaps])
    return [
        job(x[:, :1], rng.integers(3, _TOP, (1, cols))),
        job(x.repeat(leaps + 1, axis=1), there_and_back[:, None]),
    ]
