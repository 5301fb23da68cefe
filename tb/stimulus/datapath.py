"""Jobs for hardware that has one fixed arithmetic, as most has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
from numpy.random import Generator

from ...model import (
    INT8,
    Format,
    InputError,
    Job,
    MatmulJob,
    Overflow,
    Profile,
    Quantization,
    QuantizeJob,
    Requantization,
    RequantizeJob,
    accumulator_overflow,
    get_profile,
)
from ...model.arguments import boolean, instance, items, whole_number, wrong_type
from ...model.arrays import Array, set_fields
from ...model.formats import ACCUMULATOR_BITS, CODE_BITS, MAX_SHIFT, MULTIPLIER_BITS, as_format
from ...model.profiles import DEFAULT_PROFILE
from ..device.inputs import Span
from ..device.stimulus import RUN, steered_inputs
from .arguments import SIZES, generator, matmul_shape
from .random_jobs import mix, random_codes, random_quantization, steered_accumulators, steered_reals

KINDS = ("requantize", "quantize", "matmul")
_USUAL_SIZES = {"matmul": (range(1, 9), range(1, 65), range(1, 9))}
_EXTREME_SHARE = 0.25  # of the matmuls


@dataclass(frozen=True)
class Datapath:
    """What some hardware computes. Its methods give random jobs that it can run."""

    profile: Profile | str = DEFAULT_PROFILE
    format: Format = INT8
    """Of the codes that come out."""
    overflow: Overflow | str = "saturate"
    x_format: Format = INT8
    w_format: Format = INT8
    acc_bits: int = 32
    acc_overflow: Overflow | str | None = None
    """By default, as `MatmulJob` has it under the profile."""
    limits: Mapping[str, tuple[int, int] | int] = field(default_factory=dict)
    """The least and greatest value, or the only one, of any of the names in `spans`."""
    kind: str = "matmul"
    """The kind of job that `job` gives."""
    raw: bool = False
    """Whether a matmul gives its accumulators, and not codes."""
    shape: Sequence[int | tuple[int, int] | range] | None = None
    """For `job`: M, K and N, or just a length. Each is a number, (least, most) or a range."""
    per_channel: bool = True
    """Whether each column, or each element, may have a multiplier, shift and zero point of w."""

    def __post_init__(self) -> None:
        formats = {key: as_format(getattr(self, key)) for key in ("format", "x_format", "w_format")}
        whole_number("bits", formats["format"].bits, CODE_BITS)
        if max(formats["x_format"].bits, formats["w_format"].bits) > INT8.bits:
            raise InputError("an operand has at most 8 bits; `qmac check` takes up to 16")
        if self.kind not in KINDS:
            raise InputError(f"unknown kind {self.kind!r}: choose from {', '.join(KINDS)}")
        acc_bits = whole_number("acc_bits", self.acc_bits, ACCUMULATOR_BITS)
        limits: Mapping[str, Any] = instance("limits", self.limits, Mapping)  # type: ignore[type-abstract]
        set_fields(
            self,
            **formats,
            overflow=Overflow(self.overflow),
            acc_bits=acc_bits,
            acc_overflow=accumulator_overflow(self.profile, acc_bits, self.acc_overflow),
            limits={name: _span(f"the limit of {name}", limit) for name, limit in limits.items()},
            raw=boolean("raw", self.raw),
            per_channel=boolean("per_channel", self.per_channel),
        )
        get_profile(self.profile)
        spans, _ = self.spans, self.sizes
        for name, limit in self.limits.items():
            if name not in spans:
                raise InputError(f"there is no {name!r} to limit: choose from {', '.join(spans)}")
            if not spans[name]:
                raise InputError(f"no {name} that the model takes is within {limit}")

    @property
    def spans(self) -> dict[str, Span]:
        formats = {
            "x": self.x_format,
            "w": self.w_format,
            "acc": Format(self.acc_bits),
            "bias": Format(self.acc_bits),
            "multiplier": Format(MULTIPLIER_BITS, signed=False),
            "zero_point": self.format,
            "x_zero_point": self.x_format,
            "w_zero_point": self.w_format,
        }
        spans = {name: Span(f.qmin, f.qmax) for name, f in formats.items()}
        spans["shift"] = Span(0, MAX_SHIFT)
        return {name: s & _span(name, self.limits.get(name, s)) for name, s in spans.items()}

    @property
    def sizes(self) -> Sequence[range]:
        """The values that each axis of `shape` may take."""
        usual = _USUAL_SIZES.get(self.kind, (range(1, 129),))
        if self.shape is None:
            return usual
        axes = list(items("shape", self.shape))
        if len(axes) != len(usual):
            wanted = "(M, K, N)" if self.kind == "matmul" else "(length,)"
            raise InputError(f"the shape of a {self.kind} is {wanted}, not {self.shape}")
        spans = [a if isinstance(a, range) else _span("shape", a) for a in axes]
        sizes = [s if isinstance(s, range) else range(s.low, s.high + 1) for s in spans]
        if not all(s and s.step > 0 and s[0] in SIZES and s[-1] in SIZES for s in sizes):
            raise InputError(
                f"each size must be from 1 to {SIZES[-1]:,}, least first: {self.shape}"
            )
        return sizes

    def job(self, rng: Generator, shape: Sequence[int] | None = None) -> Job:
        """A job of its `kind`. Unless `shape` is given, small sizes are the likeliest."""
        if shape is None:
            places = [len(s) ** generator(rng).random() ** 2 for s in self.sizes]
            shape = [s[round(place) - 1] for s, place in zip(self.sizes, places, strict=True)]
        if self.kind == "matmul":
            return self.matmul_job(rng, shape)
        make = self.quantize_job if self.kind == "quantize" else self.requantize_job
        return make(rng, *shape)

    def requantize_job(self, rng: Generator, size: int = 256) -> RequantizeJob:
        """`size` accumulators, each with a multiplier and shift, and one zero point for all."""
        size = whole_number("size", size, SIZES)
        zero_point = int(self._draw(generator(rng), "zero_point", self.format))
        spans = self.spans | {"zero_point": Span(zero_point, zero_point), "bias": Span(0, 0)}
        if not self.per_channel:
            drawn = steered_inputs(rng, RUN * RUN, spans, self.format)
            spans |= {role: Span(*[int(drawn[role][0])] * 2) for role in ("multiplier", "shift")}
        inputs = steered_inputs(rng, size, spans, self.format)
        output = self._output(inputs["multiplier"], inputs["shift"], zero_point)
        return RequantizeJob(inputs["acc"], output)

    def matmul_job(
        self,
        rng: Generator,
        shape: Sequence[int] = (8, 16, 8),
        raw: bool | None = None,
        extreme: int | None = None,
    ) -> MatmulJob:
        """A job of `shape` (M, K, N). With `raw` it gives accumulators, not codes.

        With an `extreme` of 1 it has the largest sum that the shape and the limits allow, and with
        -1 the smallest. By default one job in four has one of those.
        """
        rng, (m, k, n) = generator(rng), matmul_shape(shape)
        if extreme is None:
            extreme = int(rng.choice([-1, 1])) if rng.random() < _EXTREME_SHARE else 0
        extreme = whole_number("extreme", extreme, range(-1, 2))
        x, w = self._draw(rng, "x", self.x_format, m, k), self._draw(rng, "w", self.w_format, k, n)
        zx = self._draw(rng, "x_zero_point", self.x_format)
        zw = self._draw(rng, "w_zero_point", self.w_format, n)
        zw = zw if self.per_channel else np.full(n, zw[0])
        if extreme:
            zx = self._make_extreme(rng, x, w, zw, extreme)
        sums = (x - zx) @ (w - zw)
        acc_format, output = Format(self.acc_bits), None
        goals = random_codes(rng, n, acc_format)
        if not (self.raw if raw is None else boolean("raw", raw)):
            sizes = np.abs(sums).max(axis=0) if extreme else np.abs(sums).mean(axis=0)
            output = self._output_for(rng, sizes)
            goals = steered_accumulators(rng, (n,), output, acc_format)
        # The bias carries one element of a column to its goal: a tie, or an end of a range.
        chosen = sums[rng.integers(m, size=n), np.arange(n)]
        aimed = goals - chosen
        if output:  # a narrow bias can still reach the nearest tie or whole
            scale = np.maximum(output.scale, 0.5**MAX_SHIFT)
            tie = np.rint((np.floor(chosen * scale) + rng.choice([0.5, 0.5, 1], n)) / scale).astype(
                np.int64
            )
            aimed = np.where(self.spans["bias"].clip(aimed) == aimed, aimed, tie - chosen)
        bias = mix(rng, aimed, aimed, aimed, np.zeros(n, int))
        bias = self.spans["bias"].clip(self._furthest_bias(sums) if extreme else bias)
        x, w = x.astype(self.x_format.dtype), w.astype(self.w_format.dtype)
        return MatmulJob(x, w, zx, zw, bias, output, self.acc_bits, self.acc_overflow)

    def quantize_job(self, rng: Generator, size: int = 256) -> QuantizeJob:
        zero_point = self._draw(generator(rng), "zero_point", self.format)
        quantization = Quantization(random_quantization(rng).scale, zero_point, self.format)
        reals = steered_reals(rng, size, quantization)
        return QuantizeJob(reals, quantization, self.profile, self.overflow)

    def product_range(self) -> Span:
        """The least and the greatest product, zero points and all."""
        products = [(x - zx) * (w - zw) for x, zx, w, zw in self._corners()]
        return Span(min(products), max(products))

    def admits(self, job: Job) -> bool:
        """Whether a job that is made from one of its own is still within its limits and modes."""
        if isinstance(job, QuantizeJob):
            shape, values = job.shape, {"zero_point": job.quantization.zero_point}
            modes = job.overflow == self.overflow
        elif isinstance(job, RequantizeJob):
            shape, values, modes = job.shape, {"acc": job.acc}, True
        else:
            shape, modes = (*job.x.shape, job.shape[1]), job.acc_overflow == self.acc_overflow
            values = {
                k: getattr(job, k) for k in ("x", "w", "x_zero_point", "w_zero_point", "bias")
            }
        if not isinstance(job, QuantizeJob) and (r := job.output):
            values |= {k: getattr(r, k) for k in ("multiplier", "shift", "zero_point")}
            modes &= (r.method, r.rounding, r.overflow) == self._modes
        spans = self.spans
        within = all(np.all(spans[name].clip(v) == v) for name, v in values.items())
        return modes and within and all(n in s for n, s in zip(shape, self.sizes, strict=True))

    def _corners(self) -> list[tuple[int, ...]]:
        return list(product(*(self.spans[k] for k in ("x", "x_zero_point", "w", "w_zero_point"))))

    def _make_extreme(self, rng: Generator, x: Array, w: Array, zw: Array, sign: int) -> Array:
        """Make every product of some sums as large as can be, and return the zero point of x.

        Some other columns go as far the other way as the same x allows.
        """

        def size(corner: tuple[int, ...]) -> int:
            return sign * (corner[0] - corner[1]) * (corner[2] - corner[3])

        furthest = max(self._corners(), key=size)
        alike = [c for c in self._corners() if c[:2] == furthest[:2]]
        alike = [c for c in alike if self.per_channel or c[3] == furthest[3]]
        rows, columns = rng.permutation(len(x)), rng.permutation(len(zw))
        x[rows[: -(-len(x) // 2)]] = furthest[0]
        if not self.per_channel:
            zw[:] = furthest[3]
        for own, corner in ((columns[::3], furthest), (columns[1::3], min(alike, key=size))):
            w[:, own], zw[own] = corner[2:]
        return np.asarray(furthest[1])

    def _furthest_bias(self, sums: Array) -> Array:
        """The end of its range that takes each column further out, if the sum still fits."""
        acc, (low, high) = Format(self.acc_bits), self.spans["bias"]
        upward = sums.max(axis=0) > -sums.min(axis=0)
        fits = np.where(
            upward, sums.max(axis=0) + high <= acc.qmax, sums.min(axis=0) + low >= acc.qmin
        )
        return np.asarray(np.where(upward, high, low) * fits)

    def _draw(self, rng: Generator, name: str, format: Format, *shape: int) -> Array:
        return self.spans[name].clip(random_codes(rng, shape, format).astype(np.int64))

    def _output_for(self, rng: Generator, sizes: Array) -> Requantization:
        """Scales that bring sums of each column's size into the range."""
        sizes = sizes if self.per_channel else sizes.max(keepdims=True)
        drawn = steered_inputs(rng, RUN * len(sizes), self.spans, self.format)
        multiplier, any_shift = drawn["multiplier"][::RUN], drawn["shift"][::RUN]
        reach = np.frexp(multiplier * sizes.astype(float))[1] - self.format.bits + 2
        shift = self.spans["shift"].clip(mix(rng, reach, reach, reach + 1, any_shift))
        return self._output(multiplier, shift, int(drawn["zero_point"][0]))

    @property
    def _modes(self) -> tuple[Any, Any, Any]:
        profile = get_profile(self.profile)
        return profile.requantize_method, profile.requantize_rounding, self.overflow

    def _output(self, multiplier: Array, shift: Array, zero_point: int) -> Requantization:
        if not self.per_channel:
            multiplier, shift = np.asarray(multiplier).flat[0], np.asarray(shift).flat[0]
        return Requantization(multiplier, shift, zero_point, self.format, *self._modes)


def _span(name: str, limit: object) -> Span:
    ends = list(limit) if isinstance(limit, tuple | list | np.ndarray) else [limit] * 2
    if len(ends) != 2:
        raise wrong_type(name, limit, "a number or (least, most)")
    return Span(*(whole_number(name, end) for end in ends))
