"""Build products, kept by the hash of all that they were made from."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

from ...model import InputError


def cache_root() -> Path:
    return Path(os.environ.get("QMAC_CACHE") or user_cache_path("qmac")).resolve()


def cached(kind: str, sources: list[str | bytes], make: Callable[[Path], object]) -> Path:
    """The folder that `make` filled for these `sources`.

    A folder gets its name only when it is whole, so an interrupted build is never used. A lock
    makes parallel runs wait for one build rather than each start its own.
    """
    digest = hashlib.sha256(repr(sources).encode()).hexdigest()[:24]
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
