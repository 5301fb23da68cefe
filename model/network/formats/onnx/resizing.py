"""Resize in the layout in which ONNX Runtime would run it.

Between quantized convolutions the runtime puts the channels last. qmac turns that rewrite off,
since it renames the tensors, and only a Resize that interpolates can tell: with the channels last
it has other kernels, which round differently and alone take codes in the cubic mode.
"""

from onnx import GraphProto, NodeProto

from ....arrays import Array
from .protos import attributes, graphs_in, values_of
from .rewriting import NodeWriter, rewrite

_CHANNELS_LAST, _CHANNELS_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]


def interpolations(graph: GraphProto) -> list[NodeProto]:
    """At any depth."""
    nodes = (node for inner in graphs_in(graph) for node in inner.node if node.op_type == "Resize")
    return [node for node in nodes if attributes(node).get("mode", b"nearest") != b"nearest"]


def follow_layout(graph: GraphProto, moved: GraphProto) -> None:
    """Put the channels last around each Resize for which `moved`, the same graph, has them so."""
    twins = {node.name: node for node in interpolations(moved)}
    reordered = {tensor.name: tensor for inner in graphs_in(moved) for tensor in inner.initializer}

    def channels_last(node: NodeProto, s: NodeWriter) -> None:
        twin, (x, *extents) = twins.get(node.name, node), node.input
        if twin.input[1:] == extents and attributes(twin) == attributes(node):
            return
        given: list[str | Array] = []
        for own, theirs in zip(extents, twin.input[1:], strict=True):
            if own == theirs:
                given.append(own)
            elif theirs in reordered:
                given.append(values_of(reordered[theirs]))
            else:
                is_region = not given and len(extents) > 1  # which has starts, and then ends
                ends = [4 + axis for axis in _CHANNELS_LAST if is_region]
                given.append(s.Gather(own, _CHANNELS_LAST + ends))
        y = s.Resize(s.Transpose(x, perm=_CHANNELS_LAST), *given, **attributes(twin))
        s.give(node.output[0], s.Transpose(y, perm=_CHANNELS_FIRST))

    rewrite(graph, "Resize", channels_last)
