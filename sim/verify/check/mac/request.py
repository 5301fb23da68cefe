"""What the user says about a MAC unit."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .....model import InputError, Overflow
from .....model.formats import require_within
from .....tb.device.inputs import Span
from .....tb.device.mac.lanes import Order
from ....engines.device import Device

OPERAND_BITS = range(2, 17)
DEFAULT_DEPTH = 4096
MAX_DEPTH = 1 << 20


@dataclass(frozen=True)
class MacRequest:
    """Whatever is None is found from the device."""

    x_bits: int | None = None
    w_bits: int | None = None
    bits: int | None = None
    """Of a lane of the output."""
    x_signed: bool | None = None
    w_signed: bool | None = None
    signed: bool | None = None
    """Whether the output is."""
    acc_bits: int | None = None
    acc_overflow: Overflow | None = None
    depth: int | None = None
    accumulates: bool | None = None
    clear_loads: bool | None = None
    valid_is_enable: bool | None = None
    skew: int | None = None
    w_delay: int | None = None
    lead: int | None = None
    latency: int | None = None
    load_order: Order | None = None
    result_order: Order | None = None
    hold: bool = False
    stalls: bool = True
    reset_between: bool = False
    clear_after_reset: bool = False
    reset_clocks: int = 1
    limits: Mapping[str, Span] = field(default_factory=dict)
    max_latency: int = 100
    samples: int | None = None
    seed: int = 0

    def require_fit(self, device: Device) -> None:
        wiring = device.wiring
        allowed = {
            "x_bits": range(2, 65),
            "w_bits": range(2, 65),
            "bits": range(2, 129),
            "acc_bits": range(2, 64),
            "depth": range(1, MAX_DEPTH + 1),
            "skew": range(-8, 9),
            "w_delay": range(-64, 65),
            "lead": range(1001),
            "latency": range(10_001),
            "reset_clocks": range(1, 1001),
            "max_latency": range(1, 10_001),
            "samples": range(1, 1_000_001),
        }
        for name, values in allowed.items():
            if getattr(self, name) is not None:
                require_within(f"--{name.replace('_', '-')}", getattr(self, name), values)
        for role, bits in (("x", self.x_bits), ("w", self.w_bits), ("out", self.bits)):
            if device.width(role) < 2:
                raise InputError(f"{wiring.name(role)} is one bit wide, so it cannot be {role}")
            if bits and device.width(role) % bits:
                raise InputError(
                    f"the {device.width(role)} bits of {wiring.name(role)} are not lanes of {bits}"
                )
        for role, limit in self.limits.items():
            if role not in ("x", "w", "k"):
                raise InputError(f"--limit {role}: a MAC unit's limits are on x, w and k")
            if role == "k" and limit.low != 1:
                raise InputError("--limit k starts at 1, since a shorter job is padded with zeros")
            if not limit:
                raise InputError(f"--limit {role}={limit} is empty: the low end comes first")
        if self.clear_loads is not None and "clear" not in wiring:
            raise InputError("--clear-loads and --clear-before need --port clear=NAME")
        if self.clear_after_reset and not ("clear" in wiring and "reset" in wiring):
            raise InputError(
                "--clear-after-reset needs --port clear=NAME, and --reset or --reset-n"
            )
        if self.load_order and "load" not in wiring:
            raise InputError("--load-order needs --port load=NAME")
        if (self.reset_between or self.reset_clocks > 1) and "reset" not in wiring:
            raise InputError("--reset-between and --reset-clocks need --reset or --reset-n")
        if not wiring.clock and (clocked := wiring.ports.keys() & {"load", "last", "ready"}):
            raise InputError(f"a device with the role {min(clocked)} needs --clock")
