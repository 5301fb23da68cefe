"""ONNX networks: the model against ONNX Runtime on one thread, and MiniLM on Verilator."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from qmac.model.network import Plan, Samples, run_plan
from qmac.model.network.compiled import load_if_worth
from tests.bench.measure import Comparison, side_by_side
from tests.model.network.onnx import builder, minilm
from tests.model.network.onnx.oracle import session

MOST_TIMES_AS_LONG = 5
MINILM_SECONDS = 6
TINY = {
    "a tiny CNN": (builder.cnn, "QDQ", "uint8", "int8"),
    "a tiny 1-D CNN, dynamic": (builder.audio, "dynamic", "uint8", "uint8"),
    "a tiny perceptron, QOperator": (builder.perceptron, "QOperator", "uint8", "int8"),
    "a tiny perceptron, dynamic": (builder.perceptron, "dynamic", "uint8", "int8"),
    "a tiny transformer, QOperator": (builder.transformer, "QOperator", "uint8", "int8"),
    "a tiny transformer, dynamic": (builder.transformer, "dynamic", "uint8", "int8"),
}
# The network, how it is quantized, the types of its activations and weights, and how many samples.
BUILT = {
    "ResNet-18": (builder.resnet18, "QDQ", "uint8", "int8", 1),
    "ResNet-18, int8": (builder.resnet18, "QDQ", "int8", "int8", 1),
    "MobileNetV2": (builder.mobilenet, "QDQ", "uint8", "int8", 1),
    **{
        f"{name}, {count} at once": (*how, count)
        for count in (256, 1)
        for name, how in TINY.items()
    },
    **{
        f"an LSTM of {width}": (
            partial(builder.recurrent, width=width),
            "dynamic",
            "uint8",
            "int8",
            1,
        )
        for width in (512, 256, 64)
    },
}


def comparisons():
    sentence = minilm.encode("The quick brown fox jumps over the lazy dog.")
    yield against_the_runtime("MiniLM, 16 tokens", minilm.download(), sentence)
    sentences = minilm.encode(*(f"This is sentence number {n * n}." for n in range(16)))
    yield against_the_runtime("MiniLM, 16 sentences", minilm.download(), sentences)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, (network, mode, x, w, count) in BUILT.items():
            made = builder.quantized(folder, network, mode, x, w, count, per_channel=w == "int8")
            yield against_the_runtime(name, *made, signed=x == "int8")
        yield on_verilator(minilm.input_flags(folder, sentence))


def against_the_runtime(name, path, inputs, signed=False):
    """Both have their inputs ready, and ONNX Runtime has the option that makes it exact."""
    plan, runtime = Plan(path), session(str(path), signed)

    samples = Samples(plan.network, inputs if len(inputs) > 1 else inputs[0])
    names = [x.name for x in runtime.get_inputs()]
    feeds = [
        {name: x[None] for name, x in zip(names, sample, strict=True)}
        for sample in zip(*inputs, strict=True)
    ]

    def ours():
        return run_plan(plan, samples, keep_tensors=False, find_acc_bits=False).output

    def peer():
        return [runtime.run(None, feed) for feed in feeds]

    np.testing.assert_allclose(ours(), [ys[0][0] for ys in peer()], rtol=0, atol=1e-5)
    load_if_worth(seconds=10)  # as in any process that runs more than a few samples
    our_time, peer_time = side_by_side(ours, peer, rounds=15)
    return Comparison(
        name,
        f"{our_time * 1e3:.3g} ms",
        f"ONNX Runtime: {peer_time * 1e3:.3g} ms",
        f"{our_time / peer_time:.1f}x as long",
        f"at most {MOST_TIMES_AS_LONG}x",
        our_time <= MOST_TIMES_AS_LONG * peer_time,
    )


def on_verilator(inputs):
    program = Path(sys.executable).with_name("qmac")
    command = [program, "run", minilm.download(), *inputs, "--on", "verilator"]
    [seconds] = side_by_side(
        lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL), rounds=2
    )
    return Comparison(
        "MiniLM on Verilator, the whole command",
        f"{seconds:.2f} s",
        "",
        f"{minilm.MACS / seconds / 1e6:.0f} M MAC/s",
        f"under {MINILM_SECONDS} s",
        seconds < MINILM_SECONDS,
    )
