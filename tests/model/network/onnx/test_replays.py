"""Replays of ONNX networks, held to the usual way."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np
import pytest

from qmac.model import InputError
from qmac.model.differences import Difference
from qmac.model.network import Plan, routine, run_plan
from qmac.model.network.compiled import load_if_worth
from tests.model.network.onnx.builder import (
    Graph,
    audio,
    cnn,
    perceptron,
    quantized,
    reals,
    transformer,
)
from tests.model.network.replaying import (
    require_same,
    run_warm,
    usual_run,
    warm_plan,
    watched_run,
)


def wide_transformer(g):
    return transformer(g, width=128)


@pytest.mark.parametrize("samples", [1, pytest.param(4, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("network", "mode", "x", "w"),
    [
        (cnn, "QDQ", "int8", "int8"),
        (cnn, "dynamic", "uint8", "uint8"),
        (audio, "QOperator", "uint8", "uint8"),
        (audio, "dynamic", "uint8", "uint8"),
        (transformer, "QDQ", "int8", "int8"),
        (wide_transformer, "QOperator", "uint8", "int8"),
        (transformer, "dynamic", "uint8", "int8"),
    ],
)
def test_the_usual_networks_are_replayed_whole(tmp_path, network, mode, x, w, samples):
    path, inputs = quantized(tmp_path, network, mode, x, w, samples, per_channel=w == "int8")
    without, _ = run_warm(path, inputs, [1 - 3 * x for x in inputs])
    assert without == []


@pytest.mark.parametrize("mode", ["QDQ", "dynamic"])
@pytest.mark.parametrize("network", [cnn, transformer])
def test_sums_that_overflow(tmp_path, network, mode):
    path, inputs = quantized(tmp_path, network, mode, w="uint8", samples=1)
    _, run = run_warm(path, inputs, [-x for x in inputs], acc_bits=16)
    assert sum(layer.acc_overflowed for layer in run.layers)


@pytest.mark.parametrize("settings", [{"profile": "tflite-micro"}, {"overflow": "wrap"}])
@pytest.mark.parametrize("mode", ["QDQ", "dynamic"])
def test_other_arithmetic(tmp_path, mode, settings):
    path, inputs = quantized(tmp_path, transformer, mode, samples=1)
    run_warm(path, inputs, [3 * x for x in inputs], **settings)


def dynamic_quantizer(folder):
    g = Graph()
    return g.save(folder / "a.onnx", *g.DynamicQuantizeLinear(g.input(["N", 3]), outputs=3))


@pytest.mark.parametrize(
    "x", [[0, 0, 0], [1e-34, 0, 0], [-1, -2, -3], [2, 2, 2], [-1, 0, 1], [-2.5, 0.5, 252.5]]
)
def test_unusual_ranges(tmp_path, x):
    run_warm(dynamic_quantizer(tmp_path), [np.float32([[1, 2, 3]])], [np.float32([x])])


@pytest.mark.parametrize("x", [[1, np.nan, 2], [np.inf, 0, 1], [1e-44, 0, 0]])
def test_a_range_that_has_no_scale_is_still_refused(tmp_path, x):
    load_if_worth(seconds=10)
    plan = Plan(dynamic_quantizer(tmp_path))
    for _ in range(2):
        run_plan(plan, np.float32([[1, 2, 3]]))
    with pytest.raises(InputError, match="its input"):
        run_plan(plan, np.float32([x]))


def test_nan_is_still_told_of(tmp_path):
    g = Graph()
    path = g.save(
        tmp_path / "a.onnx", g.QuantizeLinear(g.input(["N", 2]), np.float32(1), np.int8(0))
    )
    without, run = run_warm(path, [np.float32([[1, 2]])], [np.float32([[1, np.nan]])])
    assert without == ["QuantizeLinear"]
    assert "NaN" in run.differences[0]


def test_a_shape_is_replayed_from_its_second_time(tmp_path):
    path, [x] = quantized(tmp_path, audio, "QDQ", samples=1)
    load_if_worth(seconds=10)
    plan, replayed = Plan(path), []
    for length in (21, 21, 15, 17, 15, 21, 17):
        usual, run = watched_run(plan, [x[..., :length]])
        require_same(run, usual_run(path, [x[..., :length]]))
        replayed.append(not usual)
    assert replayed == [False, True, False, False, True, True, True]


@pytest.mark.parametrize("samples", [1, 3])
def test_a_shape_that_depends_on_values(tmp_path, samples):
    g = Graph()
    codes = g.QuantizeLinear(g.input(["N", 6]), np.float32(1), np.uint8(0))
    first = g.Slice(codes, np.int64([0]), g.input([1], "int64"), np.int64([1]))
    path = g.save(tmp_path / "a.onnx", g.DequantizeLinear(first, np.float32(2), np.uint8(0)))
    x = np.arange(6 * samples, dtype=np.float32).reshape(-1, 6)
    for kept in (1, 4, 6):
        given = [[x + n, np.full((samples, 1), n)] for n in (4, kept)]
        assert run_warm(path, *given)[1].output.shape == (samples, kept)
    plan = warm_plan(path, [x, np.full((samples, 1), 4)])
    usual = [watched_run(plan, given[1])[0] for _ in range(2)]
    assert usual[0][0] == "QuantizeLinear"
    assert usual[1] == ["Slice"]


def test_a_copy_of_a_plan_has_arrays_of_its_own(tmp_path):
    path, [x] = quantized(tmp_path, perceptron, "dynamic", samples=1)
    copy = deepcopy(warm_plan(path, [x]))
    for _ in range(3):
        require_same(run_plan(copy, -x), usual_run(path, [-x]))


def test_large_inputs_count_towards_what_a_plan_holds(tmp_path, monkeypatch):
    monkeypatch.setattr("qmac.model.network.plan._MOST_BYTES", 1 << 20)
    g = Graph()
    peak = g.ReduceMax(g.input([1, "T"]))
    plan = warm_plan(
        g.save(tmp_path / "a.onnx", g.DynamicQuantizeLinear(peak, outputs=3)[0]), [reals(1, 9)]
    )
    tracemalloc.start()
    for size in np.arange(20).repeat(2) + (1 << 17):
        run_plan(plan, reals(1, size))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 1 << 19 < held < 2 << 20


def test_a_later_run_leaves_the_results_of_an_earlier_one(tmp_path):
    path, [x] = quantized(tmp_path, perceptron, "dynamic", samples=1)
    plan = warm_plan(path, [x])
    first, _ = run_plan(plan, x), run_plan(plan, 1 - x)
    require_same(first, usual_run(path, [x]))


def test_threads_may_share_a_plan(tmp_path):
    path, [x] = quantized(tmp_path, cnn, "QDQ", samples=200)
    plan = warm_plan(path, [x[:1]])
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(lambda one: run_plan(plan, one, find_acc_bits=False).output, x))
    np.testing.assert_array_equal(np.concatenate(outputs), usual_run(path, [x]).output)


def test_a_plan_does_not_hold_on_to_large_tensors(tmp_path, monkeypatch):
    monkeypatch.setattr(routine, "_MOST_BYTES", 100)
    path, inputs = quantized(tmp_path, perceptron, "dynamic", samples=1)
    usual, run = run_warm(path, inputs, inputs)
    assert len(usual) == len(run.layers)


def test_a_plan_forgets_the_oldest_shapes(tmp_path, monkeypatch):
    path, [x] = quantized(tmp_path, audio, "QDQ", samples=1)
    for limit in ("_MOST_BYTES", "_MOST_ROUTINES"):
        with monkeypatch.context() as patch:
            patch.setattr(f"qmac.model.network.plan.{limit}", 1)
            plan = warm_plan(path, [x])
            replayed = [not watched_run(plan, [x[..., :n]])[0] for n in (15, 21, 17, 15, 21)]
        assert replayed == [False, True, False, True, False]


@pytest.mark.parametrize("convolves", [False, True])
def test_pairs_that_saturate_are_told_of_only_if_they_come(tmp_path, convolves):
    """The codes of 1, 0 and -1 are 255, 128 and 0. A convolution's padding is 128 too."""
    g, w = Graph(), np.int8([0, 0, 127, 127])
    shape = (1, 4) if convolves else (4,)
    codes, _, zero_point = g.DynamicQuantizeLinear(g.input(["N", *shape]), outputs=3)
    if convolves:
        sums = g.ConvInteger(codes, w.reshape(1, 1, 4), zero_point, pads=[0, 1])
    else:
        sums = g.MatMulInteger(codes, w[:, None], zero_point)
    path = g.save(tmp_path / "a.onnx", sums)
    harmless, last_is_high, both = [1, 1, -1, -1], [-1, -1, -1, 1], [-1, -1, 1, 1]
    for last, told in ((harmless, False), (last_is_high, convolves), (both, True)):
        given = (np.float32([harmless, harmless, x]).reshape(3, *shape) for x in (harmless, last))
        _, run = run_warm(path, *([x] for x in given))
        assert run.differences == [Difference.PAIR_SUMS] * told
