"""Networks in .tflite files."""

from collections.abc import Sequence
from dataclasses import replace

from ....errors import InputError
from ...graph import ANY_SIZE, Network, Node, blaming
from ...settings import Settings
from .schema import NUMPY_TYPES, StoredTensor, read_subgraphs
from .translation import Translation


class TfliteNetwork(Network):
    profiles = ("tflite-micro", "litert", "tflite-legacy")
    defaults, static = 2, True

    def __init__(self, contents: bytes, name: str, shapes: Sequence[tuple[int, ...]] = ()) -> None:
        """`shapes` are those of the inputs, if not the file's."""
        self.contents, self.name = contents, name
        with blaming(name):
            self.subgraphs = read_subgraphs(contents)
            graph = self.subgraphs[0]
            if not (graph.inputs and graph.outputs and graph.operators):
                raise InputError("a network needs an input, an output and an operator")
            for tensor in graph.inputs:
                if tensor.type not in NUMPY_TYPES or not tensor.size:
                    raise InputError(f"its input, {tensor}, is empty or holds no numbers")
        self._shapes = list(shapes) or [tensor.shape for tensor in graph.inputs]
        self.inputs = tuple(
            replace(tensor, shape=shape, data=None)
            for tensor, shape in zip(graph.inputs, self._shapes, strict=True)
        )
        self.outputs = graph.outputs
        # What one inference writes to a variable, the next must read.
        if any(op.kind == "VAR_HANDLE" for op in graph.operators):
            self.most_at_once = 1

    def nodes(self, settings: Settings) -> list[Node]:
        return Translation(self, settings).nodes()

    def resized(self, shapes: Sequence[tuple[int, ...]]) -> Network:
        """The batch keeps its size, since samples go through one inference after another."""
        wanted = list(map(_resized, self.subgraphs[0].inputs, shapes, strict=True))
        if wanted == self._shapes:
            return self
        network = TfliteNetwork(self.contents, self.name, wanted)
        network.crash_of = self.crash_of
        return network

    def __reduce__(self) -> tuple[object, ...]:
        return TfliteNetwork, (self.contents, self.name, self._shapes)


def _resized(tensor: StoredTensor, given: tuple[int, ...]) -> tuple[int, ...]:
    open_sizes, sizes = tensor.signature[1:], given[len(given) + 1 - len(tensor.shape) :]
    fits = len(sizes) == len(open_sizes) and all(
        size > 0 and declared in (size, ANY_SIZE)
        for size, declared in zip(sizes, open_sizes, strict=True)
    )
    return (*tensor.shape[:1], *sizes) if fits else tensor.shape
