"""ObservedSamples of a requantizer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Context
from itertools import product
from typing import Any, Self

import numpy as np

from ..arrays import Array
from ..formats import INT32, MAX_SHIFT, Overflow, RequantizeMethod, Rounding
from ..profiles import Profile, ScaleRule
from ..requantization import multiplier_and_shift, rescale
from ..rounding import shift_round
from .behaviour import Behaviour, Fault, ObservedSamples, Work
from .output_faults import narrow, output_faults
from .scaling_faults import (
    INTEGER_METHODS,
    first_shift,
    float64_scale,
    read_as_unsigned,
    scaling_faults,
    unrounded,
    unrounded_float,
)

SCALES = ("x_scale", "w_scale", "y_scale")
_LARGEST_PRODUCT = 1 << 62
_PROBED_SETTINGS = 48
_NEW_SETTINGS = 96


@dataclass(frozen=True, eq=False)
class RequantizeSamples(ObservedSamples):
    """The columns are `acc`, `zero_point`, `y`, and `multiplier` and `shift` or the three scales.

    `acc` includes the column `bias`, if there is one. Integers are int64.
    """

    @property
    def has_scales(self) -> bool:
        return "y_scale" in self.columns

    def of(self, profile: Profile, overflow: Overflow = Overflow.SATURATE) -> Behaviour:
        rule = profile.rule_for(self["w_scale"]) if self.has_scales else None
        return Behaviour(profile.requantize_method, profile.requantize_rounding, overflow, rule)

    def behaviours(self) -> list[Behaviour]:
        rules = list(ScaleRule) if self.has_scales else [None]
        return [
            Behaviour(method, rounding, overflow, rule)
            for method, rounding, rule, overflow in product(
                RequantizeMethod, Rounding, rules, Overflow
            )
        ]

    def faults(self) -> Iterator[Fault]:
        largest = INT32.qmax if self.has_scales else int(self["multiplier"].max())
        yield from output_faults(self)
        yield from self.accumulator_faults()
        yield from scaling_faults(largest.bit_length(), bool(self["zero_point"].any()))

    def accumulator_faults(self) -> Iterator[Fault]:
        yield from narrow("the accumulator", "accumulator", range(8, 32))
        yield from (read_as_unsigned("the accumulator", "acc", bits) for bits in range(8, 33))
        if "bias" in self.columns:
            yield from (read_as_unsigned("the bias", "bias", bits) for bits in range(8, 33))
            yield Fault(
                "the bias is left out",
                "accumulator",
                lambda w: w.samples["acc"] - w.samples["bias"],
            )

    def accumulator(self, work: Work) -> Array:
        return self["acc"].astype(np.int64, copy=False)

    def real_scale(self, work: Work) -> Array:
        return self._scaling(work.behaviour.scale)[0]

    def multiplier(self, work: Work) -> Array:
        return self._scaling(work.behaviour.scale)[1]

    def shift(self, work: Work) -> Array:
        return self._scaling(work.behaviour.scale)[2]

    def product(self, work: Work) -> Array:
        return np.asarray(work["accumulator"] * work["multiplier"])

    def high(self, work: Work) -> Array:
        return shift_round(work["product"], first_shift(work), Rounding.HALF_UP)

    def scaled(self, work: Work) -> Array:
        method, rounding = RequantizeMethod(str(work.behaviour.method)), work.behaviour.rounding
        if work.behaviour.faults and method in INTEGER_METHODS:
            value, shift = unrounded(work)
            # An accumulator read as unsigned gives products too large to nudge in 64 bits.
            excess = np.maximum(value, 0) & _LARGEST_PRODUCT
            return np.asarray(shift_round(value - excess, shift, rounding) + (excess >> shift))
        scale = float64_scale(work) if method is RequantizeMethod.FLOAT64 else None
        with np.errstate(invalid="ignore"):
            return rescale(
                work["accumulator"], work["multiplier"], work["shift"], method, rounding, scale
            )

    def _scaling(self, rule: ScaleRule | None) -> tuple[Array, Array, Array]:
        """The real scale, the multiplier and the shift."""

        def compute() -> tuple[Array, Array, Array]:
            if rule is None:
                return self["multiplier"] * 0.5 ** self["shift"], self["multiplier"], self["shift"]
            scale = rule.combine(*(self[name] for name in SCALES))
            return scale, *multiplier_and_shift(scale)

        scaling: tuple[Array, Array, Array] = self.once(rule, compute)
        return scaling

    def probes(self) -> Iterator[Self]:
        rng = np.random.default_rng(0)
        own = self.take(rng.integers(len(self), size=_PROBED_SETTINGS))
        yield own._swept()
        if self.ranges:
            return
        other = self.take(np.zeros(_NEW_SETTINGS, np.int64))
        scale = 2.0 ** rng.uniform(-26, 0, _NEW_SETTINGS)
        scale[:8] = 0.5 ** np.arange(8)
        if self.has_scales:
            sx, sy = np.where(np.arange(_NEW_SETTINGS) < 8, 1, rng.uniform(1, 2, (2, len(scale))))
            settings = dict(zip(SCALES, np.array([sx, scale, sy], np.float32), strict=True))
        else:
            multiplier, shift = multiplier_and_shift(scale)
            # Times 2^27 + 1 this misses a tie, or a whole, by less than a float64 can hold.
            multiplier[-2:], shift[-2:] = (1 << 27) - 1, (54, 55)
            settings = {"multiplier": multiplier, "shift": shift}
        yield replace(other, columns={**other.columns, **settings})._swept()

    def _swept(self) -> Self:
        """For each setting: small accumulators, and those beside ties, wholes and powers of two."""
        scale = self._scaling(self.behaviours()[0].scale)[0][:, None]
        span = 1 << min(self.format.bits, 8)
        powers = 2.0 ** np.arange(33)
        steps = np.concatenate([np.arange(1, span + 2) / 2, powers])
        aimed = np.rint(steps / np.maximum(scale, 0.5**MAX_SHIFT))
        fixed = np.concatenate([np.arange(32), powers, powers - 1, np.array([1, 3]) * (2**27 + 1)])
        sizes = np.hstack([aimed - 1, aimed, aimed + 1, np.tile(fixed, (len(self), 1))])
        low, high = self.ranges["acc"] if self.ranges else (INT32.qmin, INT32.qmax)
        acc = np.hstack([sizes, -sizes]).clip(low, high).astype(np.int64)
        columns = {name: values[:, None] for name, values in self.columns.items()}
        columns |= {"bias": np.zeros((), np.int64)} if "bias" in columns else {}
        return replace(self, columns=columns | {"acc": acc, "y": acc}).take(slice(None))

    def sizes(self) -> Array:
        acc = self["acc"].astype(np.int64)
        return np.asarray(4 * np.abs(acc) + 2 * (self["zero_point"] != 0) + (acc < 0))

    def inputs(self) -> dict[str, Any]:
        names = ("acc", *SCALES) if self.has_scales else ("acc", "multiplier", "shift")
        return {name: self[name][0] for name in (*names, "zero_point")}

    def worked(self, work: Work) -> dict[str, str]:
        method = work.behaviour.method
        steps = {"accumulator a": str(work["accumulator"][0])}
        if method == "float64":
            steps["scale"] = repr(float(float64_scale(work)[0]))
        else:
            steps["scale"] = f"{work['multiplier'][0]} / 2^{work['shift'][0]}"
        if method in INTEGER_METHODS:
            steps["a times the scale"] = _decimal(work["product"], work["shift"])
        else:
            steps["a times the scale"] = f"{float(unrounded_float(work)[0])!r} in {method}"
        if method == "double":
            steps["after the first rounding"] = _decimal(*unrounded(work))
        return steps


def _decimal(value: Array, shift: Array) -> str:
    """`value / 2**shift`, with enough digits that a near miss does not look like a tie."""
    numerator, denominator = int(value[0]), 1 << int(shift[0])
    short, long = (Context(digits).divide(numerator, denominator) for digits in (12, 24))
    return f"{long if 2 * short % 1 == 0 else short:f}"
