"""Jobs for hardware that has one fixed arithmetic, as most has."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from ...model import (
    INT8,
    Format,
    InputError,
    MatmulJob,
    Overflow,
    Profile,
    Quantization,
    QuantizeJob,
    Requantization,
    RequantizeJob,
    get_profile,
)
from ...model.arrays import Array
from ...model.formats import ACCUMULATOR_BITS, CODE_BITS, MAX_SHIFT, MULTIPLIER_BITS, require_within
from ...model.profiles import DEFAULT_PROFILE
from ..device.inputs import Span
from ..device.stimulus import RUN, steered_inputs
from .random_jobs import mix, random_codes, random_quantization, steered_accumulators, steered_reals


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
    acc_overflow: Overflow | str = "saturate"
    limits: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """The least and greatest value of any of the names in `spans`."""

    def __post_init__(self) -> None:
        require_within("bits", self.format.bits, CODE_BITS)
        require_within("acc_bits", self.acc_bits, ACCUMULATOR_BITS)
        if max(self.x_format.bits, self.w_format.bits) > INT8.bits:
            raise InputError("an operand has at most 8 bits")
        spans = self.spans
        for name, (low, high) in self.limits.items():
            if name not in spans:
                raise InputError(f"there is no {name!r} to limit: choose from {', '.join(spans)}")
            if not spans[name]:
                raise InputError(f"no {name} that the model takes is within {low}:{high}")

    @property
    def spans(self) -> dict[str, Span]:
        formats = {
            "acc": Format(self.acc_bits),
            "bias": Format(self.acc_bits),
            "multiplier": Format(MULTIPLIER_BITS, signed=False),
            "zero_point": self.format,
            "x_zero_point": self.x_format,
            "w_zero_point": self.w_format,
        }
        spans = {name: Span(f.qmin, f.qmax) for name, f in formats.items()}
        spans["shift"] = Span(0, MAX_SHIFT)
        return {name: span & self.limits.get(name, span) for name, span in spans.items()}

    def requantize_job(self, rng: Generator, size: int = 256) -> RequantizeJob:
        """`size` accumulators, each with a multiplier and shift, and one zero point for all."""
        zero_point = int(self._draw(rng, "zero_point", self.format))
        spans = self.spans | {"zero_point": Span(zero_point, zero_point), "bias": Span(0, 0)}
        inputs = steered_inputs(rng, size, spans, self.format)
        output = self._output(inputs["multiplier"], inputs["shift"], zero_point)
        return RequantizeJob(inputs["acc"], output)

    def matmul_job(
        self, rng: Generator, shape: tuple[int, int, int] = (8, 16, 8), raw: bool = False
    ) -> MatmulJob:
        """A job of `shape` (M, K, N). With `raw` it gives accumulators, not codes."""
        m, k, n = shape
        x, w = random_codes(rng, (m, k), self.x_format), random_codes(rng, (k, n), self.w_format)
        zx = self._draw(rng, "x_zero_point", self.x_format)
        zw = self._draw(rng, "w_zero_point", self.w_format, n)
        sums = MatmulJob(x, w, zx, zw).compute().y.astype(np.int64)
        acc_format, output = Format(self.acc_bits), None
        goals = random_codes(rng, n, acc_format)
        if not raw:
            output = self._output_for(rng, sums)
            goals = steered_accumulators(rng, (n,), output, acc_format)
        # The bias carries one element of a column to its goal: a tie, or an end of a range.
        aimed = goals - sums[rng.integers(m, size=n), np.arange(n)]
        bias = self.spans["bias"].clip(mix(rng, aimed, aimed, aimed, np.zeros(n, int)))
        return MatmulJob(x, w, zx, zw, bias, output, self.acc_bits, self.acc_overflow)

    def quantize_job(self, rng: Generator, size: int = 256) -> QuantizeJob:
        zero_point = self._draw(rng, "zero_point", self.format)
        quantization = Quantization(random_quantization(rng).scale, zero_point, self.format)
        reals = steered_reals(rng, size, quantization)
        return QuantizeJob(reals, quantization, self.profile, self.overflow)

    def _draw(self, rng: Generator, name: str, format: Format, *shape: int) -> Array:
        return self.spans[name].clip(random_codes(rng, shape, format).astype(np.int64))

    def _output_for(self, rng: Generator, sums: Array) -> Requantization:
        """Scales that bring most of each column into the range."""
        channels = sums.shape[1]
        drawn = steered_inputs(rng, RUN * channels, self.spans, self.format)
        multiplier, any_shift = drawn["multiplier"][::RUN], drawn["shift"][::RUN]
        reach = np.frexp(multiplier * np.abs(sums).mean(axis=0))[1] - self.format.bits + 2
        shift = self.spans["shift"].clip(mix(rng, reach, reach, reach + 1, any_shift))
        return self._output(multiplier, shift, int(drawn["zero_point"][0]))

    def _output(self, multiplier: Array, shift: Array, zero_point: int) -> Requantization:
        profile = get_profile(self.profile)
        modes = profile.requantize_method, profile.requantize_rounding, self.overflow
        return Requantization(multiplier, shift, zero_point, self.format, *modes)
