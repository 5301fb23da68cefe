"""The tapes of several nodes in a row, which run in one go when their shapes come again."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import call
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Array
from .examining import SumExaminer, Suspect
from .results import Layer
from .tape import NewShapeError, OffTapeError, Tape

if TYPE_CHECKING:
    from .routine import PlanStep, Routine

Tally = list[int]
"""What each call of a replay gave, and then each measure. Most calls give nothing."""


class Replay:
    """It has a buffer for every tensor, so one thread at a time may use it."""

    def __init__(
        self,
        routine: Routine,
        steps: Sequence[PlanStep],
        values: Mapping[int, Array],
        on_engine: int,
        examiner: SumExaminer | None,
    ) -> None:
        """Of the `steps`, while each can record and has operands like those it last had."""
        self.steps: list[PlanStep] = []
        self._on_engine, self._in_use, self._outdated = on_engine, Lock(), False
        self._layers: dict[int, Layer] = {}
        self._calls: list[Callable[[], int]] = []
        self._counts: list[tuple[int, int]] = []
        """Places in the tally, and the indices of their layers."""
        self._measures: list[Callable[[], int]] = []
        self._measured: list[int] = []
        """The index of each measure's layer."""
        self._suspects: list[Suspect] = []

        buffers = {index: values[index] for index in routine.constants if index in values}
        self._given: list[tuple[int, Array]] = []
        for step in steps:
            new = {i: np.array(values[i], order="C") for i in step.reads if i not in buffers}
            buffers |= new
            if (outputs := self._record(step, [buffers[i] for i in step.reads], examiner)) is None:
                break
            buffers |= {index: outputs[position] for position, index in step.writes}
            self._given += new.items()

        spent = {index for step in self.steps for index in step.spent}
        written = [index for step in self.steps for _, index in step.writes]
        self._wanted = [(i, buffers[i]) for i in written if routine.keeps_tensors or i not in spent]
        self._spent = list(spent.difference(written))
        self.kept = written if routine.keeps_tensors else []
        """The tensors that it leaves for the run to keep."""

    def _record(
        self, step: PlanStep, operands: list[Array], examiner: SumExaminer | None
    ) -> Sequence[Array] | None:
        known, tape = step.precedent, Tape(step.node, measuring=bool(examiner))
        if not (known and known.covers(operands, self._on_engine)):
            return None
        known.tried = True
        if (outputs := step.record(tape, operands, known)) is None:
            return None
        self.steps.append(step)
        self._layers |= {layer.index: layer.times(1) for layer in known.layers}
        for node, _ in tape.inner:
            self._layers[node.index].on = "model"
        self._counts += [(len(self._calls) + place, node.index) for place, node in tape.counts]
        self._calls += tape.calls
        self._measures += [measure for measure, _ in tape.measures]
        self._measured += [node.index for _, node in tape.measures]
        for node, own in ((step.node, operands), *tape.inner):
            operator: Any = node.operator
            first = (x[:1] for x in own)
            multiplies = self._layers[node.index].macs
            if multiplies and examiner and examiner.suspects(operator.multiplications(*first)):
                self._suspects.append((operator, own))
        return outputs

    def suits(self, values: Mapping[int, Array], on_engine: int) -> bool:
        for index, buffer in self._given:
            if values[index].shape != buffer.shape:
                return False
        return on_engine == self._on_engine and not self._outdated

    def run(self, values: dict[int, Array], examiner: SumExaminer | None) -> Tally | None:
        """Take `values` past its steps. It gives None, and changes nothing, if it cannot."""
        if not self._in_use.acquire(False):
            return None
        try:
            for index, buffer in self._given:
                buffer[...] = values[index]
            tally = list(map(call, self._calls))
            if examiner:
                started = time.perf_counter()
                tally += map(call, self._measures)
                if self._suspects:
                    examiner.look_at_pairs(self._suspects)
                examiner.seconds += time.perf_counter() - started
            for index, buffer in self._wanted:
                values[index] = buffer.copy()
        except NewShapeError:
            self._outdated = True
            return None
        except OffTapeError:
            return None
        finally:
            self._in_use.release()
        for index in self._spent:
            del values[index]
        return tally

    def layers(self, tallies: Sequence[Tally]) -> Iterable[Layer]:
        """The figures of so many runs."""
        layers = {index: layer.times(len(tallies)) for index, layer in self._layers.items()}
        for place, index in self._counts:
            layers[index].overflowed += sum([tally[place] for tally in tallies])
        for place, index in enumerate(self._measured, len(self._calls)):
            bits = [tally[place] for tally in tallies]
            layers[index].acc_bits_needed = max(layers[index].acc_bits_needed or 1, *bits)
        return layers.values()
