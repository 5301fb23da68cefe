"""DynamicQuantizeLSTM as the nodes that it is made of, so that its integer products are qmac's.

ONNX Runtime quantizes the whole sequence at once, and multiplies it by W. At each step it quantizes
the last output, multiplies that by R, and adds the two. The gates are float arithmetic.
"""

from collections.abc import Mapping

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto

from ....arrays import Array
from .protos import MICROSOFT, attributes, inputs, values_of
from .rewriting import NO_MACS, NodeWriter, rewrite

_W, _R = (1, 8, 9), (2, 10, 11)  # the places of their codes, scales and zero points
_BACKWARDS = {b"forward": [False], b"reverse": [True], b"bidirectional": [False, True]}


def take_lstms_apart(graph: GraphProto) -> None:
    rewrite(graph, "DynamicQuantizeLSTM", _lstm)


def _lstm(node: NodeProto, s: NodeWriter, constants: Mapping[str, TensorProto]) -> None:
    names, settings = inputs(node, 12), attributes(node)
    if not all(names[place] in constants for place in (*_W, *_R)):
        return
    w, r = ([values_of(constants[names[place]]) for place in places] for places in (_W, _R))
    x, _, _, _, lengths, first_h, first_c, *_ = names
    y, last_h, last_c = [*node.output, "", "", ""][:3]
    backwards, width = _BACKWARDS[settings.get("direction", b"forward")], settings["hidden_size"]

    steps, batch = (s.Gather(s.Shape(x), [axis]) for axis in (0, 1))
    lengths = s.Cast(lengths, to=TensorProto.INT64) if lengths else s.Expand(steps, batch)
    longest = s.Cast(s.ReduceMax(s.Cast(lengths, to=TensorProto.INT32)), to=TensorProto.INT64)
    x_terms = [
        _product(s, s.Slice(s.ReverseSequence(x, lengths) if back else x, [0], longest), w, way)
        for way, back in enumerate(backwards)
    ]
    zeros = s.ConstantOfShape(s.Concat([len(backwards)], batch, [width], axis=0))
    hs = [s.Gather(first_h or zeros, way) for way in range(len(backwards))]
    state = [s.Cast(lengths, to=TensorProto.INT32), first_c or zeros, zeros, zeros, *hs]
    identity = s.EyeLike(s.ConstantOfShape(s.Concat(batch, batch, axis=0)))
    body = _one_step(s.inner(), node, r, s.Reshape(identity, s.Concat([1], batch, batch, axis=0)))
    results = s.Scan(
        *state, *x_terms, body=body, num_scan_inputs=len(hs), outputs=len(state) + len(hs)
    )

    s.give(last_h, results[2])
    s.give(last_c, results[3])
    if y:
        padding = s.ConstantOfShape(s.Concat(s.Sub(steps, longest), batch, [width], axis=0))
        ys = [s.Concat(each, padding, axis=0) for each in results[len(state) :]]
        ys = [s.ReverseSequence(h, lengths) if back else h for h, back in zip(ys, backwards)]  # noqa: B905
        s.give(y, s.Concat(*(s.Reshape(each, [0, 1, -1, width]) for each in ys), axis=1))


def _one_step(s: NodeWriter, node: NodeProto, r: list[Array], identity: str) -> GraphProto:
    """For all directions together. A sequence that has ended gives zeros, and keeps its last state.

    The gates are a float LSTM of one step, so they round as the runtime's do. It only copies the
    sums, which it is given as its W: its input is an identity matrix, and its R is zero.
    """
    ways, width, gates = r[0].shape
    left = s.input(TensorProto.INT32)
    c, last_h, last_c = (s.input(TensorProto.FLOAT) for _ in range(3))
    hs, x_terms = ([s.input(TensorProto.FLOAT) for _ in range(ways)] for _ in range(2))

    sums = [s.Add(x_terms[way], _product(s, hs[way], r, way)) for way in range(ways)]
    as_w = s.Concat(*(s.Reshape(s.Transpose(each), [1, gates, -1]) for each in sums), axis=0)
    going = s.Greater(left, np.int32(0))
    _, _, _, bias, _, _, _, peepholes = inputs(node, 8)
    no_r, lengths = np.zeros((ways, gates, width), np.float32), s.Cast(going, to=TensorProto.INT32)
    given = identity, as_w, no_r, bias, lengths, "", c, peepholes
    _, h, c = s.LSTM(*given, **attributes(node), doc_string=NO_MACS, outputs=3)

    going = s.Reshape(going, [-1, 1])
    last_h, last_c = s.Where(going, h, last_h), s.Where(going, c, last_c)
    # Ended sequences still count towards the scale. The runtime reads them from Y if it has one.
    hs, ys = (
        [s.Gather(each, way) for way in range(ways)]
        for each in (h if node.output[0] else last_h, h)
    )
    return s.graph(s.Sub(left, np.int32(1)), c, last_h, last_c, *hs, *ys)


def _product(s: NodeWriter, reals: str, weights: list[Array], way: int) -> str:
    name: str = s.DynamicQuantizeMatMul(reals, *(part[way] for part in weights), domain=MICROSOFT)
    return name
