"""The steps of an LSTM, each of which multiplies the output of the one before."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from importlib import import_module
from itertools import batched
from typing import Any, NamedTuple

import numpy as np

from ....arrays import Array
from ....errors import InputError
from ...graph import Body
from ...kernels import CENTRED
from ...operators import BodyRunner, ControlFlow, Recorded, Shapes
from ...tape import Tape

_PRODUCTS, _GATES = range(2)  # the bodies
_LARGEST = np.finfo(np.float32).max
_UNITS_TRIED = 4096
_OVERSHOOTS = np.float32(17.482065)  # one of 20 floats whose logistic is over 1 in ONNX Runtime

TANH, LOGISTIC, RAMP = range(3)


class Activation(NamedTuple):
    """A ramp is `slope x + offset`. It is held to `0..top`, and so is a logistic."""

    kind: int
    slope: float = 1
    offset: float = 0
    top: float = np.inf


class Cell(NamedTuple):
    """The constants of gates that can be compiled. Arrays have a row for each direction."""

    bias: Array
    """W's and then R's."""
    peepholes: Array
    """Its rows are empty if there are none."""
    clip: float
    coupled: bool
    """Whether it forgets as much as it takes in."""
    activations: Sequence[Activation]
    """For each direction, those of the gates, of what it takes in, and of its output."""

    def of(self, way: int) -> tuple[Array, Array, np.float32, bool, Array]:
        """As `lstm_loops` takes them."""
        bias = np.add(*self.bias[way].reshape(2, -1))
        functions = np.array(self.activations[3 * way :][:3], np.float32)
        return bias, self.peepholes[way].copy(), np.float32(self.clip), self.coupled, functions


@dataclass(frozen=True, eq=False)
class Recurrence(ControlFlow):
    """The operands are x, its products for each direction, and those that are `given`.

    The outputs are h at every step, the last h and the last c. A sequence that has ended gives
    zeros. One body multiplies each direction's h, and the other is the gates.
    """

    backwards: tuple[bool, ...]
    given: tuple[str, ...]
    """Some of the sequences' `lengths`, the first `h` and the first `c`."""
    gives_y: bool
    cell: Cell | None
    _agrees: list[bool] = field(default_factory=list, init=False, repr=False)
    """Once tried, whether the compiled gates round as the runtime's do here."""

    def run(self, run_body: BodyRunner, *operands: Array) -> Sequence[Array]:
        terms, lengths, h, c, y = self._named([x[0] for x in operands])
        if ((lengths < 0) | (lengths > len(y))).any():
            raise InputError(f"its sequences' lengths must be from 0 to {len(y)}")
        last_h, last_c = np.zeros_like(h), np.zeros_like(c)
        identity = np.eye(len(lengths), dtype=np.float32)[None, None]
        sums = np.zeros((len(terms), *terms[0].shape[1:]), np.float32)
        for step in range(lengths.max(initial=0)):
            going = step < lengths
            [rows] = going.nonzero()
            times = [lengths[rows] - 1 - step if back else step for back in self.backwards]
            for way, product in enumerate(run_body(_PRODUCTS, list(h[:, None]))):
                sums[way, rows] = terms[way][times[way], rows] + product[0, rows]
            sums.clip(-_LARGEST, _LARGEST, out=sums)  # the identity's zeros would make inf a NaN
            given = identity, sums.mT[None], c[None], going.astype(np.int32)[None]
            [h], [c] = run_body(_GATES, given)
            last_h[:, rows], last_c[:, rows] = h[:, rows], c[:, rows]
            for way, time in enumerate(times):
                y[time, way, rows] = h[way, rows]
            # Ended sequences still count towards the scale. The runtime reads them from Y, if any.
            h = h if self.gives_y else last_h
        return y[None], last_h[None], last_c[None]

    def _named(
        self, operands: Sequence[Array]
    ) -> tuple[Sequence[Array], Array, Array, Array, Array]:
        """The products, the lengths, the first h and c, and zeros for h at every step."""
        ways = len(self.backwards)
        if operands[0].ndim != 3:
            raise InputError(f"shape {operands[0].shape} is not (steps, sequences, elements)")
        (steps, batch, _), terms = operands[0].shape, operands[1 : 1 + ways]
        zeros = np.zeros((ways, batch, terms[0].shape[2] // 4), np.float32)
        named = {"lengths": np.full(batch, steps, np.int32), "h": zeros, "c": zeros}
        for role, given in zip(self.given, operands[1 + ways :], strict=False):
            if given.shape != named[role].shape:
                raise InputError(
                    f"its {role} must have shape {named[role].shape}, not {given.shape}"
                )
            named[role] = given
        lengths, h, c = named.values()
        return terms, lengths, h, c, np.zeros((steps, *zeros.shape), np.float32)

    def lengthened(self, before: Shapes, now: Shapes) -> tuple[Fraction, Shapes] | None:
        ways = len(self.backwards)
        given = slice(1 + ways, 1 + ways + len(self.given))
        if before[0][2:] != now[0][2:] or before[given] != now[given] or not before[1][1]:
            return None
        (_, steps, batch, _), (_, taken, _, gates) = now[:2]
        state = ways, batch, gates // 4
        return Fraction(taken, before[1][1]), [(1, steps, *state), (1, *state), (1, *state)]

    def record_bodies(self, tape: Tape, bodies: Sequence[Body], *operands: Array) -> Recorded:
        """One compiled loop for each direction."""
        terms, lengths, h, c, y = self._named([tape.in_order(x)[0] for x in operands])
        loops = import_module(f"{__package__}.lstm_loops")
        if self.cell and not self._agrees:
            self._agrees.append(_gates_agree(self.cell, bodies[_GATES], loops.gates, h.shape[2]))
        if not (self.cell and self._agrees[0]):
            return None
        last_h, last_c = np.empty_like(h), np.empty_like(c)
        for way, nodes in enumerate(batched(bodies[_PRODUCTS].nodes, 3, strict=True)):
            quantizer, dynamic, scaling = list[Any](node.operator for node in nodes)
            codes = np.empty((len(terms[way]), *h.shape[1:]), np.uint8)
            zero_points, centred = np.empty(len(codes), np.uint8), np.empty(codes.shape, CENTRED)
            tape.stand_in_for(nodes[1], codes, zero_points)
            if not (quantizer.has_loop and (w := dynamic.product.layers[0].lend(tape, centred))):
                return None
            tape.stand_in_for(nodes[0])
            tape.count(
                loops.steps,
                (way, self.backwards[way], self.gives_y, lengths),
                (*w, scaling.rows(terms[way].shape[1:])),
                self.cell.of(way),
                (terms[way], h[way], c[way]),
                (codes, zero_points, centred),
                (y, last_h[way], last_c[way]),
            )
            tape.stand_in_for(nodes[2])
        tape.stand_in_for(bodies[_GATES].nodes[0])
        return y[None], last_h[None], last_c[None]


def _gates_agree(cell: Cell, body: Body, gates: Any, width: int) -> bool:
    """To the last bit, on random sums. Another processor or release may round in other places."""
    [node], rng, ways = body.nodes, np.random.default_rng(0), len(cell.bias)
    batch = min(64, -(-_UNITS_TRIED // width))
    sums, c = (rng.standard_normal((ways, batch, n * width), "f4") ** 3 for n in (4, 1))
    sums[:, 0, ::width] = [_OVERSHOOTS - cell.of(way)[0][::width] for way in range(ways)]
    given = np.eye(batch, dtype=np.float32)[None], sums.mT, c, np.ones(batch, np.int32)
    values = dict(zip(body.inputs, given, strict=True))
    runtime: Any = node.operator
    theirs = runtime.run(*(values[tensor] for tensor in node.inputs))
    h = np.empty_like(c)
    for way, row in np.ndindex(ways, batch):
        gates(cell.of(way), sums[way, row], c[way, row], h[way, row])
    return np.array_equal(theirs, [h, c])
