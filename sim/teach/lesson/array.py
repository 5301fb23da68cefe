"""Section 5: the lecture's matmul, which the array starts with."""

from typing import Any

import numpy as np

from ....model import real_matmul
from ....model.arrays import Array
from ....model.lectures import matmul_example


def section() -> dict[str, Any]:
    example = matmul_example()
    matmul = real_matmul(example.x, example.w)
    sums = matmul.result.y
    largest = np.unravel_index(np.abs(sums).argmax(), sums.shape)
    return {
        "x": _typed(matmul.job.x),
        "w": _typed(matmul.job.w),
        "largest_cell": "-".join(map(str, largest)),
        "largest_sum": sums[largest],
        "largest_real": f"{matmul.dequantized[largest]:.1f}",
        "largest_exact": f"{(example.x.astype(float) @ example.w)[largest]:.1f}",
    }


def _typed(codes: Array) -> str:
    return "\n".join(" ".join(map(str, row)) for row in codes.tolist())
