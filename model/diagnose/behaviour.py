"""A behaviour is one guess at what some hardware does; `Work` carries it out on samples."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Array
from ..errors import InputError
from ..formats import Format, Overflow, QuantizeMethod, RequantizeMethod, Rounding
from ..overflow import clamp, confine
from ..profiles import PROFILES, Profile, ScaleRule

# No step reads a later one, and only the last depends on the overflow mode.
STEPS = ("accumulator", "multiplier", "shift", "offset", "product", "high", "scaled", "sum", "code")


@dataclass(frozen=True)
class Fault:
    """Another way to do one step."""

    text: str
    step: str
    apply: Callable[[Work], Array] = field(compare=False, repr=False)
    methods: tuple[str, ...] | None = field(default=None, compare=False, repr=False)
    """The methods that can have this fault. None means all."""
    roundings: tuple[str, ...] | None = field(default=None, compare=False, repr=False)
    constants: int = field(default=0, compare=False, repr=False)
    """How many numbers in it, such as a width or a limit, were chosen to fit the samples."""
    vagueness: int = field(default=0, compare=False, repr=False)
    """A vaguer fault is an answer only when no sharper one is."""


class Behaviour(NamedTuple):
    method: RequantizeMethod | QuantizeMethod | None
    """None for a matmul that gives its accumulators."""
    rounding: Rounding
    overflow: Overflow
    scale: ScaleRule | None = None
    """How three scales were combined, if there were three."""
    nan_to_qmax: bool | None = None
    """None if no sample is NaN."""
    faults: tuple[Fault, ...] = ()

    @property
    def faultless(self) -> Behaviour:
        return self._replace(faults=())

    def admits(self, fault: Fault) -> bool:
        return (
            (fault.methods is None or self.method in fault.methods)
            and (fault.roundings is None or self.rounding in fault.roundings)
            and all(fault.step != other.step for other in self.faults)
        )

    def having(self, *faults: Fault) -> Behaviour:
        in_order = sorted((*self.faults, *faults), key=lambda fault: STEPS.index(fault.step))
        return self._replace(faults=tuple(in_order))


class Work(dict[str, Array]):
    """The values at each step, computed when they are asked for."""

    def __init__(self, samples: ObservedSamples, behaviour: Behaviour, like: Work | None = None):
        """The steps that `like` did in the same way are taken from it."""
        self.samples, self.behaviour = samples, behaviour
        self._faults = {fault.step: fault for fault in behaviour.faults}
        if like is None or like.behaviour[:2] != behaviour[:2]:
            return
        if like.behaviour.scale is behaviour.scale:
            for step in STEPS[:-1]:
                if self._faults.get(step) is not like._faults.get(step):
                    break
                if step in like:
                    self[step] = like[step]

    def __missing__(self, step: str) -> Array:
        fault = self._faults.get(step)
        self[step] = fault.apply(self) if fault else self.faultless(step)
        return self[step]

    def faultless(self, step: str) -> Array:
        """What `step` gives when it has no fault of its own."""
        value: Array = getattr(self.samples, step)(self)
        return value


@dataclass(frozen=True, eq=False)
class ObservedSamples(ABC):
    """Inputs, and the codes `y` observed for them. Each step is a method of the same name."""

    columns: Mapping[str, Array]
    """Arrays that broadcast to the shape of `y`."""
    format: Format
    activation: tuple[int, int] | None = None
    ranges: Mapping[str, tuple[int, int]] | None = None
    """What a device's inputs are limited to, if these are a device's samples."""
    _memo: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def __len__(self) -> int:
        return self["y"].size

    @property
    def effort(self) -> int:
        """How many terms are added up for a sample."""
        return 1

    def take(self, index: Array | slice) -> Self:
        """The samples at `index` in the flattened `y`, as vectors."""
        shape = self["y"].shape
        columns = {k: np.broadcast_to(v, shape).flat[index] for k, v in self.columns.items()}
        return replace(self, columns=columns)

    def once(self, key: object, compute: Callable[[], Any]) -> Any:
        """Keep a value that many behaviours need."""
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]

    def codes(self, behaviour: Behaviour) -> Array:
        return Work(self, behaviour)["code"]

    def profiles(self, behaviour: Behaviour) -> list[str]:
        """The profiles that behave so. Every runtime saturates."""
        if behaviour.method is None:
            return []
        return [name for name, profile in PROFILES.items() if self.of(profile) == behaviour]

    def distinct_profiles(self, behaviour: Behaviour) -> list[str]:
        """Those worth naming: the older TFLite Micro only where it is not the newer."""
        names = self.profiles(behaviour)
        return [name for name in names if name != "tflite-legacy" or "tflite-micro" not in names]

    @abstractmethod
    def of(self, profile: Profile, overflow: Overflow = Overflow.SATURATE) -> Behaviour:
        """The behaviour of `profile` on samples like these."""

    @abstractmethod
    def behaviours(self) -> list[Behaviour]:
        """Every behaviour that has no fault."""

    @abstractmethod
    def faults(self) -> Iterator[Fault]:
        """The faults that samples like these could show."""

    @abstractmethod
    def probes(self) -> Iterator[Self]:
        """New inputs that may tell behaviours apart, those most like the samples first."""

    @abstractmethod
    def sizes(self) -> Array:
        """How big each input is, for choosing the smallest."""

    @abstractmethod
    def inputs(self) -> dict[str, Any]:
        """The inputs of the one sample, by the names that users know."""

    @abstractmethod
    def worked(self, work: Work) -> dict[str, str]:
        """The steps of the one sample up to its rounding, in words and numbers."""

    def offset(self, work: Work) -> Array:
        return self["zero_point"]

    def sum(self, work: Work) -> Array:
        return np.asarray(work["scaled"] + work["offset"])

    def code(self, work: Work) -> Array:
        return self.activated(narrowed(work["sum"], self.format, work.behaviour.overflow))

    def activated(self, codes: Array) -> Array:
        return clamp(codes, *self.activation) if self.activation else codes


def narrowed(values: Array, format: Format, overflow: Overflow = Overflow.WRAP) -> Array:
    """`values` after passing through a register of `format`."""
    return confine(np.asarray(values, np.int64), format, overflow).values


def activation_range(format: Format, low: int | None, high: int | None) -> tuple[int, int] | None:
    """An activation's limits, or None if they are the format's own."""
    low, high = format.qmin if low is None else low, format.qmax if high is None else high
    if not format.qmin <= low <= high <= format.qmax:
        raise InputError(f"the activation's limits {low}..{high} are not a range of {format}")
    return None if (low, high) == (format.qmin, format.qmax) else (low, high)
