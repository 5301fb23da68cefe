"""What all readers of an operator share.

A reader gives the typed operator that equals the runtime's kernel. It raises `NotModelled` to
leave an operator to the runtime, and `InputError` for one that no runtime could run.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ....arrays import Array
from ....differences import c_overflows
from ....errors import InputError
from ....profiles import Profile, get_profile
from ....quantization import quantize
from ....requantization import Requantization
from ...graph import CODE_TYPES
from ...operators import Composite, Operator
from ...settings import Settings
from ...windows import Slide, Window
from .schema import StoredTensor

# Outside their dense layers, all the runtimes scale in the same fixed point.
FIXED_POINT = get_profile("tflite-micro")
SAME, VALID = range(2)
# The real limits of each fused activation, by its number in the schema.
NO_ACTIVATION, RELU, RELU_N1_TO_1, RELU6 = range(4)
_LIMITS = {
    NO_ACTIVATION: (-np.inf, np.inf),
    RELU: (0, np.inf),
    RELU_N1_TO_1: (-1, 1),
    RELU6: (0, 6),
}
_MULTIPLYING = ("CONV", "FULLY_CONNECTED", "MATMUL", "LSTM", "RNN", "SVDF", "DOT_GENERAL")


class NotModelled(Exception):
    """qmac has nothing that is known to equal the runtime here. The text says why."""


class Translated(NamedTuple):
    operator: Operator | Composite
    shape: tuple[int, ...]
    """Of each output."""
    operands: tuple[int, ...] = (0,)
    """The positions of the inputs that it takes at run time."""


@dataclass(frozen=True, eq=False)
class Op:
    """An operator of the file. Its inputs have their true shapes, and values if those are fixed."""

    kind: str
    inputs: tuple[StoredTensor | None, ...]
    outputs: tuple[StoredTensor, ...]
    options: Mapping[str, Any]
    settings: Settings

    @property
    def micro(self) -> bool:
        """Whether the runtime is TFLite Micro, of either age."""
        return self.settings.profile.name != "litert"

    @property
    def legacy(self) -> bool:
        return self.settings.profile.name == "tflite-legacy"

    @property
    def output(self) -> StoredTensor:
        return self.outputs[0]

    def optional_input(self, position: int) -> StoredTensor | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def input(self, position: int = 0, rank: int | None = None) -> StoredTensor:
        tensor = self.optional_input(position)
        if tensor is None:
            raise InputError(f"its input {position} is missing")
        if rank not in (None, len(tensor.shape)):
            raise InputError(f"{tensor} must have {rank} axes, but has shape {tensor.shape}")
        return tensor

    def constant(self, position: int, *types: str) -> Array:
        tensor = self.input(position)
        if tensor.type not in types:
            raise NotModelled(f"{tensor} is {tensor.type}")
        if tensor.data is None:
            raise NotModelled(f"{tensor} is not a constant")
        return tensor.data

    def integers(self, position: int) -> Array:
        """An input that holds axes, sizes or indices."""
        return self.constant(position, "int32", "int64")

    def require_codes(self, *positions: int) -> None:
        """These inputs and the output must be codes of one type, for which there are kernels."""
        type = self.output.type
        for tensor in (*map(self.input, positions), self.output):
            if tensor.type != type or type not in (("int8",) if self.micro else CODE_TYPES):
                raise NotModelled(f"{tensor} is {tensor.type}")
        # MAXIMUM and MINIMUM need no scale. On a bad one, ADD and SUB would abort the runtimes.
        if not (multiplies(self.kind) or self.kind in ("MAXIMUM", "MINIMUM", "ADD", "SUB")):
            try:
                for position in positions:
                    self.input(position).quantization()
            except InputError as error:  # such as a constant of zeros, with scale 0
                raise NotModelled(str(error)) from error

    def activation_range(self, activation: int | None = None) -> tuple[int, int]:
        """The lowest and highest code that the fused activation lets through."""
        if activation is None:
            activation = self.options.get("FusedActivationFunction", NO_ACTIVATION)
        if activation not in _LIMITS:
            raise NotModelled("its fused activation is none of RELU, RELU6 and RELU_N1_TO_1")
        low, high = quantize(_LIMITS[activation], self.output.quantization(), FIXED_POINT).values
        return int(low), int(high)

    def output_stage(
        self, scale: Any, profile: Profile = FIXED_POINT, activation: int | None = None
    ) -> Requantization:
        """Scaling by the real `scale` into the output, through its activation."""
        y, (low, high) = self.output.quantization(), self.activation_range(activation)
        return Requantization.from_scale(
            scale,
            profile,
            zero_point=y.zero_point,
            format=y.format,
            overflow=self.settings.overflow,
            activation_min=low,
            activation_max=high,
        )

    def slides(self, height: int, width: int) -> Window:
        """The window of `height` by `width` taps, with no padding yet."""
        slides = [
            Slide(
                taps,
                self.options.get(f"Stride{axis}", 0),
                self.options.get(f"Dilation{axis}Factor", 1),
            )
            for axis, taps in (("H", height), ("W", width))
        ]
        if min(min(s[:3]) for s in slides) < 1 or self.options.get("Padding") not in (SAME, VALID):
            raise InputError("its window, strides and dilation must be positive, and SAME or VALID")
        return Window(*slides)

    def window(self, height: int, width: int) -> Window:
        """The same over the first input, with its padding."""
        window, (_, rows, columns, channels) = self.slides(height, width), self.input(0, 4).shape
        if self.options["Padding"] == SAME:
            window = Window(window.down.same(rows), window.across.same(columns))
        window.require_fit(rows, columns, channels)
        return window


def multiplies(kind: str) -> bool:
    """Whether the operator sums products."""
    return any(word in kind for word in _MULTIPLYING)


def scale_of(tensor: StoredTensor) -> float:
    return float(tensor.quantization().scale)


def zero_point_of(tensor: StoredTensor) -> int:
    return int(tensor.quantization().zero_point)


def within_int32(stage: Requantization, largest: int) -> Requantization:
    """`stage`, unless the runtime's C would overflow on an accumulator as large as `largest`."""
    if c_overflows(np.array(largest), stage).any():
        raise NotModelled("its scales are so far apart that the runtime overflows")
    return stage
