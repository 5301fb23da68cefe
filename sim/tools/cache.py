"""Build products, kept by the hash of all that they were made from."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_data_path

from ...model import InputError
from ...model.files import cache_root

_DIGITS = 24


def tools_root() -> Path:
    """Where `qmac install` puts programs."""
    return Path(os.environ.get("QMAC_TOOLS") or user_data_path("qmac")).resolve()


def is_cached(file: Path) -> bool:
    """Whether a file is in one of the folders that `cached` makes."""
    pattern = rf"{re.escape(str(cache_root()))}/[\w-]+/[0-9a-f]{{{_DIGITS}}}\b"
    return bool(re.match(pattern, str(file)))


def cached(kind: str, sources: list[str | bytes], make: Callable[[Path], object]) -> Path:
    """The folder that `make` filled for these `sources`.

    A folder gets its name only when it is whole, so an interrupted build is never used. A lock
    makes parallel runs wait for one build rather than each start its own.
    """
    digest = hashlib.sha256(repr(sources).encode()).hexdigest()[:_DIGITS]
    folder = cache_root() / kind / digest
    if folder.is_dir():
        return folder

    from filelock import FileLock  # slow to import, and needed only here

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.with_suffix(".lock")).acquire()
    except OSError as error:
        message = f"cannot write to the cache {cache_root()}: {error.strerror}; set QMAC_CACHE"
        raise InputError(message) from error
    with lock:
        if not folder.is_dir():
            scratch = Path(tempfile.mkdtemp(prefix=f"{digest}.", dir=folder.parent))
            try:
                make(scratch)
                scratch.rename(folder)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    return folder
