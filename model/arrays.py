"""Turning what users pass into arrays, with no silent cast."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError
from .formats import INT8, UINT8, Format

Array = NDArray[Any]

MAX_ELEMENTS = 1 << 28
# Elements to work on at a time, so that a chain of NumPy passes stays in the cache.
BLOCK = 1 << 15


@contextmanager
def unbuffered() -> Iterator[None]:
    """Have NumPy broadcast along rows in place. By default it copies any shorter than 8192."""
    with np.errstate():  # which restores the buffer size
        np.setbufsize(256)
        yield


def numbers(name: str, values: ArrayLike) -> Array:
    """`values` as an array of integers or floats."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} is not a rectangular array") from error
    if isinstance(values, np.ndarray) and values is not array and np.ma.is_masked(values):
        raise InputError(f"{name} has masked elements, which stand for no number")
    if array.dtype == object and array.size and all(type(v) is int for v in array.flat):
        raise InputError(f"{name} has an integer of more than 64 bits")
    if array.dtype.kind not in "iuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    require_size(name, array.size)
    return array


def require_size(name: str, elements: int) -> None:
    if elements > MAX_ELEMENTS:
        raise InputError(f"{name} has {elements:,} elements; the limit is {MAX_ELEMENTS:,}")


def reals(name: str, values: ArrayLike) -> Array:
    """`values` rounded to float32."""
    with np.errstate(over="ignore", invalid="ignore"):
        return numbers(name, values).astype(np.float32, copy=False)


def integers(name: str, values: ArrayLike, low: int, high: int, dtype: str = "i8") -> Array:
    """`values`, which must be whole numbers from `low` to `high`, as `dtype`."""
    array = numbers(name, values)
    if array.dtype.kind == "f":
        array = array.astype(np.float64)  # so that the limits below compare exactly
        refuse_any(name, array, array != np.floor(array), "is not a whole number")
    elif low <= np.iinfo(array.dtype).min and np.iinfo(array.dtype).max <= high:
        return array.astype(dtype, copy=False)
    if array.size and (array.min() < low or array.max() > high):
        refuse_any(name, array, (array < low) | (array > high), f"is outside {low}..{high}")
    return array.astype(dtype, copy=False)


def whole_numbers(name: str, values: ArrayLike) -> Array:
    """`values` exactly, however large: in int64, or else as Python's own integers."""
    if not isinstance(values, np.ndarray):
        # NumPy would turn a list with both very large and negative integers into floats.
        boxed = np.asarray(values, object)
        if boxed.size and all(type(value) is int for value in boxed.flat):
            return boxed
    array = numbers(name, values)
    if array.dtype.kind == "f":
        whole = np.isfinite(array) & (array == np.floor(array))
        refuse_any(name, array, ~whole, "is not a whole number")
    if array.dtype.kind == "i" or not array.size or float(np.abs(array).max()) < 2.0**63:
        return array.astype(np.int64, copy=False)
    return np.array([int(value) for value in array.flat], object).reshape(array.shape)


def codes(name: str, values: ArrayLike, format: Format) -> Array:
    """`values`, which must all be codes of `format`."""
    return integers(name, values, format.qmin, format.qmax, format.dtype)


def operand(name: str, values: ArrayLike, zero_point: ArrayLike = 0) -> Array:
    """`values` as int8 or uint8. Wider types are int8 unless only uint8 holds them."""
    array = numbers(name, values)
    if array.dtype in (np.int8, np.uint8):
        return array
    largest = max(array.max(initial=0), numbers(f"{name}_zero_point", zero_point).max(initial=0))
    unsigned = largest > INT8.qmax and array.min(initial=0) >= 0
    return codes(name, array, UINT8 if unsigned else INT8)


def format_of(array: Array) -> Format:
    return Format(8 * array.itemsize, signed=array.dtype.kind == "i")


def scales(name: str, values: ArrayLike) -> Array:
    """`values` as positive normal float32s."""
    array = reals(name, values)
    if not array.size:
        raise InputError(f"{name} is empty")
    usable = np.isfinite(array) & (array >= np.finfo(np.float32).smallest_normal)
    refuse_any(name, np.asarray(values), ~usable, "is not a positive normal float32")
    return array


def scalar(name: str, array: Array) -> Any:
    """The one value in `array`."""
    if array.size != 1:
        raise InputError(f"{name} must be a single value, not shape {array.shape}")
    return array.item()


def per_channel(name: str, array: Array, channels: int | None = None) -> Array:
    """`array` as one value for all channels, shape (), or one for each, shape (channels,)."""
    if array.size == 1:
        return array.reshape(())
    if array.ndim != 1 or channels not in (None, array.size):
        each = "one per channel" if channels is None else f"one for each of {channels} channels"
        raise InputError(f"{name} must be a single value or {each}, not shape {array.shape}")
    return array


def refuse_any(name: str, array: Array, bad: Array, cause: str) -> None:
    """Raise for the first element of `array` that is `bad`, if there is one."""
    if bad.any():
        index = first_index(bad)
        raise InputError(f"{name}{list(index) if index else ''} = {array[index]!s} {cause}")


def first_index(mask: Array) -> tuple[int, ...]:
    return tuple(int(i) for i in np.unravel_index(np.argmax(mask), np.shape(mask)))


def set_fields(frozen: object, **fields: object) -> None:
    """Store the checked fields of a frozen dataclass from its `__post_init__`."""
    vars(frozen).update(fields)
