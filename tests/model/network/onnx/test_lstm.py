"""DynamicQuantizeLSTM, step by step and compiled, against ONNX Runtime."""

import platform
from itertools import product

import numpy as np
import pytest

from qmac.model import InputError
from qmac.model.network import Plan, routine, run_network
from qmac.model.network.formats.onnx import recurrence
from qmac.model.network.formats.onnx.lstm import ACTIVATIONS
from qmac.model.network.formats.onnx.lstm_loops import activate
from tests.model.network.onnx.builder import Graph, lstm, quantized, reals
from tests.model.network.onnx.oracle import macs, require_equal, session
from tests.model.network.replaying import run, run_warm, warm_plan

EVERYTHING = ("bias", "lengths", "h", "c", "peepholes", "per channel")


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"w": "uint8", "extras": ("bias", "h"), "clip": 0.9, "input_forget": 1},
        {"extras": EVERYTHING},
        {"extras": EVERYTHING, "outputs": (1,)},
    ],
)
def test_lstm(tmp_path, direction, options):
    path = lstm(tmp_path, direction, **options)
    run = require_equal(path, [reals(4, 5, 3, 7)])
    steps = 4 if "lengths" in options.get("extras", ()) else 5
    ways = 2 if direction == "bidirectional" else 1
    assert macs(run) == [4 * steps * 3 * depth * 36 for depth in (7, 9) for _ in range(ways)]
    assert not any(step.has_macs for _, step in Plan(path).runtime_nodes)
    usual, compiled = run_warm(path, [-reals(1, 5, 3, 7)], [reals(4, 5, 3, 7)])
    assert usual == []
    assert [layer.on for layer in compiled.layers if layer.operator == "LSTM"] == ["model"]


@pytest.mark.parametrize(
    "options", [{}, {"activation_alpha": [0.3, 1 / 6], "activation_beta": [0.4, 0.5]}]
)
def test_hard_sigmoid_and_relu_are_compiled_too(tmp_path, options):
    activations = ["HardSigmoid", "Tanh", "Sigmoid", "HardSigmoid", "Relu", "Relu"]
    path = lstm(tmp_path, "bidirectional", ["bias"], activations=activations, **options)
    require_equal(path, [x := reals(2, 5, 3, 7)])
    assert run_warm(path, [-x], [x])[0] == []


def test_lstm_with_other_activations(tmp_path):
    activations = ["HardSigmoid", "Tanh", "Relu", "Sigmoid", "LeakyRelu", "Softsign"]
    options = {"activations": activations, "activation_alpha": [0.3, 0.1], "activation_beta": [0.4]}
    path, x = lstm(tmp_path, "bidirectional", **options), reals(2, 5, 3, 7)
    require_equal(path, [x])
    assert run_warm(path, [-x], [x])[0] == ["LstmSteps"] * 2


def test_gates_that_round_otherwise_than_the_runtimes_are_not_used(tmp_path, monkeypatch):
    exact = recurrence.Cell.of

    def a_bit_off(cell, way):
        bias, *rest = exact(cell, way)
        return np.nextafter(bias, np.float32(9)), *rest

    monkeypatch.setattr(recurrence.Cell, "of", a_bit_off)
    x = reals(1, 5, 3, 7)
    assert run_warm(lstm(tmp_path, extras=["bias"]), [-x], [x])[0] == ["LstmSteps"]


def test_sums_that_overflow_go_step_by_step(tmp_path):
    x = reals(1, 5, 3, 7)
    _, narrow = run_warm(lstm(tmp_path), [-x], [x], acc_bits=12)
    assert all(layer.acc_overflowed for layer in narrow.layers if layer.macs)


def with_inputs(lengths, x, h=None):
    h = reals(2, 3, 9) if h is None else h
    return [each[None] for each in (x, np.int32(lengths), h, 9 * h)]


# Without Y, the runtime reads memory that it has not written for a sequence of length 0.
@pytest.mark.parametrize(
    ("lengths", "outputs"),
    [
        *product([[4, 4, 4], [1, 2, 4], [5, 1, 1]], [(0, 1, 2), (1, 2)]),
        *product([[0, 2, 4], [1, 0, 0], [0, 0, 0]], [(0, 1, 2)]),
    ],
)
def test_lengths_and_state_as_inputs(tmp_path, lengths, outputs):
    path = lstm(tmp_path, "bidirectional", ("bias",), outputs, fed=("lengths", "h", "c"))
    given = with_inputs(lengths, reals(5, 3, 7))
    require_equal(path, given)
    usual, _ = run_warm(path, with_inputs([3, 4, 1], -reals(5, 3, 7), -reals(2, 3, 9)), given)
    assert (bool(usual), "LstmSteps" in usual) == (max(lengths) != 4, not any(lengths))


