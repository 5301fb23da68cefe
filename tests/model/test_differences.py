"""Live runtimes: their accumulators wrap as their profiles do, and each difference is reported."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from qmac.model import (
    Difference,
    MatmulJob,
    Quantization,
    QuantizeJob,
    Requantization,
    RequantizeJob,
    runtime_differences,
)
from tests import ort
from tests.model.network.builder import Builder

RESOLVERS = {
    "litert": OpResolverType.BUILTIN_REF,
    "litert-optimized": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "xnnpack": OpResolverType.AUTO,
}


def run_tflite(profile, net, x):
    if profile == "tflite-micro":
        runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
        micro = runtime.Interpreter.from_bytes(net.file(), arena_size=1 << 20)
        micro.set_input(x, 0)
        micro.invoke()
        return micro.get_output(0)
    lite = Interpreter(
        model_content=net.file(), experimental_op_resolver_type=RESOLVERS[profile], num_threads=1
    )
    lite.allocate_tensors()
    lite.set_tensor(0, x)
    lite.invoke()
    return lite.get_tensor(lite.get_output_details()[0]["index"])


def dense(profile, x, w, x_zero_point, bias, y_scale):
    """The job, and what the runtime gives for it."""
    output = Requantization.from_scales(1, 1, y_scale, profile)
    job = MatmulJob(x, w, x_zero_point, bias=bias, output=output)
    if profile == "onnxruntime":
        return job, ort.qlinear_matmul(x, w, (1, 1, y_scale), (x_zero_point, 0, 0))()[0]
    net = Builder()
    operands = [net.input(x.shape, 1.0, x_zero_point), net.constant(w.T.copy(), 1.0)]
    operands.append(net.constant(np.int32([bias]), 1.0))
    net.operator("FULLY_CONNECTED", operands, net.tensor(job.shape, y_scale))
    return job, run_tflite(profile, net, x)


@pytest.mark.parametrize("profile", [*RESOLVERS, "tflite-micro", "onnxruntime"])
def test_the_32_bit_accumulator_wraps(profile):
    x = np.full((1, 70_000), 127, np.int8)
    cases = [(x, x.T, -128, 0, -60), (x[:, :1], x[:, :1], 0, 2**31 - 10, -64)]
    for *operands, right in cases[: 1 if profile == "onnxruntime" else 2]:  # which has no bias
        job, theirs = dense(profile, *operands, 2.0**25)
        assert job.compute().y == theirs == right
        assert not runtime_differences(job, profile)


@pytest.mark.parametrize("profile", ["litert", "tflite-micro"])
@pytest.mark.parametrize("bias", [2**29 - 2, 2**29 - 1])
def test_a_scale_above_one_is_reported_just_where_the_runtime_overflows(profile, bias):
    one = np.int8([[1]])
    job, theirs = dense(profile, one, one, 0, bias, 0.25 if profile == "litert" else 0.5)
    reported = runtime_differences(job, profile) == {Difference.SCALING_OVERFLOWS}
    assert reported == (bias == 2**29 - 1)
    assert reported or job.compute().y == theirs


@pytest.mark.parametrize(
    ("profile", "scale", "values", "difference"),
    [
        ("litert", 1, [1e10], Difference.FLOAT_OVERFLOWS),
        ("tflite-micro", 1, [np.nan], Difference.FLOAT_OVERFLOWS),
        ("litert", 1, [2e9, -2e9], None),
        ("litert-optimized", 1, [0.5] * 9, Difference.LAST_ELEMENTS),
        ("litert-optimized", 1, [0.5] * 8 + [1.5], None),
        ("xnnpack", 2.0**-126, [0.75 * 2.0**-126], Difference.SUBNORMAL),
        ("xnnpack", 1, [1e-40], None),
    ],
)
def test_a_quantizer_equals_its_runtime_unless_reported(profile, scale, values, difference):
    x, net = np.float32(values), Builder()
    net.operator("QUANTIZE", [net.input(x.shape, type="float32")], net.tensor(x.shape, scale))
    job = QuantizeJob(x, Quantization(scale), profile)
    assert runtime_differences(job, profile) == {difference} - {None}
    assert difference or np.array_equal(job.compute().y, run_tflite(profile, net, x))


@pytest.mark.parametrize(
    ("job", "profile", "difference"),
    [
        (MatmulJob(np.uint8([[255, 255]]), [[65], [64]]), "onnxruntime", Difference.PAIR_SUMS),
        (MatmulJob(np.uint8([[255, 255]]), [[64], [64]]), "onnxruntime", None),
        (MatmulJob(np.uint8([[0, 255, 255]]), [[127]] * 3), "onnxruntime", None),
        (MatmulJob(np.uint8([[255, 255]]), [[127], [127]]), "qnnpack", None),
        (QuantizeJob([np.nan], Quantization(1)), "onnxruntime", Difference.NAN),
        (QuantizeJob([np.nan], Quantization(1)), "lecture", None),
        (
            MatmulJob([[1]], [[1]], bias=3, output=Requantization(1, 4)),
            "fbgemm",
            Difference.FLOAT_BIAS,
        ),
        (MatmulJob([[1]], [[1, 1]], bias=3, output=Requantization([1, 3], 4)), "fbgemm", None),
        (MatmulJob([[1]], [[1]], bias=2**31 - 1), "tosa", Difference.UNPREDICTABLE),
        (RequantizeJob([8], Requantization(1, 4)), "tosa", Difference.UNPREDICTABLE),
        (RequantizeJob([-8, 7], Requantization(1, 4)), "tosa", None),
    ],
)
def test_a_difference_is_reported_only_when_an_input_reaches_it(job, profile, difference):
    assert runtime_differences(job, profile) == {difference} - {None}
