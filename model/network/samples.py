"""Between users' arrays, which have samples on axis 0, and inferences of the file's shapes."""

import math
import mmap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arguments import boolean
from ..arrays import Array, integers, numbers, reals
from ..errors import InputError
from .formats import as_network
from .graph import ANY_SIZE, Network, Tensor

Inputs = ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike]
"""An array; or one for each of the network's inputs, in their order or by their names."""


@dataclass(eq=False, slots=True)
class InferenceGroup:
    """Inferences that go through a network together."""

    first: int
    """The number of its first inference."""
    values: dict[int, Array]
    """For each input tensor's index."""
    batch: int
    """How many samples an inference takes."""
    on_engine: int
    """How many of its inferences an engine takes at once."""

    def __len__(self) -> int:
        return len(next(iter(self.values.values())))

    def arranged(self, values: Array) -> Array:
        """A tensor of all inferences, with its own batch axis, if it has one, joined to theirs."""
        if values.shape[1:2] == (self.batch,):
            return values.reshape(len(values) * self.batch, *values.shape[2:])
        return values


class Samples:
    """The checked inputs of a run. With `as_reals`, floats may stand in for an input of codes."""

    def __init__(
        self, network: Network | str | PathLike[str], inputs: Inputs, as_reals: bool = False
    ) -> None:
        network = as_network(network)
        self._inputs, as_reals = _described(network), boolean("reals", as_reals)
        arrays = list(map(_array, network.inputs, _one_for_each(network, inputs), strict=True))
        self._types: dict[int, str] = {}
        self.values: dict[int, Array] = {}
        for tensor, x in zip(network.inputs, arrays, strict=True):
            self._types[tensor.index], shape = _as_inferences(tensor, x.dtype, x.shape, as_reals)
            self.values[tensor.index] = x.reshape(shape)
        counts = [len(values) for values in self.values.values()]
        if len(set(counts)) > 1:
            raise InputError(f"the inputs hold different numbers of samples: {counts}")
        self.inferences = counts[0]
        shape = self.values[network.inputs[0].index].shape[1:]
        self.batch = shape[0] if arrays[0].ndim == len(shape) > 1 else 1
        """How many samples an inference takes."""

    def __len__(self) -> int:
        return self.inferences * self.batch

    def require_for(self, network: Network) -> None:
        """Refuse samples that were checked against other inputs than `network` has."""
        if self._inputs != _described(network):
            raise InputError(f"these samples were made for another network than {network.name}")

    def keep_first(self, samples: int) -> None:
        """Drop the inferences that the first `samples` have no part in."""
        self.inferences = min(self.inferences, math.ceil(samples / self.batch))
        self.values = {index: array[: self.inferences] for index, array in self.values.items()}

    def group(self, first: int, size: int, on_engine: int | None = None) -> InferenceGroup:
        values = {
            index: _converted(array[first : first + size], self._types[index])
            for index, array in self.values.items()
        }
        return InferenceGroup(first, values, self.batch, on_engine or size)

    def groups(self, size: int, on_engine: int | None = None) -> Iterator[InferenceGroup]:
        """Each is converted only when it is wanted, so the samples may lie in a mapped file."""
        for first in range(0, self.inferences, size):
            yield self.group(first, size, on_engine)
            for array in self.values.values():
                _release(array)

    def labels(self, labels: ArrayLike, output: Tensor) -> Array:
        """`labels` as a class for each sample of `output`. They may also come one-hot."""
        batched = output.shape[:1] in ((self.batch,), (ANY_SIZE,))
        each = output.shape[1:] if batched else output.shape
        answers, array = self.inferences * (self.batch if batched else 1), numbers("labels", labels)
        classes = math.prod(each) if output.shape and ANY_SIZE not in each else None
        if array.ndim == 2 and array.shape == (answers, classes or array.shape[1]) != (answers, 1):
            hot = integers("labels", array, 0, 1)
            if (hot.sum(axis=1) == 1).all():
                return np.asarray(hot.argmax(axis=1))
        if array.size != answers or np.squeeze(array).ndim > 1:
            raise InputError(f"{answers} samples need {answers} labels, not shape {array.shape}")
        return integers("labels", array.ravel(), 0, (classes or 1 << 31) - 1)


def suited(network: Network, inputs: Inputs) -> Network:
    """The network with the sizes that it leaves open taken from `inputs`."""
    arrays = map(_array, network.inputs, _one_for_each(network, inputs), strict=True)
    return network.resized([array.shape for array in arrays])


