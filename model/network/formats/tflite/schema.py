"""A .tflite file's tensors and operators, read through the published schema."""

import math
import struct
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from typing import Any

import numpy as np

from ....arrays import Array, require_size
from ....errors import InputError
from ...graph import ANY_SIZE, Tensor

MAX_RANK = 8
NUMPY_TYPES = (
    *("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
)
_SCHEMA_VERSION = 3
_OPTIONS = """
    AdjX AdjY AlignCorners Alpha Axis BeginMask Beta Container DepthMultiplier DilationHFactor
    DilationWFactor EllipsisMask EndMask FilterHeight FilterWidth FusedActivationFunction
    HalfPixelCenters InitSubgraphIndex KeepDims KeepNumDims NewAxisMask NewShapeAsNumpy NumSplits
    Offset Padding SharedName ShrinkAxisMask SqueezeDimsAsNumpy StrideH StrideW WeightsFormat
"""
# What following an offset that leads outside the file, or to nonsense, raises.
DAMAGED = (struct.error, LookupError, ValueError, TypeError, AttributeError, OverflowError)
_BUILTIN_CODE_SLOT = 10


@dataclass(frozen=True, eq=False)
class StoredTensor(Tensor):
    signature: tuple[int, ...] = ()
    """The shape, with `ANY_SIZE` for each axis that may be resized."""
    packed: str = ""
    """How a constant is stored, if not plainly. Of those, qmac reads only int4 weights."""
    variable: bool = False
    """Whether it is an operator's state."""

    @property
    def dynamic(self) -> bool:
        return ANY_SIZE in self.signature


@dataclass(frozen=True, eq=False)
class StoredOperator:
    index: int
    kind: str
    """The schema's name, such as CONV_2D."""
    inputs: tuple[StoredTensor | None, ...]
    """None stands for an optional input that is left out."""
    outputs: tuple[StoredTensor, ...]
    options_type: str
    options: Mapping[str, Any]
    """By the schema's names."""

    def __str__(self) -> str:
        return f"layer {self.index} ({self.kind})"


@dataclass(frozen=True, eq=False)
class Subgraph:
    inputs: tuple[StoredTensor, ...]
    outputs: tuple[StoredTensor, ...]
    operators: tuple[StoredOperator, ...]


def read_subgraphs(contents: bytes) -> list[Subgraph]:
    """The first is the network. Operators such as WHILE call the others."""
    try:
        with _tables_on_demand():
            return _FileReader(contents).subgraphs()
    except InputError:
        raise
    except DAMAGED as error:
        raise InputError("it is truncated or damaged, and no whole .tflite file") from error


@contextmanager
def _tables_on_demand() -> Iterator[None]:
    """The package `tflite` starts by importing a module for each of 180 tables. A file needs 15.

    So for the while, it stands among the modules without having been started.
    """
    if "tflite" in sys.modules or not (spec := find_spec("tflite")):
        yield
        return
    sys.modules["tflite"] = module_from_spec(spec)
    try:
        yield
    finally:
        sys.modules.pop("tflite", None)


def _declared(name: str) -> Any:
    """The schema's table or enumeration of this name."""
    return getattr(import_module(f"tflite.{name}"), name)


class _FileReader:
    def __init__(self, contents: bytes) -> None:
        self.contents, self.model = contents, _declared("Model").GetRootAs(contents)
        self.type_names = _names(_declared("TensorType"))
        self.operator_names = _names(_declared("BuiltinOperator"))
        self.option_names = _names(_declared("BuiltinOptions"))
        self.tables_left = len(contents) // 4

    def subgraphs(self) -> list[Subgraph]:
        if self.model.Version() != _SCHEMA_VERSION:
            raise InputError(f"its schema is version {self.model.Version()}, not {_SCHEMA_VERSION}")
        if not self.model.SubgraphsLength():
            raise InputError("it holds no graph")
        buffers = dict(enumerate(map(self.buffer, self.tables(self.model, "Buffers"))))
        kinds = dict(enumerate(map(self.kind, self.tables(self.model, "OperatorCodes"))))
        return [self.subgraph(g, buffers, kinds) for g in self.tables(self.model, "Subgraphs")]

    def subgraph(self, graph: Any, buffers: dict[int, Array], kinds: dict[int, str]) -> Subgraph:
        tensors = {
            index: self.tensor(index, table, buffers[table.Buffer()] if buffers else b"")
            for index, table in enumerate(self.tables(graph, "Tensors"))
        }

        def listed(table: Any, field: str) -> tuple[StoredTensor, ...]:
            return tuple(tensors[index] for index in _vector(table, field))

        operators = tuple(
            StoredOperator(
                index,
                kinds[table.OpcodeIndex()],
                tuple(None if i == -1 else tensors[i] for i in _vector(table, "Inputs")),
                listed(table, "Outputs"),
                *self.options(table),
            )
            for index, table in enumerate(self.tables(graph, "Operators"))
        )
        return Subgraph(listed(graph, "Inputs"), listed(graph, "Outputs"), operators)

    def tables(self, table: Any, field: str) -> list[Any]:
        """Each takes some bytes of the file, so a count beyond those is refused at once."""
        length = getattr(table, f"{field}Length")()
        self.tables_left -= length
        if self.tables_left < 0:
            raise IndexError(field)
        return [getattr(table, field)(i) for i in range(length)]

    def buffer(self, table: Any) -> Array:
        """The bytes, which large models keep behind the flatbuffer and find by an offset."""
        if table.Offset() > 1:
            return np.frombuffer(self.contents, np.uint8, table.Size(), table.Offset())
        return _vector(table, "Data")

    def kind(self, table: Any) -> str:
        """The runtimes take the larger of two fields. The schema's accessor prefers the old."""
        slot = table._tab.Offset(_BUILTIN_CODE_SLOT)
        [newer] = struct.unpack_from("<i", self.contents, table._tab.Pos + slot) if slot else [0]
        code = max(newer, table.DeprecatedBuiltinCode())
        if self.operator_names.get(code) == "CUSTOM":
            return f"CUSTOM {_text(table.CustomCode())[:100]!r}"
        return self.operator_names.get(code, f"builtin operator {code}")

    def tensor(self, index: int, table: Any, buffer: Any) -> StoredTensor:
        type = self.type_names.get(table.Type(), f"type {table.Type()}").lower()
        declared, q = _vector(table, "Shape"), table.Quantization()
        if len(declared) > MAX_RANK or declared.min(initial=0) < ANY_SIZE:
            raise InputError(f"tensor {index} must have up to {MAX_RANK} axes, all of known size")
        # The oldest converters left the batch's size open in the shape itself.
        shape = tuple(map(abs, declared.tolist()))
        signature = _vector(table, "ShapeSignature")
        require_size(f"tensor {index}", math.prod(shape))
        data, packed = None, ""
        if len(buffer) and (table.Sparsity() or (q and q.DetailsType())):
            packed = "sparse" if table.Sparsity() else "quantized in blocks"
        elif type == "int4" and len(buffer) == (math.prod(shape) + 1) // 2 and len(buffer):
            nibbles = np.stack([buffer << 4, buffer], axis=1).view(np.int8) >> 4
            data, packed = nibbles.ravel()[: math.prod(shape)].reshape(shape), type
        elif len(buffer) and type not in NUMPY_TYPES:
            packed = type
        elif type in NUMPY_TYPES and (len(buffer) or 0 in shape):
            needed = math.prod(shape) * np.dtype(type).itemsize
            if len(buffer) != needed:
                raise InputError(f"tensor {index} needs {needed} bytes, but has {len(buffer)}")
            data = np.require(np.frombuffer(buffer, type).reshape(shape), requirements="A")
        scale, zero_point = (_vector(q, f) if q else np.empty(0) for f in ("Scale", "ZeroPoint"))
        return StoredTensor(
            *(index, _text(table.Name()), type, shape),
            *(scale, zero_point, q.QuantizedDimension() if q else 0, data),
            tuple((signature if len(signature) == len(shape) else declared).tolist()),
            packed,
            bool(table.IsVariable()),
        )

    def options(self, operator: Any) -> tuple[str, dict[str, Any]]:
        stored = operator.BuiltinOptions()
        name = self.option_names.get(operator.BuiltinOptionsType(), "")
        if stored is None or name in ("", "NONE"):
            return "", {}
        table = _declared(name)()
        table.Init(stored.Bytes, stored.Pos)
        fields = (field for field in _OPTIONS.split() if hasattr(table, field))
        return name, {field.removesuffix("AsNumpy"): getattr(table, field)() for field in fields}


def _names(enumeration: type) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if not name.startswith("_")}


def _vector(table: Any, field: str) -> Array:
    vector = getattr(table, f"{field}AsNumpy")()
    return vector if isinstance(vector, np.ndarray) else np.empty(0, np.int32)


def _text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")
