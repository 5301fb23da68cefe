"""Section 4: what an outlier does to the lecture's tensors, and the cure on its matmul."""

from typing import Any

import numpy as np

from ....model import Scheme, calibrate, dequantize, measure_errors, quantize, real_matmul
from ....model.arrays import Array
from ....model.lectures import matmul_example, tensor_examples
from ..figures import figure

_TENSORS = {
    "outlier-absmax": "One outlier",
    "no-outlier-absmax": "No outlier",
    "absmax": "Whole numbers",
    "absmax-fractions": "Fractions",
}
THRESHOLD = 6
# Each goes on from the one before.
_CURES: dict[str, dict[str, Any]] = {
    "One scale": {},
    "A scale for each token": {"per_token": True, "per_channel": True},
    "Outliers set apart": {"per_token": True, "per_channel": True, "outliers": THRESHOLD},
}


def section() -> dict[str, Any]:
    tensors, matmul = {example.name: example.r for example in tensor_examples()}, matmul_example()
    return {
        "tensors": {
            name: {
                "reals": ", ".join(map(figure, tensors[key])),
                "schemes": [_under(scheme, tensors[key]) for scheme in Scheme],
            }
            for key, name in _TENSORS.items()
        },
        "threshold": THRESHOLD,
        "x": [[figure(float(r), 4) for r in token] for token in matmul.x],
        "cures": {name: _cure(matmul.x, matmul.w, how) for name, how in _CURES.items()},
    }


def _cure(x: Array, w: Array, how: dict[str, Any]) -> dict[str, Any]:
    matmul = real_matmul(x, w, **how)
    errors = measure_errors(x.astype(float) @ w.astype(float), matmul.dequantized)
    return {
        "codes": matmul.job.x.tolist(),
        "scales": [figure(s, 3) for s in np.broadcast_to(matmul.x_quantization.scale, len(x))],
        "in_float": list(matmul.outlier_columns),
        "mse": figure(errors.mse, 3),
        "largest": figure(errors.max_abs, 3),
    }


def _under(scheme: Scheme, r: Array) -> dict[str, Any]:
    q = calibrate(r, scheme)
    codes = quantize(r, q).values
    back = dequantize(codes, q)
    _, distinct = np.unique(r, return_index=True)
    return {
        "name": scheme,
        "scale": figure(float(q.scale), 4),
        "zero_point": int(q.zero_point),
        "mse": figure(measure_errors(r, back).mse, 3),
        "codes": np.unique(codes).tolist(),
        "rows": [
            (figure(r[i]), codes[i], f"{back[i]:.4f}", f"{abs(r[i] - back[i]):.4f}")
            for i in distinct
        ],
    }
