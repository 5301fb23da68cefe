"""Single ONNX operators, run by ONNX Runtime."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper


def operator(name, x, constants, output_types, opset=21):
    """A function that runs the operator on `x` and gives its outputs."""
    tensors = [numpy_helper.from_array(np.asarray(c), f"c{i}") for i, c in enumerate(constants)]
    outputs = [_declared(f"y{i}", dtype) for i, dtype in enumerate(output_types)]
    inputs = ["x", *(tensor.name for tensor in tensors)]
    node = helper.make_node(name, inputs, [output.name for output in outputs])
    graph = helper.make_graph([node], name, [_declared("x", x.dtype, x.shape)], outputs, tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Without VNNI, the default uint8 x int8 kernel saturates its pairwise sums.
    # The option rewrites the weights to uint8, for which there is no kernel with int8 input.
    if x.dtype == np.uint8:
        options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda: session.run(None, {"x": x})


def qlinear_matmul(x, w, scales, zero_points):
    (sx, sw, sy), (zx, zw, zy) = map(np.float32, scales), zero_points
    constants = [sx, x.dtype.type(zx), w, sw, np.asarray(zw, w.dtype), sy, x.dtype.type(zy)]
    return operator("QLinearMatMul", x, constants, [x.dtype], opset=13)  # where the option works


def _declared(name, dtype, shape=None):
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )
