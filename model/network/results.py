"""What a run of a network gives: its tensors, and figures for each layer."""

from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from ..arrays import Array
from .workloads import Work

NOT_RUN = "not run"
"""In place of where a layer ran, if it is in a branch or a loop that no sample entered."""


@dataclass
class Layer:
    """What one node did, over all samples."""

    index: int
    operator: str
    tensor: int
    """The index of its first output, whose name and shape follow."""
    name: str
    shape: tuple[int, ...]
    on: str = "model"
    """The model, an engine, or the real runtime that computed it."""
    macs: int = 0
    cycles: int | None = None
    utilization: float | None = None
    bytes_read: int | None = None
    bytes_written: int | None = None
    overflowed: int = 0
    """Codes that saturated or wrapped."""
    acc_overflowed: int = 0
    """Accumulators that overflowed in any addition."""
    acc_bits_needed: int | None = None
    """The narrowest accumulator that would have held every running sum."""
    acc_bits_safe: int | None = None
    """The narrowest that holds every running sum of every possible input."""
    mismatches: int = 0
    """Elements at which the engine and the model differ."""
    work: Work = field(default_factory=dict, repr=False)
    """What an engine was given, or would be."""

    def include(self, other: Layer) -> None:
        """Add the figures of the same layer on other samples."""
        if self.on in (NOT_RUN, "model") and other.on not in (NOT_RUN, self.on):
            self.on, self.shape = other.on, other.shape
        self.macs += other.macs
        self.overflowed += other.overflowed
        self.acc_overflowed += other.acc_overflowed
        self.mismatches += other.mismatches
        for name in ("cycles", "bytes_read", "bytes_written"):
            if getattr(other, name) is not None:
                setattr(self, name, (getattr(self, name) or 0) + getattr(other, name))
        if other.acc_bits_safe:
            self.acc_bits_needed = max(self.acc_bits_needed or 0, other.acc_bits_needed or 0)
            self.acc_bits_safe = max(self.acc_bits_safe or 0, other.acc_bits_safe)
        more = {calls: self.work.get(calls, 0) + times for calls, times in other.work.items()}
        self.work = self.work | more  # not in place, since the plan keeps the first for later runs

    def times(self, factor: int | Fraction) -> Layer:
        """A copy that did so many times the work."""
        layer = object.__new__(Layer)  # several times as fast as `replace`
        layer.__dict__ = self.__dict__.copy()
        if factor != 1:
            layer.macs = int(self.macs * factor)
            layer.work = {calls: int(count * factor) for calls, count in self.work.items()}
        return layer

    def unrun(self) -> Layer:
        """What holds for any values of the same shapes."""
        layer = self.times(1)
        layer.overflowed, layer.acc_overflowed, layer.acc_bits_needed = 0, 0, None
        return layer

    def find_utilization(self, cells: int | None) -> None:
        busy = self.macs and self.cycles and cells
        self.utilization = self.macs / (self.cycles * cells) if busy else None  # type: ignore[operator]


@dataclass(frozen=True)
class LayerMismatch:
    """The first element at which an engine and the model differ, given the same layer input."""

    layer: int
    operator: str
    tensor: int
    element: tuple[int, ...]
    """Its index in that tensor of `Run.tensors`. It is empty if only a count of flags differs."""
    part: str
    """What differs: the code `y`, or its flag `overflowed` or `acc_overflowed`."""
    model: int
    rtl: int

    def __str__(self) -> str:
        flag = "" if self.part == "y" else f", flag {self.part}"
        place = f"element t{self.tensor}{list(self.element)}{flag}"
        return (
            f"layer {self.layer} ({self.operator}), "
            f"{place if self.element else f'the count of {self.part}'}: "
            f"the model gives {self.model}, the RTL {self.rtl}"
        )


@dataclass(eq=False)
class Run:
    """The results of a network. Arrays have samples on axis 0."""

    layers: list[Layer] = field(default_factory=list)
    outputs: list[Array] = field(default_factory=list)
    tensors: dict[int, Array] = field(default_factory=dict)
    """Each operator's every output, by its tensor's index.

    Of a branch it has those that every sample wrote, and of a loop's body none.
    """
    mismatch: LayerMismatch | None = None
    differences: list[str] = field(default_factory=list)
    """Where these inputs would get another answer from the profile's runtime."""
    seconds: float = 0.0
    """For the inferences alone: not for making the plan, nor for `acc_bits_needed`."""
    inferences: int = 0
    checked: int = 0
    """Elements that an engine gave, and that were compared with the model's."""
    cells: int | None = None
    """Of the array whose cycles the layers give."""

    @property
    def output(self) -> Array:
        return self.outputs[0]

    @property
    def predictions(self) -> Array:
        """For each sample, the place of its largest output; the first, if several tie."""
        if not self.output.size:
            return np.zeros(len(self.output), np.intp)
        return np.asarray(self.output.reshape(len(self.output), -1).argmax(axis=1))

    def include(self, other: Run) -> None:
        """Add the figures, but not the arrays, of a run on other samples."""
        if self.layers:
            for layer, more in zip(self.layers, other.layers, strict=True):
                layer.include(more)
                layer.find_utilization(other.cells)
        else:
            self.layers, self.cells = other.layers, other.cells
        self.include_mismatch(other.mismatch)
        self.include_differences(other.differences)
        self.seconds += other.seconds
        self.checked += other.checked
        self.inferences += other.inferences

    def include_mismatch(self, mismatch: LayerMismatch | None) -> None:
        found = filter(None, (self.mismatch, mismatch))
        self.mismatch = min(found, key=lambda m: (m.layer, m.element), default=None)

    def include_differences(self, sentences: list[str]) -> None:
        self.differences = list(dict.fromkeys(self.differences + sentences))
