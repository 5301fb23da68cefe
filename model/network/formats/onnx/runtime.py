"""What ONNX Runtime does for qmac: it says which graph it would run, and computes the rest."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper

from ....arrays import MAX_ELEMENTS, Array
from ....errors import InputError
from ...operators import RuntimeStep
from ...tape import NewShapeError, OffTapeError, Tape
from . import INSTALL
from .claiming import FUSED_PRODUCTS, PRODUCTS
from .protos import TYPES, kinds, writes
from .resizing import follow_layout, interpolations
from .rewriting import NO_MACS

INTEGER_MACS = {*PRODUCTS, *FUSED_PRODUCTS, "DynamicQuantizeLSTM", "MatMulInteger16", "MatMulNBits"}
SHAPED_BY_VALUES = {"Compress", "If", "Loop", "NonMaxSuppression", "NonZero", "Scan", "Unique"}
"""With these, two samples may go different ways, or have tensors of different shapes."""
_MAC_WORDS = ("Attention", "Conv", "Einsum", "Gemm", "GRU", "LSTM", "MatMul", "MoE", "RNN")
_MAX_WORKING_BYTES = 1 << 32
# ONNX Runtime's names for types, where they are not NumPy's.
_RUNTIME_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64"}


def require_runtime(nodes: Iterable[NodeProto]) -> None:
    try:
        import onnxruntime  # noqa: F401
    except ImportError as error:
        listed = ", ".join(dict.fromkeys(node.op_type for node in nodes))
        raise InputError(
            f"ONNX Runtime is needed for {listed}, and is not installed: {INSTALL}"
        ) from error


def graph_that_runs(model: ModelProto) -> ModelProto:
    """The model as ONNX Runtime rewrites it before a run.

    That is where DequantizeLinear, Conv and QuantizeLinear become one QLinearConv, and where float
    operators are fused. Both change results, so qmac follows the runtime and does not guess.
    """
    resizes = interpolations(model.graph)
    for number, node in enumerate(resizes):
        node.name = f"qmac's Resize {number}"  # by which to know it again
    rewritten = _rewritten(model, moving_channels=False)
    if resizes:
        follow_layout(rewritten.graph, _rewritten(model, moving_channels=True).graph)
    return rewritten


def _rewritten(model: ModelProto, moving_channels: bool) -> ModelProto:
    with TemporaryDirectory(prefix="qmac-") as folder:
        options = _options(fusing=True, moving_channels=moving_channels)
        options.optimized_model_filepath = str(Path(folder, "rewritten.onnx"))
        # Without this, x86 leaves some int8 layers in float and makes the rest uint8.
        options.add_session_config_entry("session.qdqisint8allowed", "1")
        options.add_session_config_entry("session.disable_prepacking", "1")
        _session(model.SerializeToString(), options)
        rewritten = ModelProto()
        rewritten.ParseFromString(Path(options.optimized_model_filepath).read_bytes())
    return rewritten


class RuntimeGraph:
    """A run of nodes as a model of its own, in which each tensor is an output."""

    def __init__(
        self,
        whole: ModelProto,
        nodes: Sequence[NodeProto],
        operands: dict[str, str],
        constants: Iterable[TensorProto],
    ) -> None:
        self.operands = list(operands)
        inside = set(kinds(node for node in nodes if node.doc_string != NO_MACS))
        self.has_macs = any(word in kind for kind in inside for word in _MAC_WORDS)
        self.has_integer_macs = not INTEGER_MACS.isdisjoint(inside)
        self.shapes_vary = not SHAPED_BY_VALUES.isdisjoint(inside)
        declared = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(np.dtype(type)), None
            )
            for name, type in operands.items()
        ]
        outputs = [ValueInfoProto(name=name) for node in nodes for name in writes(node)]
        self.model = helper.make_model(
            helper.make_graph(nodes, "part", declared, outputs, list(constants)),
            opset_imports=whole.opset_import,
            functions=whole.functions,
            ir_version=max(whole.ir_version, 4),  # before 4, constants had to be inputs too
        ).SerializeToString()

    @cached_property
    def session(self) -> Any:
        options = _options(fusing=self.has_integer_macs)
        if self.has_integer_macs:  # or else x86 without VNNI saturates pairs of products
            options.add_session_config_entry("session.x64quantprecision", "1")
        return _session(self.model, options)

    def output_types(self) -> dict[str, str]:
        """By NumPy's names, for the tensors that NumPy can hold."""
        named = {f"tensor({type})": type for type in TYPES.values()} | _RUNTIME_TYPES
        return {y.name: named[y.type] for y in self.session.get_outputs() if y.type in named}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "session"}


