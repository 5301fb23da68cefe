"""Every documented function refuses a wrong type with `InputError`, or does what was meant."""

from contextlib import suppress

import numpy as np
import pytest

from qmac import model
from qmac.model import (
    INT8,
    PROFILES,
    Case,
    Format,
    InputError,
    MatmulJob,
    Quantization,
    Requantization,
    fit,
    running_sum,
)
from qmac.model.diagnose import ObservedMatmul, diagnose, diagnose_matmuls

Q, R, X = Quantization(0.5), Requantization(1, 1), [[1, 2], [3, 4]]
JOB = MatmulJob(X, X)
MODES = {"profile": "lecture", "overflow": "wrap"}
OUTPUT = {"zero_point": 0, "format": INT8, "method": "single", "rounding": "floor"}
CALLS = [
    (Format, (8, True), {}),
    (Quantization, (0.5, 0, INT8, -1), {}),
    (model.calibrate, (X, "absmax", INT8, 0), {}),
    (model.calibrate_range, (-1, 1, INT8, "absmax"), {}),
    (model.quantize, (X, Q), MODES),
    (model.dequantize, (X, Q), {}),
    (model.measure_errors, (X, X), {}),
    (model.quantize_bias, ([1, 2], 0.5, [1, 2]), {}),
    (Requantization, ([1, 2], 1), OUTPUT | MODES | {"activation_min": 0, "scale": [0.5, 1]}),
    (Requantization.from_scale, (0.5, "tosa"), OUTPUT),
    (Requantization.from_scales, (1, [1, 2], 4, "tosa"), {}),
    (model.requantize, (X, R), {}),
    (model.multiplier_and_shift, (0.5,), {}),
    (fit, (X, INT8, "wrap"), {}),
    (running_sum, (X, INT8, "wrap"), {}),
    (model.get_profile, ("tosa",), {}),
    (PROFILES["tosa"].override, ("double", "floor"), {}),
    (model.accumulator_overflow, ("tosa", 32, "wrap"), {}),
    (model.runtime_differences, (JOB, "tosa"), {}),
    (Case, ({"x": X, "w": X},), {}),
    (Case.load, ("case.npz",), {}),
    (Case.from_job, (JOB, X), {}),
    (Case.from_job(JOB).save, ("saved.npz",), {}),
    (MatmulJob, (X, X, 0, 0, 0, R, 32, "wrap"), {}),
    (JOB.safe_bits, (INT8,), {}),
    (model.QuantizeJob, (X, Q), MODES),
    (model.RequantizeJob, (X, R), {}),
    (model.ModelEngine().run, ([JOB],), {}),
    (
        model.real_matmul,
        (X, X, 0),
        MODES
        | dict.fromkeys(["x_quantization", "w_quantization", "engine", "quantizer", "scheme"])
        | {"y_quantization": Q, "x_format": INT8, "per_token": False, "per_channel": False}
        | {"outliers": None, "acc_bits": 32, "acc_overflow": "wrap"},
    ),
    (model.compare_schemes, (X, X, 0, 6.0), {}),
    (diagnose, (Case.from_job(JOB, JOB.compute().y),), {}),
    (ObservedMatmul, (X, X, X, INT8, INT8, INT8, "wrap", 0, 0, 0), {}),
    (diagnose_matmuls, ([ObservedMatmul.of(JOB, JOB.compute().y)], (2, 2)), {}),
]
NEVER_RIGHT = [object(), 1j, b"1", {1: 2}, [[1], [1, 2]], ["1"], [None], np.float32, print]
SOMETIMES_RIGHT = [
    None,
    "text",
    "",
    True,
    0,
    -1,
    1.5,
    np.nan,
    10**400,
    [],
    [1, 2, 3],
    np.ones((2, 2, 2)),
    np.arange(2),
    np.array(1),
    Q,
    R,
    INT8,
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("function", "args", "named"), CALLS, ids=[c[0].__qualname__ for c in CALLS]
)
def test_each_argument_of_a_wrong_type(function, args, named, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Case.from_job(JOB).save("case.npz")
    function(*args, **named)

    def call(where, value):
        if isinstance(where, str):
            return function(*args, **named | {where: value})
        return function(*args[:where], value, *args[where + 1 :], **named)

    for where in (*range(len(args)), *named):
        for value in NEVER_RIGHT:
            with pytest.raises(InputError):
                call(where, value)
        for value in SOMETIMES_RIGHT:
            with suppress(InputError):
                call(where, value)


def test_fractions_are_not_cut_to_integers():
    for function in (running_sum, fit):
        with pytest.raises(InputError, match=r"1\.9 is not a whole number"):
            function([1.9, 2.9], INT8)
        assert function([1.0, 2.0], INT8).values[0] == 1


@pytest.mark.parametrize(
    ("values", "saturated", "wrapped"),
    [
        (np.uint64(2**63 + 5), 127, 5),
        ([2**63 + 5, -1], [127, -1], [5, -1]),
        (-(10**30) - 1, -128, -1),
        (np.float32([1e30]), [127], [0]),
        (np.int8([-128]), [-128], [-128]),
    ],
)
def test_fitting_is_exact_at_any_size(values, saturated, wrapped):
    assert fit(values, INT8).values.tolist() == saturated
    assert fit(values, INT8, "wrap").values.tolist() == wrapped


def test_a_format_may_be_a_numpy_type_or_a_name():
    assert Quantization(0.5, 0, np.int8).format == INT8
    assert Quantization(0.5, 0, np.dtype("u2")).format == Format(16, False)
    assert fit([99], "uint4").values == 15
    with pytest.raises(InputError, match="signed must be true or false, not 'unsigned'"):
        Format(8, "unsigned")


def test_masked_values_are_not_read():
    with pytest.raises(InputError, match="masked"):
        model.calibrate(np.ma.array([1, 999], mask=[False, True]))
