"""Between users' arrays, which have samples on axis 0, and inferences of the file's shapes."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, integers, numbers, reals
from ..errors import InputError
from .graph import Network, Tensor

Inputs = ArrayLike | Sequence[ArrayLike]
"""An array, or for a network with several inputs a sequence of one array for each."""


class Samples:
    """The checked inputs of a run. With `as_reals`, floats may stand in for an input of codes."""

    def __init__(self, network: Network, inputs: Inputs, as_reals: bool = False) -> None:
        several = len(network.inputs) > 1
        given = list(inputs) if several and isinstance(inputs, list | tuple) else [inputs]
        if len(given) != len(network.inputs):
            listed = ", ".join(map(str, network.inputs))
            raise InputError(f"{network.name} takes an array for each of its inputs: {listed}")
        arrays = [numbers("the input", array) for array in given]  # type: ignore[arg-type]
        self.values = {
            tensor.index: _inferences(tensor, _typed(tensor, array, as_reals))
            for tensor, array in zip(network.inputs, arrays, strict=True)
        }
        counts = [len(values) for values in self.values.values()]
        if len(set(counts)) > 1:
            raise InputError(f"the inputs hold different numbers of samples: {counts}")
        self.inferences = counts[0]
        shape = network.inputs[0].shape
        self.batch = shape[0] if arrays[0].ndim == len(shape) > 1 else 1
        """How many samples an inference takes."""

    def __len__(self) -> int:
        return self.inferences * self.batch

    def keep_first(self, samples: int) -> None:
        """Drop the inferences that the first `samples` have no part in."""
        self.inferences = min(self.inferences, math.ceil(samples / self.batch))
        self.values = {index: array[: self.inferences] for index, array in self.values.items()}

    def labels(self, labels: ArrayLike, output: Tensor) -> Array:
        """`labels` as a class for each sample of `output`. They may also come one-hot."""
        answers = self.inferences * (self.batch if output.shape[:1] == (self.batch,) else 1)
        array, classes = numbers("labels", labels), self.inferences * output.size // answers
        if array.shape == (answers, classes) and classes > 1:
            hot = integers("labels", array, 0, 1)
            if (hot.sum(axis=1) == 1).all():
                return np.asarray(hot.argmax(axis=1))
        if array.size != answers or np.squeeze(array).ndim > 1:
            raise InputError(f"{answers} samples need {answers} labels, not shape {array.shape}")
        return integers("labels", array.ravel(), 0, classes - 1)

    def arranged(self, values: Array) -> Array:
        """A tensor of all inferences, with its own batch axis, if it has one, joined to theirs."""
        if values.shape[1:2] == (self.batch,):
            return values.reshape(-1, *values.shape[2:])
        return values


def _typed(tensor: Tensor, array: Array, as_reals: bool) -> Array:
    floats = array.dtype.kind == "f"
    if as_reals or (floats and tensor.type == "float32"):
        return reals("the input", array)
    if array.dtype != tensor.type:
        hint = "; --reals quantizes it with that tensor's scale" if floats else ""
        raise InputError(f"the input is {array.dtype}, but {tensor} is {tensor.type}{hint}")
    return array


def _inferences(tensor: Tensor, array: Array) -> Array:
    shape, given = tensor.shape, array.shape
    if not array.size:
        raise InputError(f"the input holds no samples: its shape is {given}")
    stacked = shape in (given, given[1:], (1, *given))
    joined = len(given) == len(shape) > 0 and given[1:] == shape[1:] and given[0] % shape[0] == 0
    if stacked or (joined and (len(shape) > 1 or shape == (1,))):
        return array.reshape(-1, *shape)
    each = shape[1:] if shape[:1] == (1,) else shape
    raise InputError(
        f"the input has shape {given}, but {tensor} has shape {shape}: "
        f"give ({', '.join(['N', *map(str, each)])}) for N samples"
    )
