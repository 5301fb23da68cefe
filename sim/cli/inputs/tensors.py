"""Tensors in files: .npy, .npz and text."""

from pathlib import Path

import numpy as np

from ....model import InputError
from ....model.arrays import Array, numbers
from ....model.files import atomic_write, load_npy, load_npz
from .text_tables import read_table


def read_tensor(path: Path) -> Array:
    """The one array in a file. Text gives two axes, and int64 if all its numbers are whole."""
    if path.suffix.lower() == ".npy":
        return numbers(str(path), load_npy(path))
    if path.suffix.lower() == ".npz":
        arrays = load_npz(path)
        if len(arrays) != 1:
            raise InputError(f"{path} must hold one array, but holds {', '.join(arrays) or 'none'}")
        return numbers(str(path), *arrays.values())
    values = read_table(path).values
    whole = (np.abs(values) < 2**53).all() and (values == np.floor(values)).all()
    return values.astype(np.int64) if whole else values


def read_values(path: Path) -> Array:
    """As `read_tensor`, but a single row or column of text is a vector."""
    tensor = read_tensor(path)
    return (
        tensor.ravel()
        if path.suffix.lower() not in (".npy", ".npz") and 1 in tensor.shape
        else tensor
    )


def write_tensor(path: Path, tensor: Array) -> None:
    """Write .npy, or else CSV with a line for each run along the last axis of a matrix."""
    with atomic_write(path) as file:
        if path.suffix.lower() == ".npy":
            np.save(file, tensor, allow_pickle=False)
        else:
            rows = tensor.reshape(-1, tensor.shape[-1] if tensor.ndim > 1 else 1)
            # One format for many rows is several times as fast as `np.savetxt`.
            line = ",".join(["%.9g" if tensor.dtype.kind == "f" else "%d"] * rows.shape[1]) + "\n"
            for block in np.array_split(rows, 1 + rows.size // 65536):
                file.write((line * len(block) % tuple(block.ravel().tolist())).encode())
