"""Jobs to stream beats, and output beats to results, as whole arrays."""

from collections.abc import Iterator, Mapping
from functools import cache
from math import ceil, prod
from typing import Any

import numpy as np

from ...model import (
    INT32,
    InputError,
    Job,
    MatmulJob,
    QuantizeJob,
    Requantization,
    RequantizeJob,
    RequantizeMethod,
    Result,
)
from ...model.arrays import Array
from ...model.formats import Choice, Format
from ...model.grouped import GroupedMatmul
from ...model.quantization import factor_name
from ...rtl.ports import (
    ACC_OVERFLOW_BIT,
    OVERFLOW_BIT,
    Build,
    Field,
    Stream,
    Top,
    encoding,
    ports_of,
)

# About how many beats are packed at a time, so that a long job streams in bounded memory.
CHUNK_BEATS = 1 << 15
# Raw accumulators ignore their scaling. This one would show if any part of it were used.
_IGNORED = Requantization(0x55555555, 9, 1, Format(2), "float32", activation_min=0)

Chunk = tuple[Array, ...]
"""Some beats for each input stream, as arrays of `beat_type`."""


known_ports = cache(ports_of)


@cache
def beat_type(stream: Stream) -> np.dtype[Any]:
    """A beat as NumPy holds it: the bytes of tdata, then of tuser, then of tlast."""

    def struct(fields: tuple[Field, ...]) -> list[tuple[str, str]]:
        return [(f.name, f"<{'i' if f.signed else 'u'}{f.size}") for f in fields]

    parts: list[Any] = [*struct(stream.header), ("items", struct(stream.item), (stream.count,))]
    parts += [("tuser", "u1", (stream.count,))] * stream.has_flags
    return np.dtype(parts + [("tlast", "u1")] * stream.has_last)


def top_for(job: Job) -> Top:
    """The top that runs this kind of job."""
    if isinstance(job, MatmulJob):
        return Top.ACCELERATOR
    return Top.QUANTIZER if isinstance(job, QuantizeJob) else Top.REQUANTIZER


def code_format(job: Job) -> Format | None:
    """The format of the job's codes, or None if it gives accumulators."""
    if isinstance(job, QuantizeJob):
        return job.quantization.format
    return job.output.format if job.output else None


def require_runnable(job: Job, top: Top, build: Build) -> None:
    """Refuse a job that this hardware cannot do."""
    format = code_format(job)
    if top is not top_for(job) and not (top is Top.ARRAY and format is None):
        raise InputError(f"the {top} cannot run this job; it needs the {top_for(job)}")
    if format and format.bits > build.code_bits:
        raise InputError(f"{format} codes need hardware built with --code-bits {format.bits}")
    if isinstance(job, MatmulJob) and job.acc_bits != build.acc_bits:
        raise InputError(
            f"the job has {job.acc_bits}-bit accumulators, but the hardware has {build.acc_bits}"
        )
    output = None if isinstance(job, QuantizeJob) else job.output
    if output and output.method is RequantizeMethod.FLOAT64:
        raise InputError(
            "the float64 method (profile litert) needs a 53-bit multiplier, which the hardware "
            "does not have; run it on the model"
        )


def pack(job: Job, top: Top, build: Build) -> Iterator[Chunk]:
    """The job's input beats, a chunk at a time."""
    streams = known_ports(top, build).inputs
    if isinstance(job, MatmulJob):
        return _pack_tiles(job, build, *streams)
    if isinstance(job, RequantizeJob):
        items = {"acc": job.acc, "multiplier": job.output.multiplier, "shift": job.output.shift}
        return _pack_elements(streams[0], job.shape, _output_settings(job.output) | items)
    q, profile = job.quantization, job.profile
    fields = {
        "nan_to_qmax": profile.nan_to_qmax,
        "method": profile.quantize_method,
        "rounding": profile.quantize_rounding,
        "overflow": job.overflow,
        "bits": q.format.bits,
        "signed": q.format.signed,
        "zero_point": q.spread("zero_point", job.shape),
        "r": job.x.view(np.uint32),
        "factor": q.spread(factor_name(profile.quantize_method), job.shape).view(np.uint32),
    }
    return _pack_elements(streams[0], job.shape, fields)


def _output_settings(output: Requantization | None) -> dict[str, Any]:
    r = output or _IGNORED
    same_names = "method rounding overflow zero_point activation_min activation_max"
    settings = {name: getattr(r, name) for name in same_names.split()}
    return settings | {"raw": output is None, "bits": r.format.bits, "signed": r.format.signed}


def _beats(stream: Stream, count: int, fields: Mapping[str, Any]) -> Array:
    """`count` beats, with each of the stream's fields broadcast from `fields`."""
    beats = np.zeros(count, beat_type(stream))
    for target, declared in ((beats, stream.header), (beats["items"], stream.item)):
        for field in declared:
            value = fields[field.name]
            target[field.name] = encoding(value) if isinstance(value, Choice) else np.asarray(value)
    return beats


def _pack_elements(
    stream: Stream, shape: tuple[int, ...], fields: dict[str, Any]
) -> Iterator[Chunk]:
    """Beats of `stream.count` elements each. Spare lanes hold zeros, which cannot overflow."""
    size, lanes = int(np.prod(shape)), stream.count
    varying = {
        name: np.broadcast_to(value, shape).reshape(-1)
        for name, value in fields.items()
        if np.ndim(value)
    }
    in_header = {field.name for field in stream.header}
    for start in range(0, size, CHUNK_BEATS * lanes):
        stop = min(size, start + CHUNK_BEATS * lanes)
        parts = {
            name: values[start:stop] if name in in_header else _folded(values[start:stop], lanes)
            for name, values in varying.items()
        }
        yield (_beats(stream, ceil((stop - start) / lanes), fields | parts),)


