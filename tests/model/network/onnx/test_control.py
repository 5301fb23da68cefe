"""Integer products inside If, Loop and Scan, against ONNX Runtime."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from qmac.model import InputError
from qmac.model.network import Plan, load_network, run_network
from qmac.model.network.ops import control
from qmac.rtl.npu.build import NpuBuild
from qmac.sim.cli.main import main
from qmac.sim.firmware import compile_network
from tests.model.network.onnx.builder import Graph, lstm, quantized, reals, transformer
from tests.model.network.onnx.oracle import macs, require_equal
from tests.model.network.replaying import run_warm

SUBGRAPHS = {"extra_options": {"EnableSubgraph": True}}


def dense(g, x, inputs, outputs):
    """As dynamic quantization leaves a MatMul."""
    codes, scale, zero_point = g.DynamicQuantizeLinear(x, outputs=3)
    sums = g.MatMulInteger(codes, g.codes("uint8", inputs, outputs), zero_point, np.uint8(128))
    return g.Mul(g.Cast(sums, to=1), g.Mul(scale, np.float32(0.004)))


def two_ways(folder):
    """The branches have tensors of the same names, and one has a branch of its own."""
    g = Graph()
    x, choices = g.Tanh(g.input([2, 4])), g.input([2], "bool")
    first, second = (g.Gather(choices, np.int64(place)) for place in (0, 1))

    def nested():
        y = dense(g, x, 4, 5)
        inner = g.body(lambda: [dense(g, y, 5, 3)]), g.body(lambda: [g.Identity(g.weights(2, 3))])
        return [g.If(second, then_branch=inner[0], else_branch=inner[1])]

    then, otherwise = g.body(nested), g.body(lambda: [g.Neg(dense(g, x, 4, 3))])
    for body in (then, otherwise):
        body.node[0].output[0] = body.node[1].input[0] = "codes"
    return g.save(folder / "a.onnx", g.If(first, then_branch=then, else_branch=otherwise))


def test_each_sample_takes_its_own_branch(tmp_path, verilator):
    choices = np.array([[0, 0], [1, 1], [1, 0], [0, 1], [0, 0]], bool)
    run = require_equal(two_ways(tmp_path), [reals(5, 2, 4), choices], verilator)
    assert macs(run) == [2 * 2 * 4 * 5, 1 * 2 * 5 * 3, 3 * 2 * 4 * 3]
    assert {layer.on for layer in run.layers if layer.macs} == {"verilator"}
    assert [layer.index for layer in run.layers] == list(range(len(run.layers)))


@pytest.mark.parametrize(
    ("choices", "kept"), [([1, 1], {"codes"}), ([0, 0], {"codes_"}), ([0, 1], set())]
)
def test_the_command_keeps_the_tensors_that_every_sample_has(tmp_path, choices, kept):
    np.save(tmp_path / "x.npy", reals(2, 2, 4))
    np.save(tmp_path / "c.npy", np.array([[choice, 1] for choice in choices], bool))
    command = [
        "run",
        two_ways(tmp_path),
        "--input",
        tmp_path / "x.npy",
        "--input",
        tmp_path / "c.npy",
    ]
    printed = CliRunner().invoke(main, [*map(str, command), "-o", str(tmp_path / "o.npz")]).output
    assert ("No sample entered" in printed, "not run" in printed) == (bool(kept), False)
    with np.load(tmp_path / "o.npz") as saved:
        assert {name for name in saved if name.startswith("codes")} == kept
    report = json.loads(CliRunner().invoke(main, [*map(str, command), "--json", "-j2"]).stdout)
    assert report["macs"] == sum(2 * (4 * 5 + 5 * 3 if choice else 4 * 3) for choice in choices)
    assert not any(layer["has_macs"] for layer in report["runtime_layers"])


@pytest.mark.parametrize("w", ["uint8", "int8"])
def test_a_transformer_in_a_branch_from_the_runtimes_quantizer(tmp_path, w):
    def merged(g):
        [y], shapes = transformer(g)
        nodes, g.nodes = g.nodes, []
        then, otherwise = g.body(lambda: [y]), g.body(lambda: [g.dense("x0", 16, 16)])
        then.node.extend(nodes)
        chosen = g.Greater(g.ReduceSum("x1", keepdims=0), np.float32(0))
        return [g.If(chosen, then_branch=then, else_branch=otherwise)], shapes

    path, (x, mask) = quantized(tmp_path, merged, "dynamic", w=w, reduce_range=True, **SUBGRAPHS)
    mask = np.abs(mask) * np.float32([1, -1, 1]).reshape(3, 1, 1, 1)
    run = require_equal(path, [x[:, None], mask[:, None]])
    assert sum(macs(run)) == 2 * 6 * 8 * 16 * 16 + 6 * 16 * 16


def looping(folder, limited=True, conditional=True):
    """It stops early once its state's first element is large."""
    g = Graph()
    x, limit, start = g.input([1, 4]), g.input([], "int64"), g.input([], "bool")

    def step(number, go_on, state):
        y = g.Add(dense(g, g.Add(state, x), 4, 4), g.Cast(number, to=1))
        return [g.Less(g.ReduceMax(g.Abs(y), keepdims=0), np.float32(4)), y, g.Neg(y)]

    body = g.body(step, ("int64", []), ("bool", []), ("float32", [1, 4]))
    given = limit if limited else "", start if conditional else "", x
    return g.save(folder / "a.onnx", *g.Loop(*given, body=body, outputs=2))


