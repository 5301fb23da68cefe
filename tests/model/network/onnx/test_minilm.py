"""A real transformer, downloaded by name: `make minilm`."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.model.network.onnx.minilm import MACS, download, encode, input_flags
from tests.model.network.onnx.oracle import infer, require_agreement, session

pytestmark = pytest.mark.minilm

DOCS = Path(__file__).parents[4] / "docs"
PAIR = "The cat sat on the mat.", "A kitten is resting on a rug."


def test_every_integer_tensor_equals_the_runtimes():
    long = "Quarterly earnings at the bank rose by four percent, despite higher interest rates."
    _, compared = require_agreement(download(), encode(*PAIR, long, "Hello!", "¿Dónde está?"))
    nodes = onnx.load(download()).graph.node
    sums = {node.output[0] for node in nodes if node.op_type == "MatMulInteger"}
    codes = {node.output[0] for node in nodes if node.op_type == "DynamicQuantizeLinear"}
    assert (len(sums), len(codes)) == (36, 24)
    assert sums | codes <= compared.keys()


def test_the_command_sends_every_product_through_the_rtl(qmac, tmp_path):
    inputs = encode(PAIR[0])
    flags = input_flags(tmp_path, inputs)
    report = qmac.json("run", download(), *flags, "--on", "verilator", "-o", "all.npz")
    products = [(layer["operator"], layer["on"]) for layer in report["layers"] if layer["macs"]]
    assert products == [("MatMulInteger", "verilator")] * 36
    assert (report["macs"], report["mismatches"]) == (MACS, 0)
    [expected] = infer(session(str(download()), False), inputs).values()
    np.testing.assert_allclose(np.load("all.npz")["output"], expected[0], rtol=0, atol=1e-5)
    assert qmac.json("run", download(), *flags)["cycles"] == report["cycles"]


def test_the_example_prints_what_the_manual_shows():
    command = [sys.executable, DOCS / "examples" / "similarity.py", *PAIR]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    inputs = encode(*PAIR)
    [tokens] = infer(session(str(download()), False), inputs).values()
    means = [each[0][mask == 1].mean(axis=0) for each, mask in zip(tokens, inputs[1], strict=True)]
    first, second = (mean / np.linalg.norm(mean) for mean in means)
    assert printed.endswith(f"Similarity: {first @ second:.3f}\n")
    # The runtime's float kernels round differently on other processors.
    [shown] = re.findall(r"ran on the RTL.\nSimilarity: (.*)", (DOCS / "onnx.md").read_text())
    assert float(shown) == pytest.approx(first @ second, abs=0.02)
