"""The tapes of several nodes in a row, which run in one go when their shapes come again."""

from collections.abc import Callable, Mapping, Sequence
from operator import call
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Array
from .graph import Node
from .results import Layer
from .tape import OffTapeError, Tape

if TYPE_CHECKING:
    from .routine import PlanStep, Routine

Tally = list[int]
"""What each call of a replay gave. Only the places that count overflows mean anything."""
Examiner = Callable[[Node, Sequence[Array]], None]


class Replay:
    """It has a buffer for every tensor, so one thread at a time may use it."""

    def __init__(
        self, routine: Routine, first: int, values: Mapping[int, Array], on_engine: int
    ) -> None:
        """From step `first`, while each can record and has operands like those it last had."""
        self.steps: list[PlanStep] = []
        self._on_engine, self._in_use = on_engine, Lock()
        self._calls: list[Callable[[], int]] = []
        self._layers: dict[int, Layer] = {}
        self._counts: list[tuple[int, int]] = []
        """Places in the tally, and the indices of their layers."""
        self._products: list[tuple[Node, Sequence[Array]]] = []

        buffers: dict[int, Array] = {}
        self._given: list[tuple[int, Array]] = []
        for step in routine.steps[first:]:
            new = {i: np.array(values[i], order="C") for i in step.reads if i not in buffers}
            buffers |= new
            if (outputs := self._record(step, [buffers[i] for i in step.reads])) is None:
                break
            buffers |= {index: outputs[position] for position, index in step.writes}
            self._given += [(i, x) for i, x in new.items() if i not in routine.constants]

        spent = {index for step in self.steps for index in step.spent}
        written = [index for step in self.steps for _, index in step.writes]
        self._wanted = [(i, buffers[i]) for i in written if routine.keeps_tensors or i not in spent]
        self._spent = list(spent.difference(written))
        self.kept = written if routine.keeps_tensors else []
        """The tensors that it leaves for the run to keep."""

    def _record(self, step: PlanStep, operands: list[Array]) -> Sequence[Array] | None:
        known, tape = step.precedent, Tape()
        if not (known and known.covers(operands, self._on_engine)):
            return None
        known.tried = True
        if (outputs := step.record(tape, operands, known)) is None:
            return None
        self.steps.append(step)
        self._layers |= {layer.index: layer.repeated(1) for layer in known.layers}
        for place, node in tape.counts.items():
            self._counts.append((len(self._calls) + place, (node or step.node).index))
        self._calls += tape.calls
        for node, _ in tape.inner:
            self._layers[node.index].on = "model"
        nodes = (step.node, operands), *tape.inner
        self._products += [(node, own) for node, own in nodes if self._layers[node.index].macs]
        return outputs

    def suits(self, values: Mapping[int, Array], on_engine: int) -> bool:
        for index, buffer in self._given:
            if values[index].shape != buffer.shape:
                return False
        return on_engine == self._on_engine

    def run(self, values: dict[int, Array], examine: Examiner | None) -> Tally | None:
        """Take `values` past its steps. It gives None, and changes nothing, if it cannot."""
        if not self._in_use.acquire(False):
            return None
        try:
            for index, buffer in self._given:
                buffer[...] = values[index]
            tally = list(map(call, self._calls))
            for node, operands in self._products if examine else ():
                examine(node, operands)  # type: ignore[misc]
            for index, buffer in self._wanted:
                values[index] = buffer.copy()
        except OffTapeError:
            return None
        finally:
            self._in_use.release()
        for index in self._spent:
            del values[index]
        return tally

    def layers(self, tallies: Sequence[Tally]) -> dict[int, Layer]:
        """The figures of so many runs, by the layers' indices."""
        layers = {index: layer.repeated(len(tallies)) for index, layer in self._layers.items()}
        for tally in tallies:
            for place, index in self._counts:
                if tally[place]:
                    layers[index].overflowed += tally[place]
        return layers
