"""Putting several nodes of a graph in the place of one."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from .protos import graphs_in, subgraphs, writes

NO_MACS = "qmac: it multiplies only by 0 and 1"
"""The `doc_string` of a node that is there for the rest of what it does."""


@dataclass
class NodeWriter:
    """`s.Add(a, b)` appends a node, and gives its output's name. Arrays become constants."""

    prefix: str
    taken: set[str]
    constants: list[TensorProto] = field(default_factory=list)
    nodes: list[NodeProto] = field(default_factory=list)
    inputs: list[ValueInfoProto] = field(default_factory=list)

    def __getattr__(self, kind: str) -> Callable[..., Any]:
        def append(*operands: Any, outputs: int = 1, **settings: Any) -> str | list[str]:
            reading = [x if isinstance(x, str) else self._constant(x) for x in operands]
            writing = [self._fresh(kind) for _ in range(outputs)]
            self.nodes.append(helper.make_node(kind, reading, writing, **settings))
            return writing[0] if outputs == 1 else writing

        return append

    def give(self, output: str, value: str) -> None:
        """Have `value` be an output of the node that is replaced, unless it leaves that out."""
        if output:
            self.nodes.append(helper.make_node("Identity", [value], [output]))

    def inner(self) -> NodeWriter:
        """For a body, which takes its `input`s and ends as a `graph`."""
        return replace(self, nodes=[], inputs=[])

    def input(self, type: int) -> str:
        self.inputs.append(helper.make_tensor_value_info(self._fresh("input"), type, None))
        return self.inputs[-1].name

    def graph(self, *outputs: str) -> GraphProto:
        declared = [ValueInfoProto(name=name) for name in outputs]
        return helper.make_graph(self.nodes, self.prefix, self.inputs, declared)

    def _constant(self, values: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(values), self._fresh("constant")))
        return self.constants[-1].name

    def _fresh(self, kind: str) -> str:
        number = 0
        while (name := f"{self.prefix}/{kind}_{number}") in self.taken:
            number += 1
        self.taken.add(name)
        return name


Rule = Callable[[NodeProto, NodeWriter], None]
"""Given a node, it writes what replaces it, or nothing."""


def rewrite(whole: GraphProto, kind: str, rule: Rule) -> None:
    """Apply `rule` to each node of this `kind`, at any depth."""
    graphs = list(graphs_in(whole))
    taken = {
        name for graph in graphs for node in graph.node for name in (*node.input, *node.output)
    }

    def rewrite_in(graph: GraphProto) -> None:
        for place, node in reversed(list(enumerate(graph.node))):
            for inner in subgraphs(node):
                rewrite_in(inner)
            if node.op_type == kind and writes(node):
                rule(node, writer := NodeWriter(writes(node)[0], taken))
                if writer.nodes:
                    graph.initializer.extend(writer.constants)
                    del graph.node[place]
                    for new in reversed(writer.nodes):
                        graph.node.insert(place, new)

    rewrite_in(whole)
