"""How many inferences go through a network together, and how their tensors are put end to end."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from ..arrays import Array
from ..errors import InputError

# An engine takes groups that hold about this many elements. The model takes several at once.
_GROUP_ELEMENTS = 1 << 19
_MODEL_ELEMENTS = 1 << 22


def group_sizes(shapes: Iterable[tuple[int, ...]]) -> tuple[int, int]:
    """For an engine and for the model, from the shapes of all tensors of one inference.

    They are powers of two, which fill the rows of most arrays.
    """
    held = max(1, sum(map(math.prod, shapes)))
    engine, model = (max(1, most // held) for most in (_GROUP_ELEMENTS, _MODEL_ELEMENTS))
    return 1 << engine.bit_length() - 1, 1 << model.bit_length() - 1


def require_alike(first: tuple[int, ...], later: tuple[int, ...]) -> None:
    """Refuse the shapes of two samples' tensors if they cannot share an array."""
    if first != later:
        raise InputError(
            f"a tensor has shape {first} for one sample and {later} for another: "
            "run such samples one at a time"
        )


def end_to_end(parts: list[Array]) -> Array:
    if len(parts) == 1:
        return parts[0].copy()
    for part in parts:
        require_alike(parts[0].shape[1:], part.shape[1:])
    return np.concatenate(parts)


def stacked(inferences: Sequence[Array]) -> Array:
    """Tensors of single inferences, behind an axis that counts them."""
    for shape in {tensor.shape for tensor in inferences}:
        require_alike(inferences[0].shape, shape)
    return np.array(inferences)
