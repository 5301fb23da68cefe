"""Reading a .tflite file, through the published schema."""

import math
import struct
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Array, require_size
from ...errors import InputError
from ..graph import Network, Operator, Tensor

MAX_FILE_BYTES = 1 << 31
MAX_RANK = 8
_SCHEMA_VERSION = 3
_READABLE_TYPES = ("int8", "uint8", "int32", "int64", "float32")
_OPTIONS = """
    Axis BeginMask Beta DilationHFactor DilationWFactor EllipsisMask EndMask FilterHeight
    FilterWidth FusedActivationFunction KeepDims NewAxisMask Offset Padding ShrinkAxisMask StrideH
    StrideW WeightsFormat
"""
# What following an offset that leads outside the file, or to nonsense, raises.
_DAMAGED = (struct.error, LookupError, ValueError, TypeError, AttributeError, OverflowError)


def load_network(path: Path | str) -> Network:
    """The first subgraph of a .tflite file. Whether its operators can run is `Plan`'s to say."""
    path = Path(path)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than the limit of 2 GiB")
        contents = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    return parse_network(contents, path.name)


def parse_network(contents: bytes, name: str = "the network") -> Network:
    """As `load_network`, from the file's bytes."""
    if contents[4:8] != b"TFL3":
        raise InputError(f"{name} is not a .tflite file: it does not carry the mark TFL3")
    try:
        return _Reader(contents).network(name)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except _DAMAGED as error:
        raise InputError(f"{name} is truncated or damaged: it is no whole .tflite file") from error


class _Reader:
    def __init__(self, contents: bytes) -> None:
        import tflite  # slow to import, so only for those who read a file

        self.schema, self.contents = tflite, contents
        self.model = tflite.Model.GetRootAs(contents)
        self.type_names = _names(tflite.TensorType)
        self.operator_names = _names(tflite.BuiltinOperator)
        self.option_names = _names(tflite.BuiltinOptions)

    def network(self, name: str) -> Network:
        if self.model.Version() != _SCHEMA_VERSION:
            raise InputError(f"its schema is version {self.model.Version()}, not {_SCHEMA_VERSION}")
        if not self.model.SubgraphsLength():
            raise InputError("it holds no graph")
        graph = self.model.Subgraphs(0)
        buffers = dict(enumerate(map(self.buffer, _tables(self.model, "Buffers"))))
        kinds = dict(enumerate(map(self.kind, _tables(self.model, "OperatorCodes"))))
        tensors = {
            index: self.tensor(index, table, buffers[table.Buffer()] if buffers else b"")
            for index, table in enumerate(_tables(graph, "Tensors"))
        }

        def listed(table: Any, field: str) -> tuple[Tensor, ...]:
            return tuple(tensors[index] for index in _vector(table, field).tolist())

        operators = tuple(
            Operator(
                index,
                kinds[table.OpcodeIndex()],
                tuple(None if i == -1 else tensors[i] for i in _vector(table, "Inputs").tolist()),
                listed(table, "Outputs"),
                self.options(table),
            )
            for index, table in enumerate(_tables(graph, "Operators"))
        )
        return Network(name, listed(graph, "Inputs"), listed(graph, "Outputs"), operators)

    def buffer(self, table: Any) -> Any:
        """The bytes, which large models keep behind the flatbuffer and find by an offset."""
        if table.Offset() > 1:
            return np.frombuffer(self.contents, np.uint8, table.Size(), table.Offset())
        return _vector(table, "Data")

    def kind(self, table: Any) -> str:
        code = table.BuiltinCode()
        if code == self.schema.BuiltinOperator.CUSTOM:
            return f"CUSTOM {_text(table.CustomCode())[:100]!r}"
        return self.operator_names.get(code, f"builtin operator {code}")

    def tensor(self, index: int, table: Any, buffer: Any) -> Tensor:
        type = self.type_names.get(table.Type(), f"type {table.Type()}").lower()
        shape, q = tuple(_vector(table, "Shape").tolist()), table.Quantization()
        if len(shape) > MAX_RANK or min(shape, default=0) < 0:
            raise InputError(f"tensor {index} must have up to {MAX_RANK} axes, all of known size")
        require_size(f"tensor {index}", math.prod(shape))
        if table.Sparsity():
            raise InputError(f"tensor {index} is sparse, which is not supported")
        data = None
        if type in _READABLE_TYPES and (len(buffer) or 0 in shape):
            needed = math.prod(shape) * np.dtype(type).itemsize
            if len(buffer) != needed:
                raise InputError(f"tensor {index} needs {needed} bytes, but has {len(buffer)}")
            data = np.frombuffer(bytes(buffer), type).reshape(shape)
        scale, zero_point = (_vector(q, f) if q else np.empty(0) for f in ("Scale", "ZeroPoint"))
        axis = q.QuantizedDimension() if q else 0
        return Tensor(index, _text(table.Name()), type, shape, scale, zero_point, axis, data)

    def options(self, operator: Any) -> dict[str, Any]:
        stored = operator.BuiltinOptions()
        name = self.option_names.get(operator.BuiltinOptionsType(), "")
        if stored is None or not hasattr(self.schema, name):
            return {}
        table = getattr(self.schema, name)()
        table.Init(stored.Bytes, stored.Pos)
        return {f: getattr(table, f)() for f in _OPTIONS.split() if hasattr(table, f)}


def _names(enumeration: type) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if not name.startswith("_")}


def _tables(table: Any, field: str) -> list[Any]:
    return [getattr(table, field)(i) for i in range(getattr(table, f"{field}Length")())]


def _vector(table: Any, field: str) -> Array:
    vector = getattr(table, f"{field}AsNumpy")()
    return vector if isinstance(vector, np.ndarray) else np.empty(0, np.uint8)


def _text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")
