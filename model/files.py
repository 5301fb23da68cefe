"""Reading tensor files safely, and writing any file whole or not at all."""

import math
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from lzma import LZMAError
from pathlib import Path
from tokenize import TokenError
from typing import IO

from numpy.lib import format as npy

from .arrays import MAX_ELEMENTS, Array, require_size
from .errors import InputError

_DAMAGED = (
    ValueError,
    EOFError,
    TokenError,
    NotImplementedError,
    zipfile.BadZipFile,
    zlib.error,
    LZMAError,
)
_ENCRYPTED = 1  # a zip member's flag
_NAMES_SHOWN = 12


def load_npy(path: Path) -> Array:
    with _reading(path, ".npy"), path.open("rb") as file:
        return _read_array(file, str(path))


def load_npz(path: Path) -> dict[str, Array]:
    with _reading(path, ".npz"), zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > 16 * MAX_ELEMENTS:
            raise InputError(f"{path} unpacks to more than the limit of 4 GiB")
        if any(member.flag_bits & _ENCRYPTED for member in archive.infolist()):
            raise InputError(f"{path} is encrypted; unpack it, and save it with no password")
        return {
            name.removesuffix(".npy"): _read_array(archive.open(name), f"{name} in {path}")
            for name in archive.namelist()
        }


def load_safetensor(path: Path, name: str | None) -> Array:
    """The tensor `name`. bfloat16 becomes float32, exactly."""
    import ml_dtypes  # which teaches NumPy bfloat16
    from safetensors import SafetensorError, safe_open

    with _reading(path, ".safetensors"):
        try:
            with safe_open(path, "numpy") as file:
                if name not in (names := file.keys()):
                    like = get_close_matches(name, names, _NAMES_SHOWN) if name else []
                    cause = f"has no tensor {name!r}" if name else "needs the name of a tensor"
                    raise InputError(
                        f"{path} {cause}: write {path}:NAME. Its {len(names)} tensors include "
                        + ", ".join(like or names[:_NAMES_SHOWN])
                    )
                require_size(f"{name} in {path}", math.prod(file.get_slice(name).get_shape()))
                tensor: Array = file.get_tensor(name)
        except (SafetensorError, TypeError, AttributeError) as error:  # the last two: an odd type
            raise InputError(f"cannot read {path} as a .safetensors file: {error}") from error
    return tensor.astype("f4") if tensor.dtype == ml_dtypes.bfloat16 else tensor


def refuse_lfs_pointer(path: Path) -> None:
    """A clone made without Git LFS has a few lines of text in place of each large file."""
    with path.open("rb") as file:
        if file.read(64).startswith(b"version https://git-lfs"):
            raise InputError(f"{path} is a Git LFS pointer, not the file: run `git lfs pull`")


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
        refuse_lfs_pointer(path)
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except _DAMAGED as error:
        raise InputError(f"{path} is not a whole {kind} file: {error}") from error


def require_writable(path: Path) -> None:
    """Refuse to replace what is protected, or is no ordinary file."""
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"cannot write {path}: it is not an ordinary file")
    if not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):  # root may write anything
        raise InputError(f"cannot write {path}: it is read-only")


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is completely written."""
    target = path.resolve()
    partial = target.with_name(f".{target.name[:60]}.{os.getpid()}.partial")
    try:
        require_writable(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def cache_root() -> Path:
    """Where qmac keeps what it has compiled."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("QMAC_CACHE") or user_cache_path("qmac")).resolve()
