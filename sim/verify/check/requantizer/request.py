"""What the user says about a device, and the values that each input may therefore take."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .....model import INT32, Format, InputError, Overflow, Profile
from .....model.diagnose.behaviour import activation_range
from .....model.formats import MAX_SHIFT, require_within
from .....tb.device.inputs import INPUT_ROLES, ShiftMeaning, Span
from .device import RequantizerDevice

MAX_SAMPLES = 1_000_000
_CONSTANTS = {"multiplier": 1, "shift": 0, "zero_point": 0, "bias": 0}
_MODEL_TAKES = {"multiplier": Span(0, INT32.qmax), "shift": Span(0, MAX_SHIFT)}
_INT32 = Span(INT32.qmin, INT32.qmax)


@dataclass(frozen=True)
class RequantizerRequest:
    """Whatever is None is found from the device."""

    profile: Profile | None = None
    """The arithmetic to compare with. With none, only a fault is a mismatch."""
    overflow: Overflow = Overflow.SATURATE
    bits: int | None = None
    signed: bool | None = None
    activation_min: int | None = None
    activation_max: int | None = None
    constants: Mapping[str, int] = field(default_factory=dict)
    """The values of roles that have no port."""
    limits: Mapping[str, Span] = field(default_factory=dict)
    shift_means: ShiftMeaning | None = None
    within_int32: bool = False
    hold: bool = False
    stalls: bool = True
    max_latency: int = 100
    samples: int = 10_000
    seed: int = 0

    def require_fit(self, device: RequantizerDevice) -> None:
        require_within("samples", self.samples, range(1, MAX_SAMPLES + 1))
        require_within("max_latency", self.max_latency, range(1, 10_001))
        if self.bits is not None:
            require_within("bits", self.bits, range(2, min(device.width("out"), 63) + 1))
        if self.shift_means and not device.width("shift"):
            raise InputError("--shift-means needs --port shift=NAME")
        for role, value in self.constants.items():
            if device.width(role):
                raise InputError(
                    f"{role} has a port; to fix it, use --limit {role}={value}:{value}"
                )
            low, high = _MODEL_TAKES.get(role, _INT32)
            require_within(role, value, range(low, high + 1))
        for role, limit in self.limits.items():
            if role not in INPUT_ROLES or not device.width(role):
                roles = ", ".join(role for role in INPUT_ROLES if device.width(role))
                raise InputError(f"--limit {role}: no input has that role; choose from {roles}")
            if not limit:
                raise InputError(f"--limit {role}={limit} is empty: the low end comes first")
            self.span(device, role, signed=limit.low < 0)

    def activation(self, format: Format) -> tuple[int, int] | None:
        return activation_range(format, self.activation_min, self.activation_max)

    def span(self, device: RequantizerDevice, role: str, signed: bool = True) -> Span:
        """The values for `role`: those its port carries, within its limit and the model's.

        A limit that only one reading of the port can meet overrides `signed`.
        """
        if not (width := device.width(role)):
            value = self.constants.get(role, _CONSTANTS[role])
            return Span(value, value)
        half, limit = 1 << width - 1, self.limits.get(role)
        if limit and (limit.low < 0 or half <= limit.high < 2 * half):
            signed = limit.low < 0
        carried = Span(-half, half - 1) if signed and width > 1 else Span(0, 2 * half - 1)
        carried &= _MODEL_TAKES[role] if role == "multiplier" else _INT32
        if not (span := carried & (limit or carried)):
            raise InputError(f"--limit {role}={limit} is outside what it can take, {carried}")
        return span

    def shift_values(self, device: RequantizerDevice) -> list[int]:
        """Values to try on the shift port while its meaning is unknown, the smallest first."""
        signed, unsigned = (self.span(device, "shift", signed) for signed in (True, False))
        either = Span(signed.low, unsigned.high)
        usual = either & (-40, 70)
        if either.high - either.low < 128 or not usual:
            usual = either & (either.low, either.low + 128)
        patterns = 1 << (device.width("shift") or 32)
        by_size = sorted(range(usual.low, usual.high + 1), key=abs)
        return [*{value % patterns: value for value in reversed(by_size)}.values()][::-1]
