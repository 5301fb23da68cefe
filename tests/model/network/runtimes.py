"""The real runtimes, run live, and small random operands to give them."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from qmac.model.network import parse_network, run_network
from qmac.model.network.samples import suited
from tests.model.network.replaying import require_replay_to_agree


def reference_kernels(file):
    interpreter = Interpreter(
        model_content=file, experimental_op_resolver_type=OpResolverType.BUILTIN_REF, num_threads=1
    )
    interpreter.allocate_tensors()
    return interpreter


def _litert(file, inferences):
    interpreter = reference_kernels(file)
    for inputs in inferences:
        for tensor, values in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(tensor["index"], values)
        interpreter.invoke()
        yield [interpreter.get_tensor(t["index"]) for t in interpreter.get_output_details()]


def _tflite_micro(file, inferences):
    runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
    interpreter = runtime.Interpreter.from_bytes(file, arena_size=1 << 22)
    outputs = len(parse_network(file).outputs)
    for inputs in inferences:
        for position, values in enumerate(inputs):
            interpreter.set_input(np.ascontiguousarray(values), position)
        interpreter.invoke()
        yield [interpreter.get_output(position) for position in range(outputs)]


def _micro_profile():
    """The wheels up to 12 October 2026 are `tflite-legacy`. With one of those, it is tested."""
    try:
        from tflite_micro import __version__
    except ImportError:
        return "tflite-micro"
    return "tflite-legacy" if __version__ < "0.dev20261013" else "tflite-micro"


MICRO = _micro_profile()
RUNTIMES = {MICRO: _tflite_micro, "litert": _litert}


def random_codes(rng, shape, type="int8"):
    if np.dtype(type).itemsize > 1:
        return rng.integers(-9000, 9000, shape, type)
    return rng.integers(0, 256, shape, np.uint8).view(type)


def random_inputs(rng, network, inferences=3):
    return [
        rng.normal(0, 4, (inferences, *t.shape)).astype(np.float32)
        if t.type == "float32"
        else random_codes(rng, (inferences, *t.shape), t.type)
        for t in network.inputs
    ]


def random_quantization(rng, low=0.01, high=0.1):
    """A scale and a zero point."""
    return np.float32(np.exp(rng.uniform(np.log(low), np.log(high)))), int(rng.integers(-128, 128))


def require_match(profile, file, inputs=None, on="model"):
    """Every output must equal the runtime's, on `inputs` or on seeded noise.

    Unless `on` is None, that is where every layer must have run.
    """
    network = parse_network(file)
    inputs = inputs or random_inputs(np.random.default_rng(0), network)
    run = run_network(network, inputs if len(inputs) > 1 else inputs[0], profile=profile)
    assert on is None or {layer.on for layer in run.layers} == {on}
    theirs = zip(*RUNTIMES[profile](file, zip(*inputs, strict=True)), strict=True)
    for ours, expected in zip(run.outputs, map(np.stack, theirs), strict=True):
        assert ours.size == expected.size
        np.testing.assert_array_equal(ours.reshape(expected.shape), expected, strict=True)
    if profile == "litert":  # a replay makes the same calls under either profile
        network = suited(network, inputs if len(inputs) > 1 else inputs[0])
        require_replay_to_agree(network, inputs, profile=profile)
    return run
