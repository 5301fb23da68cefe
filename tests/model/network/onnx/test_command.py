"""`qmac run` on an .onnx file."""

import numpy as np
import pytest

from tests.model.network.onnx.builder import Graph, quantized, transformer
from tests.model.network.onnx.oracle import infer, session


@pytest.fixture
def encoder(tmp_path):
    """The arguments for a dynamically quantized encoder, and the runtime's output."""
    path, inputs = quantized(tmp_path, transformer, "dynamic")
    for number, x in enumerate(inputs):
        np.save(tmp_path / f"{number}.npy", x)
    [expected] = infer(session(str(path), False), inputs).values()
    return [path, "--input", "0.npy", "--input", "1.npy"], expected[:, 0]


def test_the_report_says_who_computed_each_layer(qmac, encoder):
    arguments, expected = encoder
    report = qmac.json("run", *arguments)
    assert report["profile"] == "onnxruntime"
    np.testing.assert_array_equal(np.float32(report["output"]), expected)
    [attention] = [layer for layer in report["runtime_layers"] if layer["has_macs"]]
    assert "Softmax, MatMul" in attention["operator"]
    assert report["layers"][attention["index"]]["on"] == "onnxruntime"


def test_tensors_are_saved_under_their_own_names(qmac, encoder):
    arguments, expected = encoder
    report = qmac.json("run", *arguments, "-o", "all.npz")
    saved = np.load("all.npz")
    np.testing.assert_array_equal(saved["output"], expected)
    assert {layer["name"] for layer in report["layers"]} < saved.keys()
    [softmax] = [name for name in saved if name.startswith("/Softmax")]
    np.testing.assert_allclose(saved[softmax].sum(axis=-1), np.ones((3, 2, 6)), rtol=1e-6)


def test_a_tensor_named_output_does_not_take_the_outputs_place(qmac, tmp_path):
    g = Graph()
    g.QuantizeLinear(g.input(["N", 2]), np.float32(1))
    g.nodes[0].output[0] = "output"
    path = g.save(tmp_path / "a.onnx", g.MatMulInteger("output", np.ones((2, 1), "u1")))
    np.save("x.npy", np.float32([[1, 2]]))
    qmac("run", path, "--input", "x.npy", "-o", "all.npz")
    saved = np.load("all.npz")
    assert saved["output"].tolist() == [[3]]
    assert saved["output_"].tolist() == [[1, 2]]


def test_token_ids_may_be_text_and_their_rank_unknown(qmac, tmp_path):
    g = Graph()
    table = np.arange(10, dtype=np.uint8).reshape(5, 2)
    y = g.MatMulInteger(g.Gather(table, g.input(None, "int64")), np.ones((2, 1), "u1"))
    (tmp_path / "ids.csv").write_text("0,4,1\n2,2,3\n")
    report = qmac.json("run", g.save(tmp_path / "a.onnx", y), "--input", "ids.csv")
    assert np.squeeze(report["output"]).tolist() == [[1, 17, 5], [9, 9, 13]]


@pytest.mark.slow
def test_workers_give_the_same_results(qmac, encoder):
    arguments, expected = encoder
    report = qmac.json("run", *arguments, "--jobs", 2, "--on", "verilator")
    np.testing.assert_array_equal(np.float32(report["output"]), expected)
