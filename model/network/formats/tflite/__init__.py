"""Networks in .tflite files."""

from dataclasses import replace

from ....errors import InputError
from ...graph import Network, Node, blaming
from ...settings import Settings
from .schema import NUMPY_TYPES, read_subgraphs
from .translation import Translation


class TfliteNetwork(Network):
    profiles = ("tflite-micro", "litert", "tflite-legacy")
    defaults, static = 2, True

    def __init__(self, contents: bytes, name: str) -> None:
        self.contents, self.name = contents, name
        with blaming(name):
            self.subgraphs = read_subgraphs(contents)
            graph = self.subgraphs[0]
            if not (graph.inputs and graph.outputs and graph.operators):
                raise InputError("a network needs an input, an output and an operator")
            for tensor in graph.inputs:
                if tensor.type not in NUMPY_TYPES or not tensor.size:
                    raise InputError(f"its input, {tensor}, is empty or holds no numbers")
        self.inputs = tuple(replace(tensor, data=None) for tensor in graph.inputs)
        self.outputs = graph.outputs

    def nodes(self, settings: Settings) -> list[Node]:
        return Translation(self.contents, self.subgraphs, self.inputs, settings).nodes()

    def __reduce__(self) -> tuple[object, ...]:
        return TfliteNetwork, (self.contents, self.name)
