"""Questions about the messages that an .onnx file is made of."""

from collections.abc import Iterable, Iterator
from typing import Any

from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

from ....arrays import Array
from ....errors import InputError

MICROSOFT = "com.microsoft"
# The types that ONNX Runtime can hand over as arrays of numbers, by NumPy's names.
TYPES: dict[int, str] = {
    TensorProto.FLOAT: "float32",
    TensorProto.DOUBLE: "float64",
    **{
        TensorProto.DataType.Value(name.upper()): name
        for name in ("bool", "float16", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)))
    },
}


def type_name(data_type: int) -> str:
    """NumPy's name for a tensor's type, or else ONNX's."""
    names = {number: name.lower() for name, number in TensorProto.DataType.items() if number}
    return TYPES.get(data_type) or names.get(data_type, "not a tensor")


def values_of(tensor: TensorProto) -> Array:
    try:
        return numpy_helper.to_array(tensor)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"constant {tensor.name!r} is damaged: {error}") from error


def attributes(node: NodeProto) -> dict[str, Any]:
    try:
        return {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
    except ValueError as error:
        raise InputError(f"an attribute of {node.op_type} is damaged") from error


def inputs(node: NodeProto, count: int) -> list[str]:
    """The names of its first `count` inputs. One that is left out has the empty name."""
    return [*node.input, *[""] * count][:count]


def reads(node: NodeProto) -> list[str]:
    """Its inputs, and the tensors from outside that its branches or its loop's body use."""
    names = list(filter(None, node.input))
    for graph in subgraphs(node):
        own = {entry.name for entry in graph.input} | {entry.name for entry in graph.initializer}
        own |= {name for inner in graph.node for name in inner.output}
        used = [name for inner in graph.node for name in reads(inner)]
        names += [name for name in (*used, *(y.name for y in graph.output)) if name not in own]
    return names


def writes(node: NodeProto) -> list[str]:
    return list(filter(None, node.output))


def writers(nodes: Iterable[NodeProto]) -> dict[str, NodeProto]:
    return {name: node for node in nodes for name in writes(node)}


def kinds(nodes: Iterable[NodeProto]) -> Iterator[str]:
    """The operators of `nodes` and of all that is nested in them."""
    for node in nodes:
        yield node.op_type
        for graph in subgraphs(node):
            yield from kinds(graph.node)


def subgraphs(node: NodeProto) -> list[GraphProto]:
    return [entry.g for entry in node.attribute if entry.HasField("g")]


def graphs_in(graph: GraphProto) -> Iterator[GraphProto]:
    """Itself, and all that are nested in it."""
    yield graph
    for node in graph.node:
        for inner in subgraphs(node):
            yield from graphs_in(inner)
