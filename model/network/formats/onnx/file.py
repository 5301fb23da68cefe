"""An .onnx file and its external data as one model in memory."""

import math
from collections.abc import Iterator, MutableSequence
from pathlib import Path

from google.protobuf.message import DecodeError, Message
from onnx import ModelProto, TensorProto, TypeProto

from ....arrays import require_size
from ....errors import InputError

MAX_BYTES = 1 << 30
"""For the file and its external data together."""


def load_model(path: Path) -> ModelProto:
    model = ModelProto()
    try:
        size = _require_small(path.stat().st_size)
        model.ParseFromString(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror or error}") from error
    except DecodeError as error:
        raise InputError("it is not a whole .onnx file: it is damaged or cut short") from error
    if not (model.graph.node and model.graph.output and model.opset_import):
        raise InputError("it is not a whole .onnx file: it lacks nodes, outputs or an opset")

    external = []
    for tensor in _tensors(model):
        require_size(f"tensor {tensor.name!r}", math.prod(tensor.dims))
        if tensor.data_location == TensorProto.EXTERNAL:
            external.append((tensor, *_place(tensor, path)))
    _require_small(size + sum(length for *_, length in external))
    for tensor, file, offset, length in external:
        _embed(tensor, file, offset, length)
    return model


def _require_small(size: int) -> int:
    if size > MAX_BYTES:
        raise InputError(f"it holds {size:,} bytes; the limit is {MAX_BYTES:,}")
    return size


def _tensors(message: Message) -> Iterator[TensorProto]:
    """Every constant, be it an initializer or an attribute, in any subgraph or function."""
    if isinstance(message, TensorProto):
        yield message
    elif not isinstance(message, TypeProto):
        for field, value in message.ListFields():
            for part in value if isinstance(value, MutableSequence) else [value]:
                if field.type == field.TYPE_MESSAGE:
                    yield from _tensors(part)
                elif field.type == field.TYPE_STRING and isinstance(part, bytes):
                    raise InputError(f"it is damaged: the {field.name} {part[:100]!r} is not text")


def _place(tensor: TensorProto, model: Path) -> tuple[Path, int, int]:
    """The file, offset and length of a tensor's external data."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    subject = f"tensor {tensor.name!r} has its data in {location!r}"
    try:
        named = model.parent / location
        file = named.resolve()
        # A download cache keeps a model and its data as links into one other folder.
        cached = named.parent == model.parent and file.parent == model.resolve().parent
        if not (file.is_relative_to(model.parent.resolve()) or cached):
            raise InputError(f"{subject}, which is outside the model's folder")
        if not file.is_file():
            raise InputError(f"{subject}, but there is no such file beside the model")
        size, offset = file.stat().st_size, int(entries.get("offset", 0))
        length = int(entries.get("length", size - offset))
    except InputError:
        raise
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{subject}, by an entry that cannot be used: {error}") from error
    if min(offset, length) < 0 or offset + length > size:
        raise InputError(
            f"{subject}, at bytes {offset:,} to {offset + length:,}, but that file has {size:,}"
        )
    return file, offset, length


def _embed(tensor: TensorProto, file: Path, offset: int, length: int) -> None:
    try:
        with file.open("rb") as data:
            data.seek(offset)
            tensor.raw_data = data.read(length)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror or error}") from error
    tensor.ClearField("data_location")
    tensor.ClearField("external_data")
