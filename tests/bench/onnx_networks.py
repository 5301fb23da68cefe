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
PROGRAM = Path(sys.executable).with_name("qmac")
TINY = {
    "a tiny CNN": (builder.cnn, "QDQ", "uint8", "int8"),
    "a tiny 1-D CNN, dynamic": (builder.audio, "dynamic", "uint8", "uint8"),
    "a tiny perceptron, QOperator": (builder.perceptron, "QOperator", "uint8", "int8"),
    "a tiny perceptron, dynamic": (builder.perceptron, "dynamic", "uint8", "int8"),
    "a tiny transformer, QOperator": (builder.transformer, "QOperator", "uint8", "int8"),
    "a tiny transformer, dynamic": (builder.transformer, "dynamic", "uint8", "int8"),
}
LSTMS = {
    **{f"an LSTM of {width}": {"width": width} for width in (512, 256, 64, 8)},
    "an LSTM of 128, both ways": {"width": 128, "ways": 2},
    "one step of an LSTM of 64": {"width": 64, "steps": 1},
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
        name: (partial(builder.recurrent, **sizes), "dynamic", "uint8", "int8", 1)
        for name, sizes in LSTMS.items()
    },
    "a Loop around one 32x32 layer": (builder.looped, "dynamic", "uint8", "uint8", 1),
    "an If between two 32x32 layers": (builder.branching, "dynamic", "uint8", "uint8", 1),
}
# As BUILT, for the whole command. One sample would show only how long Python takes to start.
TEST_SETS = {
    "ResNet-18": (*BUILT["ResNet-18"][:-1], 32),
    **{name: (*how, 5000) for name, how in TINY.items()},
    "an LSTM of 64": (*BUILT["an LSTM of 64"][:-1], 1000),
    "an LSTM of 256": (*BUILT["an LSTM of 256"][:-1], 200),
    "a Loop around one 32x32 layer": (*BUILT["a Loop around one 32x32 layer"][:-1], 1000),
}
PEER_SCRIPT = """
import sys, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
options.add_session_config_entry("session.x64quantprecision", "1")
runtime = onnxruntime.InferenceSession(sys.argv[1], options)
names = [x.name for x in runtime.get_inputs()]
for sample in zip(*map(numpy.load, sys.argv[2:])):
    runtime.run(None, {name: x[None] for name, x in zip(names, sample)})
"""


def comparisons():
    sentence = minilm.encode("The quick brown fox jumps over the lazy dog.")
    yield against_the_runtime("MiniLM, 16 tokens", minilm.download(), sentence)
    sentences = minilm.encode(*(f"This is sentence number {n * n}." for n in range(16)))
    yield against_the_runtime("MiniLM, 16 sentences", minilm.download(), sentences)
    yield changing_lengths()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, (network, mode, x, w, count) in BUILT.items():
            yield against_the_runtime(name, *built(folder, network, mode, x, w, count), x == "int8")
        many = minilm.encode(*(f"This is sentence number {n * n}." for n in range(128)))
        yield whole_command("MiniLM", folder, minilm.download(), many)
        for name, (*how, count) in TEST_SETS.items():
            path, inputs = built(folder, *how, 1)
            rng = np.random.default_rng(1)
            inputs = [rng.standard_normal((count, *x.shape[1:]), np.float32) for x in inputs]
            yield whole_command(name, folder, path, inputs)
        yield on_verilator(minilm.input_flags(folder, sentence))


def built(folder, network, mode, x, w, count):
    options = {"per_channel": w == "int8", "extra_options": {"EnableSubgraph": mode == "dynamic"}}
    return builder.quantized(folder, network, mode, x, w, count, **options)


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
    return times_as_long(name, *side_by_side(ours, peer, rounds=15))


def changing_lengths():
    """Every round has new sentences, so the plan meets some lengths for the first time."""
    plan, runtime = Plan(minilm.download()), session(str(minilm.download()), signed=False)
    names = [x.name for x in runtime.get_inputs()]

    def sentences(rng):
        for length in rng.integers(4, 49, 100):
            tokens = rng.integers(1000, 20000, (1, length))
            yield dict(
                zip(names, (tokens, np.ones_like(tokens), np.zeros_like(tokens)), strict=True)
            )

    def ours(rng):
        for feed in sentences(rng):
            run_plan(plan, feed, keep_tensors=False, find_acc_bits=False)

    def peer(rng):
        for feed in sentences(rng):
            runtime.run(None, feed)

    sides = (partial(side, np.random.default_rng(5)) for side in (ours, peer))
    return times_as_long("MiniLM, 100 calls of 4 to 48 tokens", *side_by_side(*sides, rounds=2))


def whole_command(name, folder, path, inputs):
    """`qmac run` with its report and the bits needed, against a script that only runs the file."""
    files = [folder / f"input{number}.npy" for number in range(len(inputs))]
    for file, x in zip(files, inputs, strict=True):
        np.save(file, x)
    ours = [PROGRAM, "run", path, *(f"--input={file}" for file in files)]
    peer = [sys.executable, "-c", PEER_SCRIPT, path, *files]
    times = side_by_side(partial(quietly, ours), partial(quietly, peer), rounds=3)
    return times_as_long(f"{name}, {len(inputs[0]):,} samples: the whole command", *times)


def quietly(command):
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def times_as_long(name, our_time, peer_time):
    return Comparison(
        name,
        f"{our_time * 1e3:.4g} ms",
        f"ONNX Runtime: {peer_time * 1e3:.4g} ms",
        f"{our_time / peer_time:.1f}x as long",
        f"at most {MOST_TIMES_AS_LONG}x",
        our_time <= MOST_TIMES_AS_LONG * peer_time,
    )


def on_verilator(inputs):
    command = [PROGRAM, "run", minilm.download(), *inputs, "--on", "verilator"]
    [seconds] = side_by_side(partial(quietly, command), rounds=2)
    return Comparison(
        "MiniLM on Verilator, the whole command",
        f"{seconds:.2f} s",
        "",
        f"{minilm.MACS / seconds / 1e6:.0f} M MAC/s",
        f"under {MINILM_SECONDS} s",
        seconds < MINILM_SECONDS,
    )