@pytest.mark.parametrize(
    ("limited", "conditional", "limit", "start"),
    [
        (1, 1, 2, True),
        (1, 1, 99, True),
        (0, 1, 0, True),
        (1, 0, 2, False),
        (1, 1, 0, True),
        (1, 1, 2, False),
    ],
)
def test_loop(tmp_path, limited, conditional, limit, start):
    inputs = [reals(1, 1, 4), np.array([limit]), np.array([start])]
    run = require_equal(looping(tmp_path, limited, conditional), inputs)
    assert sum(macs(run)) == 4 * run.outputs[1].size < 4 * 4 * 99


def test_bodies_are_replayed(tmp_path):
    given = ([reals(1, 1, 4) / n, np.array([n]), np.array([True])] for n in (2, 3))
    usual, run = run_warm(looping(tmp_path), *given)
    assert (usual, macs(run)) == (["Loop"], [3 * 4 * 4])
    choices = np.array([[0, 0], [1, 1], [1, 0]], bool)
    given = ([n * reals(3, 2, 4), choices[::n]] for n in (1, -1))
    assert set(run_warm(two_ways(tmp_path), *given)[0]) == {"If"}


def test_a_row_has_the_shape_of_its_first_iteration(tmp_path):
    g = Graph()
    x = g.input([1, 4])

    def step(_, go_on, rows):
        return [g.Identity(go_on), g.Concat(rows, dense(g, rows, 4, 4), axis=0)]

    body = g.body(step, ("int64", []), ("bool", []), ("float32", ["rows", 4]))
    path = g.save(tmp_path / "a.onnx", g.Loop(g.input([], "int64"), np.array(True), x, body=body))
    _, run = run_warm(path, *([reals(1, 1, 4), np.array([times])] for times in (1, 3)))
    assert [layer.shape for layer in run.layers if layer.macs] == [(1, 4)]


def test_a_loop_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(control, "MAX_ITERATIONS", 1)
    with pytest.raises(InputError, match=r"Loop.*limit of 1 iterations"):
        run_network(looping(tmp_path), [reals(1, 1, 4), np.array([5]), np.array([True])])


@pytest.mark.parametrize(
    "ways",
    [
        {},
        {"scan_input_axes": [-2, 0], "scan_input_directions": [1, 0]},
        {"scan_output_axes": [-1], "scan_output_directions": [1]},
    ],
)
def test_scan(tmp_path, ways):
    g = Graph()
    given = g.input([3, 4]), g.input([3, 3, 4]), g.input([3])

    def step(state, row, factor):
        y = g.Mul(dense(g, g.Add(state, row), 4, 4), factor)
        return [g.Tanh(y), y]

    body = g.body(step, ("float32", [3, 4]), ("float32", [3, 4]), ("float32", []))
    results = g.Scan(*given, body=body, num_scan_inputs=2, outputs=2, **ways)
    inputs = [reals(2, 3, 4), reals(2, 3, 3, 4), reals(2, 3)]
    assert macs(require_equal(g.save(tmp_path / "a.onnx", *results), inputs)) == [2 * 3 * 3 * 4 * 4]


def test_a_loop_that_carries_a_sequence_stays_the_runtimes_and_says_so(tmp_path):
    g = Graph()
    x = g.input([1, 4])

    def step(_, go_on, parts):
        return [g.Identity(go_on), g.SequenceInsert(parts, dense(g, x, 4, 2))]

    body = g.body(step, ("int64", []), ("bool", []), ("float32", None))
    body.input[2].type.sequence_type.elem_type.tensor_type.elem_type = 1
    parts = g.Loop(np.int64(2), "", g.SequenceEmpty(), body=body)
    path = g.save(tmp_path / "a.onnx", g.ConcatFromSequence(parts, axis=0))
    assert not macs(require_equal(path, [reals(1, 1, 4)]))
    assert [step.has_macs for _, step in Plan(path).runtime_nodes] == [True]


@pytest.mark.parametrize(("make", "kind"), [(two_ways, "If"), (lstm, "DynamicQuantizeLSTM")])
def test_firmware_takes_them_whole(tmp_path, make, kind):
    path = make(tmp_path)
    program = compile_network(Plan(load_network(path, whole_loops=True)), NpuBuild())
    assert program.layers[-1][1] == kind
    with pytest.raises(InputError, match="a branch or a loop cannot be laid out"):
        compile_network(Plan(path), NpuBuild())
