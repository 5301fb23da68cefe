"""Random layers of odd shapes at odd addresses, some of them too large for the buffers."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from numpy.random import Generator

from ...model import INT8, UINT8, Requantization
from ...model.arrays import Array, format_of
from ...model.formats import MULTIPLIER_BITS
from ...model.network.operators import Call
from ...model.network.ops.elementwise import Add, Aligned
from ...model.network.ops.mac_layers import Convolution, Depthwise, MatMul
from ...model.network.ops.pooling import AveragePool, MaxPool, Mean, Pool
from ...model.network.windows import Slide, Window
from ...rtl.npu.build import NpuBuild
from ..stimulus.random_jobs import pick, random_codes, random_matmul_job, random_requantization
from ..streams.traffic import Traffic
from .layer_jobs import Damage, LayerJob
from .packing import pack, takes
from .protocol import CHANNELS, MEMORY_LATENCY
from .rough_cycles import rough_cycles

_MOST_BYTES = 1 << 17


def random_jobs(rng: Generator, build: NpuBuild, most_cycles: int = 20_000) -> list[LayerJob]:
    """A list of commands. Some read the output of the one before, and the last may be damaged."""
    base = pick(rng, [0, 1 << 31, (1 << 32) - (1 << 24)]) + 16 * int(rng.integers(1 << 12))
    latency = pick(rng, [MEMORY_LATENCY, 1, int(rng.integers(2, 120))])
    jobs: list[LayerJob] = []
    for _ in range(rng.integers(1, 4)):
        x = jobs[-1].expected.values if jobs and rng.random() < 0.5 else None
        call = random_call(
            rng, build, most_cycles, x if x is not None and x.itemsize == 1 else None
        )
        gap = pick(rng, [0, int(rng.integers(1, 17)), int(rng.integers(4096))])
        jobs.append(LayerJob(call, gap, base, latency))
    if rng.random() < 0.2:
        jobs[-1] = replace(jobs[-1], damage=_possible_damage(rng, jobs[-1], build))
    return jobs


def random_traffic(rng: Generator) -> Traffic:
    reset_after = int(rng.integers(1500)) if rng.random() < 0.15 else None
    if rng.random() < 0.35:
        return Traffic(reset_after=reset_after)
    stalled = pick(rng, [None, (pick(rng, CHANNELS),)])
    stall, burst = pick(rng, [0.1, 0.5, 0.8]), pick(rng, [1, 8, 300])
    return Traffic(stall, int(rng.integers(1 << 32)), stalled, burst, reset_after)


def random_call(rng: Generator, build: NpuBuild, most_cycles: int, x: Array | None = None) -> Call:
    """A layer that takes at most about `most_cycles`, on `x` if that is given."""
    make = pick(
        rng,
        [_matmul, _convolution, _convolution, _depthwise, _depthwise, _add, _pool, _pool, _mean],
    )
    large = rng.random() < 0.3
    for attempt in range(1000):
        if x is not None and attempt < 10:
            images = x.reshape((1,) * (4 - x.ndim) + x.shape)
        else:
            shape = _shape(rng, build, large and attempt < 30)
            images = random_codes(rng, shape, pick(rng, [INT8, INT8, UINT8]))
        call = make(rng, build, images, large and attempt < 30)
        if call and takes(call, build):  # with large buffers, it may be too large for a command
            layer = pack(call, build)
            if layer.images * rough_cycles(layer.loops, build) <= most_cycles:
                return call
    raise ValueError(f"no layer is as short as {most_cycles} cycles")


def _size(rng: Generator, most: float) -> int:
    return int((max(most, 1) + 1) ** rng.random())


def _shape(rng: Generator, build: NpuBuild, large: bool) -> tuple[int, ...]:
    """(images, rows, columns, channels). A large one is at least half of the input buffer."""
    shape = [pick(rng, [1, 1, 1, 2]), _size(rng, 9), _size(rng, 12)]
    shape.append(_size(rng, 2.5 * build.depthwise_channels))
    if large:
        total = min(_MOST_BYTES, build.capacities.input * 2 ** rng.uniform(-1, 2))
        if rng.random() < 0.4:  # a few long rows, so that a window spans more than the buffer
            shape[:2], total = (1, pick(rng, [2, 3])), 2 * build.capacities.input
            shape[2] *= math.ceil(min(total, _MOST_BYTES) / math.prod(shape))
        else:
            shape[rng.integers(1, 4)] *= math.ceil(total / math.prod(shape))
    return tuple(shape)


def _window(rng: Generator, x: Array, pool: bool = False) -> Window:
    def slide(size: int) -> Slide:
        taps, stride = _size(rng, 5), pick(rng, [1, 1, 1, 2, 3])
        if size > 30 and rng.random() < 0.6:  # few windows, so that even slow ones end soon
            stride = size // 3
        tried = Slide(taps, stride, 1 if pool else pick(rng, [1, 1, 2, 3]))
        # Every window of a pool has a cell of the image.
        before, after = rng.integers(taps if pool else tried.span + 1, size=2).tolist()
        tried = pick(rng, [tried, tried.same(size), tried._replace(before=before, after=after)])
        return tried if tried.outputs(size) > 0 else tried.same(size)

    return Window(slide(x.shape[1]), slide(x.shape[2]))


def _mac_fields(
    rng: Generator, build: NpuBuild, x: Array, shape: tuple[int, ...]
) -> dict[str, Any] | None:
    """Weights of `shape` and all that goes with them, as a random matmul has them."""
    if math.prod(shape) > _MOST_BYTES:
        return None
    job = random_matmul_job(rng, (2, math.prod(shape[:-1]), shape[-1]), build.array.acc_bits)
    names = ("w_zero_point", "bias", "output", "acc_bits", "acc_overflow")
    fields = {name: getattr(job, name) for name in names}
    return fields | {"w": job.w.reshape(shape), "x_zero_point": _code(rng, x)}


def _code(rng: Generator, x: Array) -> int:
    return int(random_codes(rng, (), format_of(x)))


def _outputs(rng: Generator, build: NpuBuild, depth: int, large: bool) -> int:
    return _size(
        rng, max(4 * build.array.cols, large * 4 * build.capacities.weights / (depth + 90))
    )


def _matmul(rng: Generator, build: NpuBuild, x: Array, large: bool) -> Call | None:
    rows = x.reshape(1, math.prod(x.shape[: pick(rng, [1, 2, 3, 3])]), -1)
    depth = rows.shape[2]
    fields = _mac_fields(rng, build, x, (depth, _outputs(rng, build, depth, large)))
    return Call(MatMul(**fields), (rows,)) if fields else None


def _convolution(rng: Generator, build: NpuBuild, x: Array, large: bool) -> Call | None:
    window, groups = _window(rng, x), math.gcd(x.shape[3], pick(rng, [1, 1, 6]))
    taps = (window.down.taps, window.across.taps, x.shape[3] // groups)
    outputs = groups * _outputs(rng, build, math.prod(taps), large)
    fields = _mac_fields(rng, build, x, (*taps, outputs))
    return Call(Convolution(window=window, groups=groups, **fields), (x,)) if fields else None


def _depthwise(rng: Generator, build: NpuBuild, x: Array, large: bool) -> Call | None:
    window, multiplier = _window(rng, x), pick(rng, [1, 1, 1, 1, 2]) if x.shape[3] < 64 else 1
    shape = (window.down.taps, window.across.taps, x.shape[3] * multiplier)
    fields = _mac_fields(rng, build, x, shape)
    return Call(Depthwise(window=window, multiplier=multiplier, **fields), (x,)) if fields else None


def _one_scale(rng: Generator, typical: float, **modes: str) -> Requantization:
    r = random_requantization(rng, 1, typical=typical)
    chosen: dict[str, Any] = {"method": r.method, "rounding": r.rounding, **modes}
    limits: dict[str, Any] = {
        "activation_min": r.activation_min,
        "activation_max": r.activation_max,
    }
    return Requantization(
        r.multiplier, r.shift, r.zero_point, r.format, overflow=r.overflow, **chosen, **limits
    )


def _add(rng: Generator, build: NpuBuild, x: Array, large: bool) -> Call:
    other = random_codes(rng, x.shape, pick(rng, [INT8, UINT8]))
    # The operands' low bits show only if the output keeps them, so its scale may be large.
    output = _one_scale(rng, 2.0 ** pick(rng, [27, 27, 6]), method="double", rounding="half-away")

    def aligned(codes: Array) -> Aligned:
        multiplier = pick(rng, [1 << 30, int(rng.integers(1 << 30, 1 << 31)), 1025 << 10])
        shift = MULTIPLIER_BITS + pick(rng, [0, 1, 2, int(rng.integers(32))])
        return Aligned(_code(rng, codes), multiplier, shift)

    return Call(Add(aligned(x), aligned(other), output, bool(rng.integers(2))), (x, other))


def _pool(rng: Generator, build: NpuBuild, x: Array, large: bool) -> Call:
    format = format_of(x)
    low, high = pick(rng, [(format.qmin, format.qmax), sorted((_code(rng, x), _code(rng, x)))])
    kind: Callable[..., Pool] = pick(rng, [AveragePool, MaxPool])
    return Call(kind(_window(rng, x, pool=True), low, high), (x,))


def _mean(rng: Generator, build: NpuBuild, x: Array, large: bool) -> Call:
    output = _one_scale(rng, 64.0 * x.shape[1] * x.shape[2])
    return Call(Mean((0, 1), True, _code(rng, x), output), (x,))


def _possible_damage(rng: Generator, job: LayerJob, build: NpuBuild) -> Damage:
    possible = set(Damage) - {Damage.NONE}
    if isinstance(job.call.operator, Pool | Mean):
        possible.remove(Damage.SHORT_WEIGHTS)
    if pack(job.call, build).loops.output_bytes == 1:
        possible.remove(Damage.SHORT_OUTPUT)
    return pick(rng, sorted(possible))
