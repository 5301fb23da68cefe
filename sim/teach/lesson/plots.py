"""What the page's plots are given. scripts/page/plot.js draws them, and names their parts."""

import numpy as np
from numpy.typing import ArrayLike


def points(xs: ArrayLike, ys: ArrayLike) -> list[list[float]]:
    pairs: list[list[float]] = np.column_stack([xs, ys]).tolist()
    return pairs
