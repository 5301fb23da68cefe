"""An ONNX graph as qmac's nodes, with ONNX Runtime's steps between them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from onnx import ModelProto

from ....errors import InputError
from ....profiles import PROFILES
from ...graph import Body, Network, Node, Tensor, blaming
from ...operators import ControlFlow
from ...settings import Settings
from .claiming import FUSED_PRODUCTS, OURS, PRODUCTS, QUANTIZERS, Claimer
from .cutting import Cut, Cutter
from .protos import kinds
from .runtime import (
    SHAPED_BY_VALUES,
    OnnxRuntimeStep,
    RuntimeGraph,
    graph_that_runs,
    require_runtime,
)

MAX_NODES = 100_000
_QUANTIZED = {*PRODUCTS, *FUSED_PRODUCTS, *QUANTIZERS, "DynamicQuantizeLSTM"}
_ONE_AT_A_TIME = {*SHAPED_BY_VALUES, "DynamicQuantizeLSTM"}


class OnnxNetwork(Network):
    profiles = ("onnxruntime", *(name for name in PROFILES if name != "onnxruntime"))

    def __init__(self, name: str, model: ModelProto, whole_loops: bool) -> None:
        self.name, file = name, model.graph
        if len(file.node) > MAX_NODES:
            raise InputError(f"it has {len(file.node):,} nodes; the limit is {MAX_NODES:,}")
        _require_quantized(model)
        if foreign := [node for node in Claimer(file, file).nodes() if node.domain != OURS]:
            require_runtime(foreign)
            model = graph_that_runs(model)
            _require_quantized(model)

        cutter = Cutter(model, Claimer(model.graph, file), whole_loops=whole_loops)
        constants = {tensor.name for tensor in file.initializer}
        self.inputs = tuple(cutter.declare(x) for x in file.input if x.name not in constants)
        if not self.inputs:
            raise InputError("it has no input")
        self._cut = cutter.cut(self.inputs, [y.name for y in file.output])
        self.outputs = self._cut.outputs
        if not self._cut.pieces:
            raise InputError("no operator leads to its outputs")
        if not _ONE_AT_A_TIME.isdisjoint(kinds(model.graph.node)):
            self.most_at_once = 1
        self._saved_names = _unique_names(
            [*cutter.tensors.values(), *self._cut.nested_tensors()], self.outputs
        )

    def nodes(self, settings: Settings) -> list[Node]:
        return list(_nodes(self._cut, settings, count()))

    def saved_name(self, tensor: Tensor) -> str:
        return self._saved_names[tensor.index]


def _nodes(cut: Cut, settings: Settings, numbers: Iterator[int]) -> Iterator[Node]:
    read = {*cut.outputs, *(tensor for piece in cut.pieces for tensor in piece.inputs)}
    for kind, source, inputs, outputs, bodies in cut.pieces:
        index = next(numbers)
        if isinstance(source, RuntimeGraph):
            outputs = tuple(y for y in outputs if settings.keep_tensors or y in read)
            step = OnnxRuntimeStep(source, [y.name for y in outputs])
            yield Node(index, kind, step, inputs, outputs)
        elif isinstance(source, ControlFlow):
            inner = replace(settings, keep_tensors=settings.keep_tensors and not source.repeats)
            made = (Body(tuple(_nodes(b, inner, numbers)), b.inputs, b.outputs) for b in bodies)
            yield Node(index, kind, source, inputs, outputs, tuple(made))
        else:
            with blaming(f"layer {index} ({kind})"):
                node = Node(index, kind, *source.prepare(settings), outputs)
            yield node


def _unique_names(tensors: Sequence[Tensor], outputs: Sequence[Tensor]) -> dict[int, str]:
    """Each one's own, unless an output has it by its position, or a tensor of another body."""
    holders = {f"output{position or ''}": y for position, y in enumerate(outputs)}
    holders = {tensor.name: tensor for tensor in reversed(tensors)} | holders
    names = {}
    for tensor in tensors:
        name = tensor.name
        while holders.setdefault(name, tensor) is not tensor:
            name += "_"
        names[tensor.index] = name
    return names


def _require_quantized(model: ModelProto) -> None:
    used = {*kinds(model.graph.node), *(kind for f in model.functions for kind in kinds(f.node))}
    if any(kind in _QUANTIZED or kind.startswith("QLinear") for kind in used):
        return
    if used & {"Conv", "Gemm", "MatMul", "MatMulNBits"} or "DequantizeLinear" not in used:
        stored = used & {"DequantizeLinear", "MatMulNBits"}
        raise InputError(
            f"it is a float model{', with only its weights stored as codes' * bool(stored)}, "
            "and the array multiplies 8-bit integers. Quantize the float model with "
            "onnxruntime.quantization.quantize_static, or with quantize_dynamic for a transformer"
        )
