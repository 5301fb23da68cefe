"""A `Recurrence` as compiled loops. Import this only once `compiled.loops` are loaded."""

from typing import Any

import numpy as np

from ....arrays import Array
from ....fast.kernels import fused_multiply_add, kernel
from ....fast.layers import convolution_sums, spill
from ...tape import OffTapeError
from ...tape_loops import centre, quantize_dynamically, scale_sums
from .recurrence import LOGISTIC, TANH

Terms = tuple[np.float32, ...]
_ONE_CELL = (1, 1, 1, 0, 0)  # a matmul is a convolution with this slide, down and across


def _terms(*coefficients: float) -> Terms:
    return tuple(map(np.float32, coefficients))


# ONNX Runtime takes tanh(x) and logistic(x) - 1/2 as x P(x^2) / Q(x^2), with x held to a limit.
# These are P, Q and the limit. The highest power comes first.
# fmt: off
_TANH = (
    _terms(-2.76076847742355e-16, 2.00018790482477e-13, -8.60467152213735e-11, 5.12229709037114e-08,
           1.48572235717979e-05, 6.37261928875436e-04, 4.89352455891786e-03),
    _terms(1.19825839466702e-06, 1.18534705686654e-04, 2.26843463243900e-03, 4.89352518554385e-03),
    np.float32(9),
)
_LOGISTIC = (
    _terms(4.37031012579801e-11, 1.15627324459942e-07, 6.08574864600143e-05, 8.51377133304701e-03,
           2.48287947061529e-01),
    _terms(6.10247389755681e-13, 5.76102136993427e-09, 6.29106785017040e-06, 1.70198817374094e-03,
           1.16817656904453e-01, 9.93151921023180e-01),
    np.float32(18),
)
# fmt: on


@kernel
def _held(x: np.float32, low: np.float32, high: np.float32) -> np.float32:
    x = low if x < low else x
    return high if x > high else x


@kernel
def _polynomial(terms: Terms, x: np.float32) -> np.float32:
    total = terms[0]
    for term in terms[1:]:
        total = fused_multiply_add(total, x, term)
    return total


@kernel
def _ratio(x: np.float32, p: Terms, q: Terms, limit: np.float32) -> np.float32:
    x = _held(x, -limit, limit)
    return np.float32(np.divide(x * _polynomial(p, x * x), _polynomial(q, x * x)))


@kernel
def activate(function: Array, x: Array) -> None:
    """`function` is an `Activation`."""
    kind, slope, offset, top = function[0], function[1], function[2], function[3]
    if kind == TANH:
        for j in range(len(x)):
            x[j] = _ratio(x[j], *_TANH)
    elif kind == LOGISTIC:
        for j in range(len(x)):
            x[j] = _held(_ratio(x[j], *_LOGISTIC) + np.float32(0.5), np.float32(0), top)
    else:
        for j in range(len(x)):
            x[j] = _held(slope * x[j] + offset, np.float32(0), top)


@kernel
def _complete(sums: Array, peepholes: Array, c: Array, bias: Array, clip: np.float32) -> None:
    for j in range(len(peepholes)):
        sums[j] += peepholes[j] * c[j]
    for j in range(len(sums)):
        sums[j] = _held(sums[j] + bias[j], -clip, clip)


@kernel
def gates(cell: tuple[Any, ...], sums: Array, c: Array, h: Array) -> None:
    """`c = f c + i g` and `h = o tanh(c)`. Each gate takes the place of its quarter of `sums`."""
    (bias, peepholes, clip, coupled, functions), n = cell, len(c)
    i, o, f, g = sums[:n], sums[n : 2 * n], sums[2 * n : 3 * n], sums[3 * n :]
    _complete(i, peepholes[:n], c, bias, clip)
    _complete(f, peepholes[2 * n :], c, bias[2 * n :], clip)
    _complete(g, peepholes[:0], c, bias[3 * n :], clip)
    activate(functions[0], i)
    activate(functions[0], f)
    activate(functions[1], g)
    for j in range(n):
        h[j] = c[j] = c[j] * (np.float32(1) - i[j] if coupled else f[j]) + i[j] * g[j]
    _complete(o, peepholes[n : 2 * n], c, bias[n:], clip)
    activate(functions[0], o)
    activate(functions[2], h)
    for j in range(n):
        h[j] *= o[j]


@kernel
def steps(
    course: tuple[int, bool, bool, Array],
    weights: tuple[Any, ...],
    cell: tuple[Any, ...],
    given: tuple[Array, Array, Array],
    kept: tuple[Array, Array, Array],
    results: tuple[Array, Array, Array],
) -> int:
    """`Recurrence.run` in one direction. It keeps the codes of each h, and counts overflows."""
    (way, backwards, gives_y, lengths), (pairs, w, channels, scaling) = course, weights
    (terms, first_h, first_c), (codes, zero_points, centred), (y, last_h, c) = given, kept, results
    if lengths.min() < 0 or lengths.max() != len(codes):
        raise OffTapeError
    batch, h, overflowed = len(lengths), first_h.copy(), 0
    scale, reals = np.empty(1, np.float32), np.empty((batch, channels), np.float32)
    room = np.empty(reals.size + spill(channels), np.int32)
    sums, as_window = room[: reals.size], (0, 0, _ONE_CELL, _ONE_CELL)
    for row in range(batch):
        for j in range(h.shape[1]):
            last_h[row, j], c[row, j] = 0, first_c[row, j] if lengths[row] else 0
        for time in range(lengths[row], len(y)):
            y[time, way, row].fill(0)

    for step in range(len(codes)):
        own, zero_point = codes[step].reshape(1, -1), zero_points[step : step + 1]
        overflowed += quantize_dynamically(h.reshape(1, -1), scale, zero_point, own)
        centre(own, zero_point, centred[step].reshape(1, -1))
        rows = centred[step].reshape(batch, 1, 1, -1)
        convolution_sums(rows, as_window, 0, 1, pairs, w, channels, room)
        scale_sums(sums, scale, scaling, reals.reshape(-1))
        for row in range(batch):
            if step >= lengths[row]:
                if gives_y or not lengths[row]:
                    h[row].fill(0)
                continue
            time = lengths[row] - 1 - step if backwards else step
            for j in range(channels):
                reals[row, j] += terms[time, row, j]
            gates(cell, reals[row], c[row], h[row])
            for j in range(h.shape[1]):
                y[time, way, row, j] = last_h[row, j] = h[row, j]
    if np.isnan(last_h.sum() + c.sum()):  # some of the runtime's activations swallow a NaN
        raise OffTapeError
    return overflowed