class OnnxRuntimeStep(RuntimeStep):
    runtime = "onnxruntime"

    def __init__(self, subgraph: RuntimeGraph, wanted: list[str]) -> None:
        self.subgraph, self.wanted, self.has_macs = subgraph, wanted, subgraph.has_macs

    def run(self, *operands: Array) -> list[Array]:
        feeds = dict(zip(self.subgraph.operands, operands))  # noqa: B905 (strict is slow)
        session = self.subgraph.session
        try:
            outputs: list[Array] = session.run(self.wanted, feeds) if self.wanted else []
            return outputs
        except Exception as error:
            raise _refusal("cannot compute it", error) from error

    def record(self, tape: Tape, operands: Sequence[Array], outputs: Sequence[Array]) -> bool:
        if self.subgraph.shapes_vary or not outputs:
            return False
        given = list(map(tape.in_order, operands))
        if len(outputs[0]) > 1:
            tape.do(self._run_each, given, outputs)
            return True
        binding = self.subgraph.session.io_binding()
        for bind, names, arrays in (
            (binding.bind_input, self.subgraph.operands, given),
            (binding.bind_output, self.wanted, outputs),
        ):
            for name, x in zip(names, arrays, strict=True):
                bind(name, "cpu", 0, x.dtype.type, x.shape[1:], x.ctypes.data)
        tape.do(self._run_bound, binding, (given, outputs))
        return True

    def _run_bound(self, binding: Any, arrays: object) -> None:
        """The binding has only the addresses of the `arrays`, which must live as long."""
        try:
            self.subgraph.session.run_with_iobinding(binding)
        except RuntimeError as error:  # which is how it tells of an output in a new shape
            self.subgraph.shapes_vary = True
            raise NewShapeError from error

    def _run_each(self, operands: Sequence[Array], outputs: Sequence[Array]) -> None:
        inferences = range(len(outputs[0]))
        try:
            results = [self.run(*[x[i, ...] for x in operands]) for i in inferences]
            for y, each in zip(outputs, zip(*results, strict=True), strict=True):
                np.stack(each, out=y)
        except InputError as error:
            raise OffTapeError from error
        except ValueError as error:
            self.subgraph.shapes_vary = True
            raise NewShapeError from error


def _options(fusing: bool, moving_channels: bool = False) -> Any:
    import onnxruntime

    _share_one_arena()
    options, levels = onnxruntime.SessionOptions(), onnxruntime.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if fusing else levels.ORT_DISABLE_ALL
    if not moving_channels:  # which would lose the integer tensors their names
        entry = "optimization.disable_specified_optimizers"
        options.add_session_config_entry(entry, "NhwcTransformer")
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # each error also comes as an exception
    options.add_session_config_entry("session.use_env_allocators", "1")
    limit = "optimization.constant_folding_max_output_size_in_bytes"
    options.add_session_config_entry(limit, str(MAX_ELEMENTS))
    return options


@cache
def _share_one_arena() -> None:
    """So that a hundred steps reuse the same memory, and a tensor past the limit is refused."""
    import onnxruntime as ort

    kind = ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory = ort.OrtMemoryInfo("Cpu", kind, 0, ort.OrtMemType.DEFAULT)
    with suppress(RuntimeError):  # the program that uses qmac has registered its own
        ort.create_and_register_allocator(memory, ort.OrtArenaCfg({"max_mem": _MAX_WORKING_BYTES}))


def _session(model: bytes, options: Any) -> Any:
    from onnxruntime import InferenceSession

    try:
        return InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:
        raise _refusal("cannot load it", error) from error


def _refusal(what: str, error: Exception) -> InputError:
    """For any of its exceptions, which have no other class in common."""
    cause = " ".join(str(error).split(" : ", 3)[-1].split())
    return InputError(f"ONNX Runtime {what}: {cause[:1000]}")