def _described(network: Network) -> list[object]:
    return [(tensor.index, tensor.type, tensor.shape) for tensor in network.inputs]


def _one_for_each(network: Network, inputs: Inputs) -> list[ArrayLike]:
    names = [tensor.name for tensor in network.inputs]
    if isinstance(inputs, Mapping):
        given = [inputs[name] for name in names] if inputs.keys() == set(names) else []
    elif isinstance(inputs, list | tuple) and len(names) > 1:
        given = list(inputs)
    else:
        given = [inputs]  # type: ignore[list-item]
    if len(given) != len(names):
        listed = ", ".join(map(str, network.inputs))
        raise InputError(f"{network.name} takes an array for each of its inputs: {listed}")
    return given


def _array(tensor: Tensor, given: ArrayLike) -> Array:
    """A set of samples may be of any size. Python's own integers have no type to disagree."""
    if isinstance(given, np.ndarray) and (given.dtype.kind in "iuf" or given.dtype == tensor.type):
        return given
    array = numbers("the input", given)
    if isinstance(given, list | tuple | int) and array.dtype == np.int64:
        if np.dtype(tensor.type).kind not in "iu":
            return array.astype(tensor.type)
        limits = np.iinfo(tensor.type)
        return integers("the input", array, limits.min, limits.max, tensor.type)
    return array


@lru_cache(64)  # it takes as long as a small layer
def _as_inferences(
    tensor: Tensor, given: np.dtype[Any], shape: tuple[int, ...], as_reals: bool
) -> tuple[str, tuple[int, ...]]:
    return _type(tensor, given, as_reals), _inferences(tensor, shape)


def _type(tensor: Tensor, given: np.dtype[Any], as_reals: bool) -> str:
    """What the input is converted to, where that changes nothing that was meant."""
    if given == tensor.type and not as_reals:
        return tensor.type
    floats, takes_floats = given.kind == "f", tensor.type.startswith("float")
    if takes_floats and (floats or as_reals):
        return tensor.type
    if as_reals and (tensor.scale.size or floats):
        tensor.quantization()
        return "float32"
    indices = tensor.type in ("int32", "int64") and given.name in ("int32", "int64")
    if given.name != tensor.type and not indices:
        quantizable = floats and tensor.scale.size
        hint = "; reals=True quantizes it with that tensor's scale" if quantizable else ""
        raise InputError(f"the input is {given}, but {tensor} is {tensor.type}{hint}")
    return tensor.type


def _release(array: Array) -> None:
    """Pages of a mapped file count as the process's memory until it lets go of them."""
    if isinstance(array, np.memmap) and array.mode == "r" and hasattr(mmap, "MADV_DONTNEED"):
        array._mmap.madvise(mmap.MADV_DONTNEED)  # type: ignore[attr-defined]


def _converted(array: Array, type: str) -> Array:
    if array.dtype == type and array.__class__ is np.ndarray:
        return array
    if type == "float32":
        return reals("the input", array)
    if type == "int32":
        return integers("the input", array, -(1 << 31), (1 << 31) - 1, type)
    return np.asarray(array, type)


def _inferences(tensor: Tensor, given: tuple[int, ...]) -> tuple[int, ...]:
    """The `given` shape as inferences. A first axis of any size takes one sample at a time."""
    shape = tensor.shape if tensor.ranked else (ANY_SIZE,) * len(given)
    if given[:1] == (0,):
        raise InputError(f"the input holds no samples: its shape is {given}")
    if shape[:1] == (ANY_SIZE,) and len(shape) > 1 and len(given) <= len(shape):
        shape = (1, *shape[1:])

    def suits(sizes: tuple[int, ...], declared: tuple[int, ...]) -> bool:
        pairs = zip(sizes, declared, strict=False)
        return len(sizes) == len(declared) and all(d in (size, ANY_SIZE) for size, d in pairs)

    for count, each in ((1, given), (math.prod(given[:1]), given[1:]), (1, (1, *given))):
        if suits(each, shape):
            return count, *each
    joined = given and shape and suits(given[1:], shape[1:]) and given[0] % (shape[0] or 1) == 0
    if joined and shape[0] and (len(shape) > 1 or shape == (1,)):
        return given[0] // shape[0], shape[0], *given[1:]
    sizes = ["any" if size == ANY_SIZE else str(size) for size in shape[shape[:1] == (1,) :]]
    raise InputError(
        f"the input has shape {given}, but {tensor} has shape {tensor.shape}: "
        f"give ({', '.join(['N', *sizes])}) for N samples"
    )
