"""ONNX Runtime on a whole file, as a user runs it, and qmac held to that."""

from tempfile import TemporaryDirectory

import numpy as np
import onnx
import onnxruntime as ort

from qmac.model.network import Plan, Samples, run_network, run_plan
from tests.model.network.replaying import require_replay_to_agree


def session(model, signed, rewritten=None):
    """With the one option that makes x86 exact for int8 activations, or for uint8 ones."""
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    name = "session.qdqisint8allowed" if signed else "session.x64quantprecision"
    options.add_session_config_entry(name, "1")
    if rewritten:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = rewritten
    return ort.InferenceSession(model, options)


def with_unsigned_weights(path):
    """The same network, for when the option for uint8 activations fails to load it."""
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.INT8:
            flipped = onnx.numpy_helper.to_array(tensor).view(np.uint8) ^ np.uint8(128)
            tensor.CopyFrom(onnx.numpy_helper.from_array(np.asarray(flipped), tensor.name))
    model.graph.ClearField("value_info")
    return model.SerializeToString()


def infer(runtime, inputs, stacked=False):
    """Each output by name, for one sample at a time. If `stacked`, axis 0 is not the file's."""
    names = [x.name for x in runtime.get_inputs()]
    results = [
        runtime.run(
            None, dict(zip(names, (x[...] if stacked else x[None] for x in sample), strict=True))
        )
        for sample in zip(*inputs, strict=True)
    ]
    outputs = zip(runtime.get_outputs(), zip(*results, strict=True), strict=True)
    return {y.name: np.stack(parts) for y, parts in outputs}


def integer_tensors(path, inputs, signed, stacked, names):
    """Those of `names` that the runtime can show without changing what it computes."""
    with TemporaryDirectory() as folder:
        session(str(path), signed, f"{folder}/rewritten.onnx")
        rewritten = onnx.load(f"{folder}/rewritten.onnx")
    file = onnx.load(path)
    # Fusion hides a MatMulInteger's codes and sums. As outputs they stay.
    dynamic = any(node.op_type == "MatMulInteger" for node in file.graph.node)
    model = file if dynamic else rewritten
    shown = {y.name for y in model.graph.output}
    written = {name for node in model.graph.node for name in node.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=n) for n in sorted(names & written - shown))
    found = infer(session(model.SerializeToString(), signed), inputs, stacked)
    return {name: values for name, values in found.items() if name in names}


def require_agreement(path, inputs, signed=False, engine=None, stacked=False):
    """Run qmac. Every integer tensor must equal the runtime's, and floats be within 1e-5."""
    plan = Plan(path, keep_tensors=True)
    samples = Samples(plan.network, inputs if len(inputs) > 1 else inputs[0])
    run = run_plan(plan, samples, engine=engine)
    assert run.mismatch is None
    expected = infer(session(str(path), signed), inputs, stacked)
    for ours, theirs in zip(run.outputs, expected.values(), strict=True):
        assert ours.dtype == theirs.dtype
        assert np.squeeze(ours).shape == np.squeeze(theirs).shape
        np.testing.assert_allclose(ours, theirs.reshape(ours.shape), rtol=0, atol=1e-5)

    named = {y.name: run.tensors[y.index] for node in plan.nodes for y in node.outputs}
    integers = {name for name, values in named.items() if values.dtype.kind in "iu"}
    theirs = integer_tensors(path, inputs, signed, stacked, integers)
    for name, values in theirs.items():
        assert named[name].dtype == values.dtype, name
        np.testing.assert_array_equal(named[name], values.reshape(named[name].shape), name)
    require_replay_to_agree(plan.network, inputs)
    return run, theirs


def require_equal(path, inputs, engine=None):
    """Every output to the last bit, with no integer product left to the runtime."""
    run = run_network(path, inputs if len(inputs) > 1 else inputs[0], engine=engine)
    expected = infer(session(str(path), signed=False), inputs, stacked=True)
    for ours, theirs in zip(run.outputs, expected.values(), strict=True):
        np.testing.assert_array_equal(ours.reshape(theirs.shape), theirs, strict=True)
    assert run.mismatch is None
    return run


def macs(run):
    return [layer.macs for layer in run.layers if layer.macs]
