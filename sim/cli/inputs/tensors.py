"""Tensors in files: .npy, .npz, .safetensors and text. Each one read is announced in a line."""

import re
from pathlib import Path

import click
import numpy as np

from ....model import InputError
from ....model.arrays import Array, numbers
from ....model.files import atomic_write, load_npy, load_npz, load_safetensor
from ..reports.display import announce_read
from .cells import Table, TextFormat
from .text_files import read_text

TEXT_FORMAT = "qmac.text_format"
"""Where a command's context keeps the flags about text files."""


def split_tensor_name(path: Path) -> tuple[Path, str | None]:
    """The two parts of `FILE.safetensors:NAME`. Any other path has no name."""
    named = re.fullmatch(r"(.*?\.safetensors):(.*)", str(path), re.IGNORECASE | re.DOTALL)
    return (Path(named[1]), named[2]) if named else (path, None)


def is_text(path: Path) -> bool:
    return split_tensor_name(path)[0].suffix.lower() not in (".npy", ".npz", ".safetensors")


def read_tensor(path: Path) -> Array:
    """The one array in a file. Text has two axes or more."""
    if is_text(path):
        return read_table(path)[0]
    tensor = numbers(str(path), _load(*split_tensor_name(path)))
    announce_read(path, tensor.shape, str(tensor.dtype), [])
    return tensor


def read_values(path: Path) -> Array:
    """As `read_tensor`, but a single row or column of text is a vector."""
    tensor = read_tensor(path)
    return tensor.ravel() if is_text(path) and tensor.ndim == 2 and 1 in tensor.shape else tensor


def read_table(path: Path) -> tuple[Array, list[str]]:
    """A text file's numbers and the names of its columns. Only `1`, not `1.0`, is an integer."""
    context = click.get_current_context(silent=True)
    table: Table = read_text(path, (context.meta if context else {}).get(TEXT_FORMAT, TextFormat()))
    kind = "floats" if table.values.dtype.kind == "f" else "integers"
    announce_read(path, table.values.shape, kind, table.remarks)
    return table.values, table.heading


def _load(path: Path, name: str | None) -> Array:
    if path.suffix.lower() == ".safetensors":
        return load_safetensor(path, name)
    if path.suffix.lower() == ".npy":
        return load_npy(path)
    arrays = load_npz(path)
    if len(arrays) != 1:
        raise InputError(f"{path} must hold one array, but holds {', '.join(arrays) or 'none'}")
    return arrays.popitem()[1]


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
                text = line * len(block) % tuple(block.ravel().tolist())
                if tensor.dtype.kind == "f":  # so that whole reals do not read back as codes
                    text = re.sub(r"(?<![^,\n])-?\d++(?=[,\n])", r"\g<0>.0", text)
                file.write(text.encode())
