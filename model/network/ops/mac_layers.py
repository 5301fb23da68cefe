"""CONV_2D, DEPTHWISE_CONV_2D and FULLY_CONNECTED, as the model computes them.

All that does not depend on the input is worked out once, and the input goes through in blocks
that stay in the cache. `lowering` turns the same layers into jobs for the hardware.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from ...accumulation import EXACT_IN_FLOAT32, running_sum, sum_products
from ...arrays import BLOCK, Array, require_size
from ...errors import InputError
from ...overflow import Flagged
from ...profiles import Profile, get_profile
from ...requantization import BlockRequantizer
from ..graph import Operator
from ..headroom import matmul_width, width_of
from ..steps import Outcome, Settings, count, output_stage
from ..windows import Slide, Window

_BLOCK_OUTPUTS = 2 * BLOCK
_BLOCK_OPERANDS = 6 * BLOCK
# Per-channel parameters are laid end to end up to this length, where NumPy's loops run best.
_STRIP = 256


class MacLayer(ABC):
    """A layer that runs on the array. `w` is (K, channels out), with k in the order of the sum."""

    def __init__(
        self, op: Operator, settings: Settings, window: Window, w: Array, profile: Profile
    ) -> None:
        self.settings, self.window, self.w, self.shape = settings, window, w, op.output.shape
        self.macs = op.output.size * op.input(1).size // w.shape[1]
        flat = op.kind == "FULLY_CONNECTED"
        self.image = (1, 1, len(w)) if flat else op.input().shape[1:]
        self.reads = op.output.size // w.shape[1] * len(w)
        """The codes in all windows of an inference."""
        x, weights = op.input().quantization(), op.input(1).quantization(per_channel=True)
        self.x_zero_point, self.w_zero_point = int(x.zero_point), int(weights.zero_point.flat[0])
        self.bias = _bias(op, w.shape[1])
        scale = profile.scale_rule.combine(x.scale, weights.scale, op.output.quantization().scale)
        self.output = output_stage(op, settings, scale, profile)

        self._w = np.subtract(w, self.w_zero_point, dtype=np.float32, order="C")
        largest_x = max(x.format.qmax - self.x_zero_point, self.x_zero_point - x.format.qmin)
        reach = largest_x * np.abs(self._w).sum(axis=0, dtype=np.float64)
        self._most_bits = width_of(reach + np.abs(self.bias, dtype=np.float64))
        # If so, no input can overflow the accumulator, and a float32 sum in any order is exact.
        self._safe = (
            self._most_bits <= settings.accumulator.bits and reach.max() <= EXACT_IN_FLOAT32
        )

        (rows, columns), (depth, channels) = window.outputs, w.shape
        fitting = max(1, min(_BLOCK_OUTPUTS // channels, _BLOCK_OPERANDS // depth) // columns)
        most = max(1, min(rows, fitting, _STRIP // (columns * channels)))
        strip = next(n for n in range(most, 0, -1) if rows % n == 0)
        self._images_at_once = max(1, fitting // rows)
        self._rows_at_once = rows if fitting >= rows else fitting // strip * strip
        # Exact sums take the codes as they are, and the bias makes up for their zero point.
        offset = self.x_zero_point * self._w.sum(axis=0, dtype=np.int64)
        self._strip_bias = np.tile((self.bias - offset).astype(np.int32), strip * columns)
        acc_bits = self._most_bits if self._safe else settings.accumulator.bits
        self._requantize = BlockRequantizer(self.output, strip * columns, acc_bits)

    def __call__(self, x: Array) -> Outcome:
        images = x.reshape(-1, *self.image)
        blocks = []
        overflowed = acc_overflowed = 0
        for windows in self._blocks(images, centre=not self._safe):
            if self._safe:
                acc = self._exact_sums(windows).astype(np.int32).reshape(-1, self._strip_bias.size)
                acc += self._strip_bias
            else:
                acc, flags = self._bounded_sums(windows)
                acc_overflowed += count(flags)
            codes, flags = self._requantize(acc)
            blocks.append(codes)
            overflowed += count(flags)
        y = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
        return Outcome(y.reshape(len(x), *self.shape), overflowed, acc_overflowed)

    def needed_bits(self, x: Array, at_least: int = 1) -> int:
        """The narrowest accumulator in which no addition overflows on this input."""
        for windows in self._blocks(x.reshape(-1, *self.image)):
            if at_least < self._most_bits:
                at_least = self._width(windows, at_least)
        return at_least

    def _blocks(self, images: Array, centre: bool = True) -> Iterator[Array]:
        """Float32 windows, less the zero point if `centre`, in the order of the output."""
        for first in range(0, len(images), self._images_at_once):
            some = slice(first, first + self._images_at_once)
            padded = self.window.pad(self._spread(images[some]), self.x_zero_point, np.float32)
            if centre:
                padded -= self.x_zero_point
            windows = self.window.over(padded)
            for top in range(0, windows.shape[1], self._rows_at_once):
                yield windows[:, top : top + self._rows_at_once]

    def _spread(self, images: Array) -> Array:
        return images

    @abstractmethod
    def _exact_sums(self, windows: Array) -> Array:
        """The sums of products, in float32 and without the bias."""

    @abstractmethod
    def _bounded_sums(self, windows: Array) -> Flagged:
        """The accumulators, bias included, where some may overflow."""

    @abstractmethod
    def _width(self, windows: Array, at_least: int) -> int: ...


class Dense(MacLayer):
    """Every output channel reads every input channel: a matmul of the windows."""

    def _exact_sums(self, windows: Array) -> Array:
        return np.asarray(windows.reshape(-1, len(self.w)) @ self._w)

    def _bounded_sums(self, windows: Array) -> Flagged:
        x, settings = windows.reshape(-1, len(self.w)), self.settings
        return sum_products(x, self._w, self.bias, settings.accumulator, settings.acc_overflow)

    def _width(self, windows: Array, at_least: int) -> int:
        return matmul_width(windows.reshape(-1, len(self.w)), self._w, self.bias, at_least)


class Depthwise(MacLayer):
    """Output channel `c * multiplier + j` reads only input channel `c`."""

    def __init__(
        self, op: Operator, settings: Settings, window: Window, w: Array, profile: Profile
    ) -> None:
        super().__init__(op, settings, window, w, profile)
        self.multiplier = w.shape[1] // self.image[2]
        self.reads *= self.image[2]
        self._taps = self._w.reshape(window.down.taps, window.across.taps, -1)
        self._row_of_taps = np.tile(self._taps, window.across.outputs)

    def _spread(self, images: Array) -> Array:
        return images if self.multiplier == 1 else images.repeat(self.multiplier, axis=3)

    def _exact_sums(self, windows: Array) -> Array:
        # Each tap works along a whole row of outputs. At stride 1 that needs no copy.
        rows = windows.transpose(0, 1, 3, 4, 2, 5)
        rows = rows.reshape(*windows.shape[:2], *self._row_of_taps.shape)
        return np.asarray(np.einsum("nhijx,ijx->nhx", rows, self._row_of_taps))

    def _terms(self, windows: Array) -> Array:
        """All that is added to each accumulator, in order along axis 0."""
        products = np.einsum("nhwijc,ijc->ijnhwc", windows, self._taps, order="C")
        terms = np.empty((len(self.w) + 1, *products.shape[2:]), np.int64)
        terms[:-1], terms[-1] = products.reshape(terms[:-1].shape), self.bias
        return terms

    def _bounded_sums(self, windows: Array) -> Flagged:
        settings = self.settings
        sums, flags = running_sum(self._terms(windows), settings.accumulator, settings.acc_overflow)
        return Flagged(sums[-1].astype(np.int32), np.asarray(flags.any(axis=0)))

    def _width(self, windows: Array, at_least: int) -> int:
        sums = self._terms(windows)
        for k in range(1, len(sums)):  # several times as fast as cumsum down axis 0
            sums[k] += sums[k - 1]
        return max(at_least, width_of(sums))


def convolution(op: Operator, settings: Settings) -> MacLayer:
    w = _weights(op, rank=4, channel_axis=0)
    window = Window.of(op, *w.shape[1:3])
    images, _, _, channels = op.input().shape
    groups, spare = divmod(channels, w.shape[3])
    if spare or len(w) % groups:
        raise InputError(f"weights of shape {w.shape} do not suit {channels} input channels")
    op.require_output_shape((images, *window.outputs, len(w)))
    if groups == channels > 1:
        return Depthwise(op, settings, window, w.reshape(len(w), -1).T, _convolving(settings))
    # An output reads the other groups' channels with weight 0, which changes no running sum.
    require_size("its weights over all groups", w.size * groups)
    own = np.arange(len(w))[:, None] // (len(w) // groups) == np.arange(groups)
    spread = w[:, :, :, None] * own[:, None, None, :, None]
    return Dense(op, settings, window, spread.reshape(len(w), -1).T, _convolving(settings))


def depthwise_convolution(op: Operator, settings: Settings) -> MacLayer:
    w = _weights(op, rank=4, channel_axis=3)
    window = Window.of(op, *w.shape[1:3])
    images, _, _, channels = op.input().shape
    if len(w) != 1 or w.shape[3] % channels:
        raise InputError(f"weights of shape {w.shape} do not suit {channels} input channels")
    op.require_output_shape((images, *window.outputs, w.shape[3]))
    return Depthwise(op, settings, window, w.reshape(-1, w.shape[3]), _convolving(settings))


def fully_connected(op: Operator, settings: Settings) -> MacLayer:
    """A convolution of images that have one cell."""
    w = _weights(op, rank=2, channel_axis=0)
    if op.options.get("WeightsFormat"):
        raise InputError("its weights are shuffled, which is not supported")
    (channels, depth), x, y = w.shape, op.input(), op.output
    if x.size % depth:
        raise InputError(f"{x} of shape {x.shape} does not divide into rows of {depth}")
    # With keep_num_dims the same rows lie along several axes.
    if y.shape[-1:] != (channels,) or y.size != x.size // depth * channels:
        op.require_output_shape((x.size // depth, channels))
    return Dense(op, settings, Window(Slide(), Slide()), w.T, settings.profile)


def _convolving(settings: Settings) -> Profile:
    return get_profile(settings.profile.convolution_profile or settings.profile)


def _weights(op: Operator, rank: int, channel_axis: int) -> Array:
    tensor = op.input(1)
    w = tensor.constant("int8")
    tensor.require_rank(rank)
    q = tensor.quantization(per_channel=True)
    if not w.size:
        raise InputError(f"{tensor} is empty")
    if q.scale.ndim and (q.axis != channel_axis or q.scale.size != w.shape[channel_axis]):
        raise InputError(f"{tensor} must have one scale, or one for each output channel")
    # The runtimes read the weights' zero point only in a dense layer with one scale.
    if q.zero_point.any() and (rank != 2 or q.scale.ndim or q.zero_point.ndim):
        raise InputError(f"{tensor} must have zero point 0, as TFLite's int8 weights do")
    return w


def _bias(op: Operator, channels: int) -> Array:
    tensor = op.optional_input(2)
    if tensor is None:
        return np.zeros(channels, np.int32)
    if tensor.size != channels:
        raise InputError(f"{tensor} must hold {channels} biases, but has shape {tensor.shape}")
    return tensor.constant("int32").ravel()
