"""Writing small .tflite files, with LiteRT's own copy of the schema."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
ACTIVATIONS = schema.ActivationFunctionType
_OPTIONS = {
    "CONV_2D": "Conv2D",
    "DEPTHWISE_CONV_2D": "DepthwiseConv2D",
    "AVERAGE_POOL_2D": "Pool2D",
    "MAX_POOL_2D": "Pool2D",
    "MEAN": "Reducer",
    "SUM": "Reducer",
    "BATCH_MATMUL": "BatchMatMul",
    "SVDF": "SVDF",
}


class Builder:
    """Tensors are their indices. Options go by the names of the schema's object API."""

    def __init__(self):
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators, self.graph.inputs = [], [], []
        self.model = schema.ModelT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.operatorCodes, self.model.buffers = [], [schema.BufferT()]

    def tensor(self, shape, scale=None, zero_point=0, type="int8", axis=0, name=None):
        tensor = schema.TensorT()
        tensor.shape, tensor.type = list(shape), getattr(schema.TensorType, type.upper())
        tensor.name = name or f"t{len(self.graph.tensors)}"
        if scale is not None:
            q = tensor.quantization = schema.QuantizationParametersT()
            q.scale, q.quantizedDimension = np.ravel(scale).tolist(), axis
            q.zeroPoint = np.broadcast_to(zero_point, np.size(scale)).tolist()
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, *args, **settings):
        self.graph.inputs.append(self.tensor(*args, **settings))
        return self.graph.inputs[-1]

    def constant(self, values, *args, **settings):
        values = values if isinstance(values, np.ndarray) else np.array(values, np.int32)
        index = self.tensor(values.shape, *args, type=values.dtype.name, **settings)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(values.tobytes(), np.uint8)
        return index

    def operator(self, kind, inputs, output, **options):
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, kind)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        operator = schema.OperatorT()
        outputs = output if isinstance(output, list) else [output]
        operator.opcodeIndex = len(self.model.operatorCodes)
        operator.inputs, operator.outputs = [-1 if i is None else i for i in inputs], outputs
        if options:
            name = _OPTIONS.get(kind, kind.title().replace("_", "")) + "Options"
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, name)
            operator.builtinOptions = getattr(schema, f"{name}T")(**options)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        return output

    def file(self, *outputs):
        """The bytes of the model. Unless told otherwise, it gives its last operator's output."""
        self.graph.outputs = list(outputs) or self.graph.operators[-1].outputs
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())
