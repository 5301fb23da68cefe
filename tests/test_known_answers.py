"""Answers from outside the project, on the model and on the RTL."""

from decimal import Decimal

import numpy as np
import pytest

from qmac.model import (
    UINT8,
    Case,
    InputError,
    MatmulJob,
    ModelEngine,
    Quantization,
    QuantizeJob,
    Requantization,
    RequantizeJob,
    calibrate,
    dequantize,
    measure_errors,
    quantize_bias,
    real_matmul,
)
from qmac.model.lectures import matmul_example, range_examples, tensor_examples
from tests.shared import ROOT, VECTORS


@pytest.fixture(params=["model", "icarus"])
def engine(request):
    return ModelEngine() if request.param == "model" else request.getfixturevalue("icarus")


def as_printed(figure, relative=1e-6):
    """A figure to the digits that the lecture prints."""
    half_digit = 0.5 * 10.0 ** Decimal(repr(figure)).as_tuple().exponent
    return pytest.approx(figure, rel=relative, abs=half_digit)


@pytest.mark.parametrize("example", tensor_examples() + range_examples(), ids=lambda e: e.name)
def test_lecture_quantizations(engine, example):
    printed, q = example.printed, example.quantization
    [result] = engine.run([example.job()])
    assert result.y.tolist() == printed["codes"]
    assert q.zero_point == printed.get("zero_point", q.zero_point)
    if "scale" in printed:
        assert float(q.scale) == as_printed(printed["scale"])
    if "inverse_scale" in printed:
        assert 1 / float(q.scale) == as_printed(printed["inverse_scale"])
    if "worked_with_scale" in printed:
        q = Quantization(printed["worked_with_scale"], q.zero_point, q.format)
        assert engine.run([QuantizeJob(example.r, q)])[0].y.tolist() == printed["codes"]
    reals = dequantize(result.y, q)
    assert reals.tolist() == [as_printed(real) for real in printed["dequantized"]]
    if "mse" in printed:
        assert measure_errors(example.r, reals).mse == as_printed(printed["mse"], 1e-4)
    if "error_magnitude" in printed:
        assert abs(example.r - reals).tolist() == list(map(as_printed, printed["error_magnitude"]))


def test_three_saturates_to_one_and_wraps_to_minus_two(engine):
    example = range_examples()[0]
    q = example.quantization
    unclamped = QuantizeJob(example.r, Quantization(q.scale, q.zero_point))
    saturated, wrapped, wide = engine.run([example.job(), example.job("wrap"), unclamped])
    assert wide.y.tolist() == example.printed["before_clamp"]
    assert wrapped.y.tolist() == example.printed["codes_if_wrapped"]
    assert saturated.overflowed.tolist() == wrapped.overflowed.tolist() == [False, False, True]


def test_lecture_matmul(engine):
    example = matmul_example()
    printed, stages = example.printed, real_matmul(example.x, example.w, engine=engine)
    assert stages.job.x.tolist() == printed["x_codes"]
    assert stages.job.w.tolist() == printed["w_codes"]
    assert stages.result.y.tolist() == printed["accumulators"]
    reals = stages.result.y / printed["inverse_scale_product_in_float16"]
    assert reals == pytest.approx(np.array(printed["dequantized"]), rel=1e-6)
    assert stages.dequantized == pytest.approx(reals, rel=2**-11)  # a float16's precision
    mse = measure_errors(example.x @ example.w, reals).mse
    assert mse == as_printed(printed["mse_against_float16_matmul"], 1e-4)


def quarter(acc, profile):
    return RequantizeJob([acc], Requantization.from_scale(0.25, profile))


def three_scales(profile):
    scales = (0.05296124517917633, 0.024093778803944588, 0.11484327912330627)
    return RequantizeJob([585], Requantization.from_scales(*scales, profile, zero_point=-126))


def ties(profile):
    return QuantizeJob([0.5, 1.5, 2.5], Quantization(1, 1), profile)


PITFALLS = [
    (RequantizeJob([7984], Requantization(1583594044, 40, method="single")), [11]),
    (RequantizeJob([7984], Requantization(1583594044, 40, method="double")), [12]),
    (quarter(5, "tflite-micro"), [2]),
    (quarter(5, "xnnpack"), [1]),
    (quarter(-6, "tflite-micro"), [-2]),
    (quarter(-6, "litert-optimized"), [-1]),
    (quarter(1, "tflite-micro"), [1]),
    (three_scales("xnnpack"), [-120]),
    (three_scales("tflite-micro"), [-119]),
    *(
        (RequantizeJob([2**31 - 1], Requantization(2**31 - 1, 31, method=method)), [127])
        for method in ("single", "double", "float32")
    ),
    (MatmulJob([[238, 115, 94]], [[125], [76], [35]], 42, -26), [[40214]]),
    (QuantizeJob([np.inf], Quantization(1, 133, UINT8)), [255]),
    (ties("onnxruntime"), [1, 3, 3]),
    (ties("fbgemm"), [2, 2, 4]),
    (ties("tflite-micro"), [2, 3, 4]),
    (QuantizeJob([0.44286516], Quantization(0.88574386, 201, UINT8), "fbgemm"), [201]),
]


@pytest.mark.parametrize(("job", "right"), PITFALLS)
def test_cases_that_people_have_got_wrong(engine, job, right):
    assert engine.run([job])[0].y.tolist() == right


def test_cases_that_people_have_got_wrong_in_software():
    assert quarter(1, "litert").compute().y == 0
    for values, right in (([0, 0], (1, 0)), ([-253, 257], (2, 126))):
        q = calibrate(values, "zero-point", UINT8)
        assert (q.scale, q.zero_point) == right
    with pytest.raises(InputError, match="does not fit int32"):
        quantize_bias([5], 3.92e-11, 1)


RECORDINGS = VECTORS or sorted(ROOT.glob("tests/data/vectors/*/*.npz"))


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.stem)
def test_recordings_of_real_runtimes(path, qmac, verilator):
    profile, case = path.parent.name, Case.load(path)
    assert qmac.json(case.kind, path, "--profile", profile)["expected_mismatches"] == 0
    job = case.override(profile=profile).job()
    if "dynamicquantize" in path.name:
        q = calibrate(job.x, "zero-point", UINT8)
        assert (q.scale, q.zero_point) == (case.fields["scale"], case.fields["zero_point"])
    if profile == "litert" and case.kind == "matmul":
        with pytest.raises(InputError, match="53-bit multiplier"):
            verilator.run([job])
    else:
        assert np.array_equal(verilator.run([job])[0].y, case.fields["y"])


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("tests/data/vectors/[!l]*/*.npz")), ids=lambda p: p.stem
)
def test_recordings_on_icarus(path, icarus):
    case = Case.load(path).override(profile=path.parent.name)
    assert np.array_equal(icarus.run([case.job()])[0].y, case.fields["y"])
