"""Section 4: absmax against zero-point on the lecture's tensors."""

from typing import Any

import numpy as np

from ....model import INT8, Scheme, calibrate, dequantize, measure_errors, quantize
from ....model.arrays import Array
from ....model.lectures import tensor_examples
from ..figures import figure
from .drawing import Axis

_TENSORS = {
    "outlier-absmax": "One outlier",
    "no-outlier-absmax": "No outlier",
    "absmax": "Whole numbers",
    "absmax-fractions": "Fractions",
}


def section() -> list[dict[str, Any]]:
    tensors = {example.name: example.r for example in tensor_examples()}
    return [
        {
            "name": name,
            "values": ", ".join(map(figure, tensors[key])),
            "axis": Axis(INT8.qmin, INT8.qmax, [INT8.qmin, 0, INT8.qmax]),
            "schemes": [_under(scheme, tensors[key]) for scheme in Scheme],
        }
        for key, name in _TENSORS.items()
    ]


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
