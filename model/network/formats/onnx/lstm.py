"""DynamicQuantizeLSTM as the nodes that it is made of, so that its integer products are qmac's.

ONNX Runtime quantizes the whole sequence at once, and multiplies it by W. At each step it quantizes
the last output, multiplies that by R, and adds the two. The gates are float arithmetic.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper

from ....arrays import Array
from .protos import MICROSOFT, attributes, inputs, values_of
from .recurrence import LOGISTIC, RAMP, TANH, Activation, Cell, Recurrence
from .rewriting import NO_MACS, NodeWriter

STEPS = "LstmSteps"
"""qmac's node for the steps. Its operands and bodies are those of a `Recurrence`."""
_W, _R = (1, 8, 9), (2, 10, 11)  # the places of their codes, scales and zero points
_BACKWARDS = {b"forward": (False,), b"reverse": (True,), b"bidirectional": (False, True)}
_USUAL_ACTIVATIONS = [b"sigmoid", b"tanh", b"tanh"]
ACTIVATIONS = {
    b"tanh": Activation(TANH),
    b"sigmoid": Activation(LOGISTIC),
    b"relu": Activation(RAMP),
}


def take_apart(node: NodeProto, s: NodeWriter, constants: Mapping[str, TensorProto]) -> None:
    """It writes nothing, which leaves the node whole, unless the weights are sound constants."""
    names, settings = inputs(node, 12), attributes(node)
    if not all(names[place] in constants for place in (*_W, *_R)):
        return
    w, r = ([values_of(constants[names[place]]) for place in places] for places in (_W, _R))
    x, _, _, _, lengths, first_h, first_c, *_ = names
    ways, used = range(len(_BACKWARDS[settings.get("direction", b"forward")])), x
    width = settings.get("hidden_size", 0)
    if not (_suit(w, len(ways), width) and _suit(r, len(ways), width) and r[0].shape[1] == width):
        return
    if lengths:  # the steps past the longest sequence do not count towards the scale
        used = s.Slice(x, [0], s.Cast(s.ReduceMax(lengths), to=TensorProto.INT64))
    terms = [_product(s, used, w, way) for way in ways]

    products = s.inner()
    hs = [products.input(TensorProto.FLOAT) for _ in ways]
    optional = {"lengths": lengths, "h": first_h, "c": first_c}
    steps = helper.make_node(
        STEPS,
        [x, *terms, *filter(None, optional.values())],
        [*node.output, "", "", ""][:3],
        products=products.graph(*(_product(products, hs[way], r, way) for way in ways)),
        gates=_gates(s.inner(), node, r[0].shape),
        given=" ".join(role for role, name in optional.items() if name),
    )
    s.nodes.append(steps)


def recurrence(node: NodeProto, constants: Mapping[str, TensorProto]) -> Recurrence:
    """The operator of a `STEPS` node."""
    settings = attributes(node)
    [gates] = settings["gates"].node
    return Recurrence(
        backwards=_BACKWARDS[attributes(gates).get("direction", b"forward")],
        given=tuple(settings["given"].decode().split()),
        gives_y=bool(node.output[0]),
        cell=_cell(gates, constants),
    )


def _suit(weights: list[Array], ways: int, width: int) -> bool:
    codes = weights[0]
    has_each_way = all(part.shape[:1] == (ways,) for part in weights)
    return has_each_way and codes.ndim == 3 and codes.shape[2] == 4 * width


def _gates(s: NodeWriter, node: NodeProto, r_shape: tuple[int, ...]) -> GraphProto:
    """A float LSTM of one step, so that they round as the runtime's do.

    It only copies the sums, which it gets as its W: its input is the identity, and its R is 0.
    """
    ways, width, gates = r_shape
    identity, sums, c = (s.input(TensorProto.FLOAT) for _ in range(3))
    going, no_r = s.input(TensorProto.INT32), np.zeros((ways, gates, width), np.float32)
    _, _, _, bias, _, _, _, peepholes = inputs(node, 8)
    given = identity, sums, no_r, bias, going, "", c, peepholes
    _, h, c = s.LSTM(*given, **attributes(node), doc_string=NO_MACS, outputs=3)
    return s.graph(h, c)


def _cell(gates: NodeProto, constants: Mapping[str, TensorProto]) -> Cell | None:
    settings, (_, _, no_r, bias, _, _, _, peepholes) = attributes(gates), inputs(gates, 8)
    ways, _, width = constants[no_r].dims
    if not (activations := _activations(settings, ways)):
        return None
    if any(name and name not in constants for name in (bias, peepholes)):
        return None
    return Cell(
        values_of(constants[bias]) if bias else np.zeros((ways, 8 * width), np.float32),
        values_of(constants[peepholes]) if peepholes else np.zeros((ways, 0), np.float32),
        settings.get("clip", np.finfo(np.float32).max),
        bool(settings.get("input_forget")),
        activations,
    )


def _activations(settings: dict[str, Any], ways: int) -> list[Activation] | None:
    """None unless all are among those that Keras and PyTorch use."""
    names = [name.lower() for name in settings.get("activations", _USUAL_ACTIVATIONS * ways)]
    alphas, betas = (iter(settings.get(f"activation_{n}", [])) for n in ("alpha", "beta"))
    if not {*names} <= {*ACTIVATIONS, b"hardsigmoid"}:
        return None
    return [
        ACTIVATIONS.get(name) or Activation(RAMP, next(alphas, 0.2), next(betas, 0.5), top=1)
        for name in names
    ]


def _product(s: NodeWriter, reals: str, weights: list[Array], way: int) -> str:
    name: str = s.DynamicQuantizeMatMul(reals, *(part[way] for part in weights), domain=MICROSOFT)
    return name