@pytest.mark.parametrize(
    ("lengths", "h", "cause"),
    [
        ([5, 6, 1], reals(2, 3, 9), "lengths must be from 0 to 5"),
        ([5, -1, 1], reals(2, 3, 9), "lengths must be from 0 to 5"),
        ([5, 1], reals(2, 3, 9), r"lengths must have shape \(3,\)"),
        ([5, 5, 5], reals(1, 3, 9), r"h must have shape \(2, 3, 9\)"),
        ([5, 5, 5], reals(2, 3, 9) * np.nan, "its input"),
    ],
)
def test_bad_lengths_and_states_are_refused(tmp_path, lengths, h, cause):
    path, x = lstm(tmp_path, "bidirectional", fed=("lengths", "h", "c")), reals(5, 3, 7)
    for plan in (Plan(path), warm_plan(path, with_inputs([5, 5, 5], x))):
        with pytest.raises(InputError, match=rf"^layer \d+ \(LstmSteps\): .*{cause}"):
            run(plan, with_inputs(lengths, x, h))


def test_a_nan_that_the_runtimes_relu_swallows(tmp_path):
    options = {"activations": ["Sigmoid", "Tanh", "Relu"], "fed": ["c"], "sizes": (1, 3)}
    path, x, c = lstm(tmp_path, **options), reals(1, 1, 3, 7), reals(1, 1, 3, 9)
    require_equal(path, given := [x, np.where(c > 1, np.nan, c)])
    run_warm(path, [x, c], given)


def test_sums_past_the_largest_float(tmp_path):
    path, x = lstm(tmp_path), reals(1, 5, 3, 7)
    require_equal(path, [huge := np.float32(3e38) * (x > 0)])
    run_warm(path, [x], [huge])


def test_a_size_that_does_not_suit_the_weights_is_refused(tmp_path):
    with pytest.raises(InputError, match="ONNX Runtime"):
        run_network(lstm(tmp_path, hidden_size=8), reals(1, 5, 3, 7))


def test_an_lstm_in_a_branch(tmp_path):
    g = Graph()
    x, scaling = g.input([5, 1, 4]), [np.float32([0.01]), np.int8([0])] * 2

    def branch(direction):
        weights = (g.codes("int8", 1, depth, 24) // 2 for depth in (4, 6))
        settings = {"direction": direction, "hidden_size": 6, "domain": "com.microsoft"}
        return g.body(lambda: [g.DynamicQuantizeLSTM(x, *weights, *[""] * 5, *scaling, **settings)])

    chosen = g.Greater(g.ReduceSum(x, keepdims=0), np.float32(0))
    y = g.If(chosen, then_branch=branch("forward"), else_branch=branch("reverse"))
    path, both = g.save(tmp_path / "a.onnx", y), np.stack([reals(5, 1, 4), -reals(5, 1, 4)])
    assert macs(require_equal(path, [both])) == [5 * 4 * 24, 5 * 6 * 24] * 2
    assert run_warm(path, [2 * both], [both])[0] == ["If"] * 2


def test_an_lstm_from_the_runtimes_quantizer_goes_through_the_rtl(tmp_path, verilator):
    def recurrent(g):
        x = g.Transpose(g.input([1, 5, 4]), perm=[1, 0, 2])
        y = g.LSTM(x, g.weights(1, 24, 4), g.weights(1, 24, 6), g.weights(1, 48), hidden_size=6)
        return [g.dense(y, 6, 3)], [(5, 4)]

    path, [x] = quantized(tmp_path, recurrent, "dynamic", samples=2, reduce_range=True)
    run = require_equal(path, [x[:, None]], verilator)
    assert macs(run) == [2 * 5 * 4 * 24, 2 * 5 * 6 * 24, 2 * 5 * 6 * 3]
    assert {layer.on for layer in run.layers if layer.macs} == {"verilator"}


@pytest.mark.parametrize("most_bytes", [100, 1 << 20])
def test_a_new_length_is_compiled_at_once(tmp_path, monkeypatch, most_bytes):
    monkeypatch.setattr(routine, "_MOST_BYTES", most_bytes)
    path = lstm(tmp_path, "bidirectional", sizes=("steps", "sequences"))
    for shape, compiled in (((7, 3), True), ((1, 3), True), ((5, 2), False)):
        usual, _ = run_warm(path, [reals(1, 5, 3, 7)], [reals(1, *shape, 7)])
        assert usual
        assert ("LstmSteps" not in usual) == compiled


@pytest.mark.parametrize(
    "leading_bytes", [[0x41], pytest.param(range(256), marks=pytest.mark.slow, id="all")]
)
@pytest.mark.parametrize("kind", ["Sigmoid", "Tanh"])
def test_the_compiled_activations_equal_the_runtimes_on_every_float(kind, leading_bytes):
    """The quick case is 8 to 32, where both level off."""
    if platform.machine() != "x86_64":
        pytest.skip("elsewhere the runtime may round otherwise, and then keeps the gates")
    g, function = Graph(), np.float32(ACTIVATIONS[kind.lower().encode()])
    runtime = session(g.model(getattr(g, kind)(g.input(["N"]))).SerializeToString(), signed=False)
    for byte in leading_bytes:
        x = (np.arange(1 << 24, dtype=np.uint32) | np.uint32(byte << 24)).view(np.float32)
        [expected] = runtime.run(None, {"x0": x})
        activate(function, x)
        assert np.array_equal(x, expected, equal_nan=True)
