"""What a run of a network gives: its tensors, and figures for each layer."""

from dataclasses import dataclass, field

import numpy as np

from ..arrays import Array


@dataclass
class Layer:
    """What one operator did, over all samples."""

    index: int
    operator: str
    tensor: int
    """The index of its output, whose name and shape follow."""
    name: str
    shape: tuple[int, ...]
    on: str = "model"
    macs: int = 0
    cycles: int | None = None
    utilization: float | None = None
    overflowed: int = 0
    """Codes that saturated or wrapped."""
    acc_overflowed: int = 0
    """Accumulators that overflowed in any addition."""
    acc_bits_needed: int | None = None
    """The narrowest accumulator that would have held every running sum."""
    mismatches: int = 0
    """Elements at which the engine and the model differ."""


@dataclass(frozen=True)
class Mismatch:
    """The first element at which an engine and the model differ, given the same layer input."""

    layer: int
    operator: str
    tensor: int
    element: tuple[int, ...]
    """Its index in that tensor of `Run.tensors`."""
    part: str
    """What differs: the code `y`, or its flag `overflowed` or `acc_overflowed`."""
    model: int
    rtl: int

    def __str__(self) -> str:
        flag = "" if self.part == "y" else f", flag {self.part}"
        return (
            f"layer {self.layer} ({self.operator}), element t{self.tensor}{list(self.element)}"
            f"{flag}: the model gives {self.model}, the RTL {self.rtl}"
        )


@dataclass(eq=False)
class Run:
    """The results of a network. Arrays have samples on axis 0."""

    layers: list[Layer]
    outputs: list[Array] = field(default_factory=list)
    tensors: dict[int, Array] = field(default_factory=dict)
    """Each operator's output, by its tensor's index."""
    mismatch: Mismatch | None = None
    seconds: float = 0.0
    """For the inferences alone: not for making the plan, nor for `acc_bits_needed`."""

    @property
    def output(self) -> Array:
        return self.outputs[0]

    @property
    def predictions(self) -> Array:
        """For each sample, the place of its largest output; the first, if several tie."""
        return np.asarray(self.output.reshape(len(self.output), -1).argmax(axis=1))
