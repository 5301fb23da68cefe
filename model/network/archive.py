"""An .npz file of tensors that arrive a group of samples at a time, and are never held whole."""

import math
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..files import atomic_write
from .grouping import require_alike

_CHUNK_BYTES = 1 << 20


class _Stretch(NamedTuple):
    start: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


class Archive:
    """Each tensor gathers in a stretch of `scratch`, since a zip file is written in order."""

    def __init__(self, scratch: IO[bytes], inferences: int) -> None:
        self._scratch, self._inferences = scratch, inferences
        self._places: dict[str, _Stretch] = {}
        self._end = self._done = 0

    def add(self, tensors: Mapping[str, Array], inferences: int) -> None:
        """The tensors of the next `inferences`. One that some inference lacks is left out."""
        if self._done:
            self._places = {name: place for name, place in self._places.items() if name in tensors}
            tensors = {name: tensors[name] for name in self._places}
        for name, values in tensors.items():
            rows = len(values) // inferences * self._inferences
            if name not in self._places:
                self._places[name] = _Stretch(self._end, (rows, *values.shape[1:]), values.dtype)
                self._end += self._places[name].size
            place = self._places[name]
            require_alike(place.shape, (rows, *values.shape[1:]))
            self._scratch.seek(place.start + place.size // self._inferences * self._done)
            self._scratch.write(values.tobytes())
        self._done += inferences

    def write(self, path: Path) -> None:
        with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
            for name, place in self._places.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    header = {
                        "descr": place.dtype.str,
                        "fortran_order": False,
                        "shape": place.shape,
                    }
                    np.lib.format.write_array_header_1_0(member, header)
                    self._scratch.seek(place.start)
                    for done in range(0, place.size, _CHUNK_BYTES):
                        member.write(self._scratch.read(min(_CHUNK_BYTES, place.size - done)))
