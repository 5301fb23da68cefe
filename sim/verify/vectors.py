"""Stimulus and expected values as files, for testbenches that are not in Python."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...model import (
    Case,
    Format,
    InputError,
    Job,
    MatmulJob,
    QuantizeJob,
    RequantizeJob,
    get_profile,
)
from ...model.arrays import Array
from ...model.files import atomic_write, require_writable
from ...model.formats import MAX_SHIFT, require_within
from ...model.profiles import DEFAULT_PROFILE
from ...tb import Datapath
from ...tb.stimulus.datapath import KINDS

MANIFEST, HEADER = "manifest.json", "qmac_vectors.svh"
MAX_WORDS = 1 << 24
MAX_CASES = 10_000
_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)

Field = tuple[Array, int, str]
"""Values, their width, and how to read the bits."""


@dataclass(frozen=True)
class VectorSet:
    datapath: Datapath
    kinds: Sequence[str] = KINDS
    cases: int = 16
    size: int = 256
    """Elements in each requantize or quantize case."""
    shape: tuple[int, int, int] = (8, 16, 8)
    raw: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        require_within("cases", self.cases, range(1, MAX_CASES + 1))
        m, k, n = self.shape
        if min(self.size, m, k, n) < 1:
            raise InputError("a case's size and shape must be 1 or more")
        words = self.cases * max(self.size, m * k, k * n, m * n)
        if words > MAX_WORDS:
            raise InputError(f"a file would have {words:,} words; the limit is {MAX_WORDS:,}")

    def jobs(self, kind: str) -> Iterator[Job]:
        rng = np.random.default_rng([self.seed, KINDS.index(kind)])
        for number in range(self.cases):
            if kind == "matmul":  # the largest sums come first, and the smallest next
                extreme = {0: 1, 1: -1}.get(number)
                yield self.datapath.matmul_job(rng, self.shape, self.raw, extreme)
            elif kind == "quantize":
                yield self.datapath.quantize_job(rng, self.size)
            else:
                yield self.datapath.requantize_job(rng, self.size)

    def write(self, folder: Path, as_cases: bool = False) -> dict[str, Any]:
        """Write the files, and last of all the manifest, which is returned."""
        write_kind = self._write_cases if as_cases else self._write_hex
        own = self._claim(folder, as_cases)
        # Should this be interrupted, the manifest vouches for nothing, but the files stay ours.
        unfinished = {"version": 1, "seed": self.seed, "format": "unfinished", "sets": {}}
        _write(folder / MANIFEST, json.dumps(unfinished | {"leftovers": own}).encode())
        sets = {
            kind: self._describe(kind) | {"files": write_kind(folder, kind)} for kind in self.kinds
        }
        layout = "case" if as_cases else "hex"
        manifest: dict[str, Any] = {"version": 1, "seed": self.seed, "format": layout, "sets": sets}
        if leftovers := [n for n in own if n not in _listed(manifest) and (folder / n).exists()]:
            manifest["leftovers"] = leftovers
        if not as_cases:
            _write(folder / HEADER, _header(sets).encode())
        _write(folder / MANIFEST, json.dumps(manifest, indent=2).encode() + b"\n")
        return manifest

    def _claim(self, folder: Path, as_cases: bool) -> list[str]:
        """The files that are ours, now or once written. Refuse to replace any other."""
        if as_cases:
            names = [_case_file(kind, n) for kind in self.kinds for n in range(self.cases)]
        else:
            firsts = {kind: next(self.jobs(kind)) for kind in self.kinds}
            names = [_hex_file(kind, n) for kind, job in firsts.items() for n in self._fields(job)]
            names.append(HEADER)
        earlier = _written_before(folder / MANIFEST)
        for name in (MANIFEST, *names):
            if os.path.lexists(folder / name) and name not in earlier:
                raise InputError(
                    f"{folder / name} is there already, and `qmac vectors` did not write it: "
                    "move it, or choose another folder"
                )
            require_writable(folder / name)
        return sorted({*earlier, *names} - {MANIFEST})

    def _describe(self, kind: str) -> dict[str, Any]:
        path, profile = self.datapath, get_profile(self.datapath.profile)
        step = "quantize" if kind == "quantize" else "requantize"
        sizes = dict(zip("mkn", self.shape, strict=True))
        described: dict[str, Any] = {
            "sizes": {"cases": self.cases} | (sizes if kind == "matmul" else {"size": self.size})
        }
        if kind == "matmul":
            described |= {"acc_bits": path.acc_bits, "acc_overflow": path.acc_overflow}
        if kind == "matmul" and self.raw:
            return described
        return described | {
            "profile": profile.name,
            "method": getattr(profile, f"{step}_method"),
            "rounding": getattr(profile, f"{step}_rounding"),
            "overflow": path.overflow,
            "codes": str(path.format),
        }

    def _write_cases(self, folder: Path, kind: str) -> list[dict[str, Any]]:
        files = []
        described = self._describe(kind)
        modes = {key: described.get(key) for key in ("profile", "method", "rounding")}
        # A job does not go into a case with `float64`, but these scales are exactly m / 2^n.
        fixed_point = replace(self.datapath, profile=DEFAULT_PROFILE)
        for number, job in enumerate(replace(self, datapath=fixed_point).jobs(kind)):
            case = Case.from_job(job).override(**{k: v and str(v) for k, v in modes.items()})
            files.append({"file": _case_file(kind, number)})
            case.override(y=case.job().compute().y).save(folder / files[-1]["file"])
        return files

    def _write_hex(self, folder: Path, kind: str) -> list[dict[str, Any]]:
        cases = [self._fields(job) for job in self.jobs(kind)]
        files = []
        for name, (first, bits, encoding) in cases[0].items():
            words = np.concatenate([case[name][0].ravel() for case in cases])
            _write(folder / _hex_file(kind, name), hex_lines(words, bits))
            files.append(
                {
                    "name": name,
                    "file": _hex_file(kind, name),
                    "bits": bits,
                    "encoding": encoding,
                    "words": words.size,
                    "shape": [self.cases, *first.shape],
                }
            )
        return files

    def _fields(self, job: Job) -> dict[str, Field]:
        """Outside a matmul every file has a word for each element, so one index serves all."""
        path, result = self.datapath, job.compute()
        acc = Format(path.acc_bits)
        each = (job.shape[-1],)

        def integers(values: Array | int, format: Format, shape: tuple[int, ...] = each) -> Field:
            encoding = "signed" if format.signed else "unsigned"
            return np.broadcast_to(values, shape), format.bits, encoding

        def floats(values: Array) -> Field:
            return np.broadcast_to(values.view(np.uint32), each), 32, "float32"

        if isinstance(job, QuantizeJob):
            q = job.quantization
            fields = {"x": floats(job.x), "scale": floats(q.scale)}
            fields["reciprocal"] = floats(q.reciprocal)
            fields["zero_point"] = integers(q.zero_point, q.format)
        elif isinstance(job, RequantizeJob):
            fields = {"acc": integers(job.acc, acc)}
        else:
            fields = {
                "x": integers(job.x, path.x_format, job.x.shape),
                "w": integers(job.w, path.w_format, job.w.shape),
                "x_zero_point": integers(job.x_zero_point, path.x_format, ()),
                "w_zero_point": integers(job.w_zero_point, path.w_format),
                "bias": integers(job.bias, acc),
                "acc": integers(np.asarray(result.accumulators), acc, job.shape),
                "acc_overflowed": (result.acc_overflowed, 1, "unsigned"),
            }
        if not isinstance(job, QuantizeJob):
            if job.output is None:
                return fields
            once = () if isinstance(job, MatmulJob) else each
            fields["multiplier"] = integers(job.output.multiplier, Format(32, signed=False))
            fields["shift"] = integers(job.output.shift, Format(MAX_SHIFT.bit_length(), False))
            fields["zero_point"] = integers(job.output.zero_point, path.format, once)
        fields["y"] = integers(result.y, path.format, job.shape)
        return fields | {"overflowed": (result.overflowed, 1, "unsigned")}


def _case_file(kind: str, number: int) -> str:
    return f"{kind}_{number:04}.npz"


def _hex_file(kind: str, name: str) -> str:
    return f"{kind}_{name}.hex"


def _listed(manifest: dict[str, Any]) -> set[str]:
    files = {file["file"] for each in manifest["sets"].values() for file in each["files"]}
    return files | ({HEADER} if manifest["format"] == "hex" else set())


def _written_before(path: Path) -> set[str]:
    """The files of an earlier run, if `path` is its manifest."""
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["version"] == 1 and "seed" in manifest:
            return {MANIFEST, *_listed(manifest), *manifest.get("leftovers", ())}
    except OSError, ValueError, KeyError, TypeError, AttributeError:
        pass
    return set()


def hex_lines(words: Array, bits: int) -> bytes:
    """A line for each word: its low `bits` bits, in as many digits as they need."""
    masked = words.astype(np.int64) & (1 << bits) - 1
    digits = -(-bits // 4)
    lines = np.full((words.size, digits + 1), ord("\n"), np.uint8)
    for digit in range(digits):
        lines[:, digit] = _DIGITS[masked >> 4 * (digits - 1 - digit) & 15]
    return lines.tobytes()


def _header(sets: dict[str, dict[str, Any]]) -> str:
    """The manifest's numbers, for a bench to include in a module."""
    lines = [f"// The sizes of the files that {MANIFEST} lists. Written by `qmac vectors`."]
    for kind, described in sets.items():
        numbers = dict(described["sizes"])
        for file in described["files"]:
            numbers |= {f"{file['name']}_{key}": file[key] for key in ("bits", "words")}
        lines += ["", *(f"localparam {f'{kind}_{k}'.upper()} = {v};" for k, v in numbers.items())]
    return "\n".join(lines) + "\n"


def _write(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)
