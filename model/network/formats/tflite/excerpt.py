"""One operator of a .tflite file as a file of its own, which is how a runtime gets it."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

import numpy as np

from ....errors import InputError
from .schema import DAMAGED, StoredOperator, StoredTensor


class Excerpts:
    """`schema` is the runtime's own, so that it keeps every field that the runtime knows."""

    def __init__(self, contents: bytes, schema: Any) -> None:
        self._contents, self._schema = contents, schema
        try:
            self._model = schema.ModelT.InitFromObj(schema.Model.GetRootAs(contents, 0))
        except DAMAGED as error:
            raise InputError("the file is truncated or damaged") from error

    def of(self, op: StoredOperator, operands: Sequence[StoredTensor], calls: bool) -> bytes:
        """Its inputs are `operands`. If the operator `calls` subgraphs, they come along."""
        import flatbuffers

        whole, schema = self._model, self._schema
        model, graph = schema.ModelT(), schema.SubGraphT()
        model.version, model.operatorCodes, model.buffers = whole.version, [], [schema.BufferT()]
        graph.tensors, known = [], {t.index: t for t in op.inputs if t}

        def buffer(data: Any) -> int:
            if data is None or not len(data):
                return 0
            model.buffers.append(schema.BufferT())
            model.buffers[-1].data = data
            return len(model.buffers) - 1

        def tensor(stored: Any) -> Any:
            made, old = copy(stored), whole.buffers[stored.buffer]
            made.buffer = buffer(self._behind(old.offset, old.size) if old.offset > 1 else old.data)
            return made

        def own_tensor(index: int) -> Any:
            made = tensor(whole.subgraphs[0].tensors[index])
            if made.shape is not None:
                made.shape = np.abs(made.shape)
            if given := known.get(index):
                made.shape = list(given.shape)
                if given.data is not None and not made.buffer and given not in operands:
                    made.buffer = buffer(np.frombuffer(given.data.tobytes(), np.uint8))
            return made

        tensor_at = _numbering(graph.tensors, own_tensor)
        code_at = _numbering(model.operatorCodes, whole.operatorCodes.__getitem__)

        def operator(stored: Any) -> Any:
            made = copy(stored)
            made.opcodeIndex = code_at(stored.opcodeIndex)
            if made.largeCustomOptionsOffset > 1:
                place = made.largeCustomOptionsOffset, made.largeCustomOptionsSize
                made.customOptions, made.largeCustomOptionsOffset = self._behind(*place), 0
            return made

        try:
            graph.operators = [operator(whole.subgraphs[0].operators[op.index])]
            for field in ("inputs", "outputs", "intermediates"):
                if (indices := getattr(graph.operators[0], field)) is not None:
                    places = [i if i < 0 else tensor_at(i) for i in indices]
                    setattr(graph.operators[0], field, places)
            graph.inputs = [tensor_at(t.index) for t in operands]
            graph.outputs = graph.operators[0].outputs
            model.subgraphs = [graph, *map(copy, whole.subgraphs[1:] if calls else [])]
            for called in model.subgraphs[1:]:
                called.tensors = list(map(tensor, called.tensors or []))
                called.operators = list(map(operator, called.operators or []))
            builder = flatbuffers.Builder()
            builder.Finish(model.Pack(builder), b"TFL3")
        except DAMAGED as error:
            raise InputError("the file is truncated or damaged") from error
        return bytes(builder.Output())

    def _behind(self, offset: int, size: int) -> Any:
        return np.frombuffer(self._contents, np.uint8, size, offset)


def _numbering(kept: list[Any], make: Callable[[int], Any]) -> Callable[[int], int]:
    """From an old index to a place in `kept`, where the thing is put when first asked for."""
    places: dict[int, int] = {}

    def place(index: int) -> int:
        if index not in places:
            places[index] = len(kept)
            kept.append(make(index))
        return places[index]

    return place
