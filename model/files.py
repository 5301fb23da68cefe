"""Reading NumPy files safely, and writing any file whole or not at all."""

import math
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO

from numpy.lib import format as npy

from .arrays import MAX_ELEMENTS, Array, require_size
from .errors import InputError

_DAMAGED = (ValueError, EOFError, TokenError, NotImplementedError, zipfile.BadZipFile, zlib.error)


def load_npy(path: Path) -> Array:
    with _reading(path, ".npy"), path.open("rb") as file:
        return _read_array(file, str(path))


def load_npz(path: Path) -> dict[str, Array]:
    with _reading(path, ".npz"), zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > 16 * MAX_ELEMENTS:
            raise InputError(f"{path} unpacks to more than the limit of 4 GiB")
        return {
            name.removesuffix(".npy"): _read_array(archive.open(name), f"{name} in {path}")
            for name in archive.namelist()
        }


def _read_array(file: IO[bytes], name: str) -> Array:
    """Look at the header first, so that nothing huge or pickled is ever loaded."""
    major, _ = npy.read_magic(file)
    read_header = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError(f"{name} holds pickled Python objects, which qmac never loads")
    require_size(name, math.prod(shape) * max(1, dtype.itemsize // 8))
    file.seek(0)
    array: Array = npy.read_array(file, allow_pickle=False)
    return array.astype(dtype.newbyteorder("="), copy=False)


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except _DAMAGED as error:
        raise InputError(f"{path} is not a whole {kind} file: {error}") from error


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is completely written."""
    target = path.resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