def _folded(values: Array, width: int) -> Array:
    """The last axis cut into runs of `width`, padded with zeros."""
    *others, length = values.shape
    padded = np.zeros((*others, ceil(length / width) * width), values.dtype)
    padded[..., :length] = values
    return padded.reshape(*others, -1, width)


def _sizes(job: MatmulJob) -> tuple[int, int, int]:
    """How many matmuls the job is, and the M and N of each."""
    groups = len(job.x) if isinstance(job, GroupedMatmul) else 1
    return groups, job.shape[0], job.shape[1] // groups


def _pack_tiles(job: MatmulJob, build: Build, x: Stream, w: Stream, cfg: Stream) -> Iterator[Chunk]:
    """Tiles go across each strip of rows in turn: K beats of x and w, and one of cfg."""
    (groups, m, n), depth, output = _sizes(job), len(job.w), job.output or _IGNORED
    rows, cols = _strip_sizes(m, build.rows), _strip_sizes(n, build.cols)
    x_strips: Array = np.zeros((groups, len(rows), depth, build.rows + 1), np.uint8)
    x_columns = job.x.view(np.uint8).reshape(groups, m, depth).swapaxes(1, 2)
    x_strips[..., :-1] = _folded(x_columns, build.rows).swapaxes(1, 2)
    x_strips[..., -1, -1] = 1  # tlast
    x_strips = x_strips.reshape(-1, depth * (build.rows + 1))
    w_rows = _folded(job.w.view(np.uint8).reshape(depth, groups, n), build.cols)
    # Moving a beat as one item is several times as quick as moving its bytes.
    w_strips = np.ascontiguousarray(w_rows.view(f"V{build.cols}").reshape(depth, -1).T)

    def by_strip(values: Array) -> Array:
        if not values.ndim:
            return values
        return _folded(values.reshape(groups, n), build.cols).reshape(-1, build.cols)

    per_column = {
        "bias": job.bias,
        "w_zero_point": job.w_zero_point,
        "multiplier": output.multiplier,
        "shift": output.shift,
    }
    settings = {
        **_output_settings(job.output),
        **{name: by_strip(values) for name, values in per_column.items()},
        "rows": build.rows,
        "cols": np.tile(cols, groups),
        "x_signed": job.x.dtype == np.int8,
        "w_signed": job.w.dtype == np.int8,
        "x_zero_point": job.x_zero_point,
        "acc_overflow": job.acc_overflow,
    }
    cfg_strips = _beats(cfg, len(w_strips), settings)

    tiles, step = len(x_strips) * len(cols), ceil(CHUNK_BEATS / (depth + build.cols))
    for start in range(0, tiles, step):
        x_strip, across = np.divmod(np.arange(start, min(tiles, start + step)), len(cols))
        group, down = np.divmod(x_strip, len(rows))
        w_strip = group * len(cols) + across
        cfg_beats = cfg_strips.take(w_strip)
        cfg_beats["rows"] = rows[down]
        yield (
            x_strips[x_strip].reshape(-1).view(beat_type(x)),
            w_strips[w_strip].reshape(-1).view(beat_type(w)),
            cfg_beats,
        )


def _strip_sizes(length: int, width: int) -> Array:
    return np.asarray(np.minimum(width, length - np.arange(0, length, width)))


def _strip_beats(job: MatmulJob, build: Build) -> tuple[int, int]:
    """How many strips of rows there are, and the output beats of each."""
    groups, m, n = _sizes(job)
    whole, rest = divmod(n, build.cols)
    beats = whole * build.drain_beats(build.cols) + build.drain_beats(rest)
    return groups * ceil(m / build.rows), beats


def output_beats(job: Job, build: Build) -> int:
    """How many beats the job gives."""
    if isinstance(job, MatmulJob):
        return prod(_strip_beats(job, build))
    return job.x.size if isinstance(job, QuantizeJob) else ceil(job.acc.size / build.lanes)


def last_beats(job: MatmulJob, build: Build) -> Array:
    """Which of the job's output beats end a tile."""
    last, tile = np.zeros(_strip_beats(job, build), bool), build.drain_beats(build.cols)
    last[:, tile - 1 :: tile] = last[:, -1] = True
    return last.reshape(-1)


def unpack(job: Job, build: Build, beats: Array, cycles: int | None = None) -> Result:
    """The result in a job's output beats. `y` stays int32, with every bit that the RTL gave."""

    def arranged(lanes: Array) -> Array:
        if not isinstance(job, MatmulJob):
            return lanes.reshape(-1)[: int(np.prod(job.shape))].reshape(job.shape)
        groups, m, n = _sizes(job)
        strips = lanes.reshape(groups, ceil(m / build.rows), -1)
        tile, within = np.divmod(np.arange(n), build.cols)
        starts = tile * build.drain_beats(build.cols) * build.lanes + within * build.rows
        cells = strips.take(starts + np.arange(build.rows)[:, None], axis=2)
        return np.asarray(cells.reshape(groups, -1, n)[:, :m].swapaxes(0, 1).reshape(job.shape))

    y, flags = (
        arranged(beats["items"]["y"]).astype(INT32.dtype, copy=False),
        arranged(beats["tuser"]),
    )
    overflowed, acc_overflowed = (flags & 1 << bit != 0 for bit in (OVERFLOW_BIT, ACC_OVERFLOW_BIT))
    return Result(y, overflowed, acc_overflowed, None if code_format(job) else y, cycles)
