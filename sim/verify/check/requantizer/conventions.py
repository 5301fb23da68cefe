"""Finding how a device reads its ports.

A ladder of accumulators is run at each value of the shift port. Only the rough size of the codes
counts here, so neither the rounding nor most faults can mislead.
"""

from typing import NamedTuple

import numpy as np

from .....model import Format, InputError, Overflow
from .....model.arrays import Array
from .....model.diagnose.behaviour import narrowed
from .....model.formats import MAX_SHIFT
from .....tb.device.inputs import ShiftMeaning, Span
from ....tools.errors import SimulationError
from ..roles import DRIVER_ROUTE
from .device import Outputs, RequantizerDevice
from .handshakes import Handshakes
from .request import RequantizerRequest
from .timing import Timing

_USUAL_CONSTANTS = (0, 15, 31)
_SHIFTS = Span(0, MAX_SHIFT)


class Conventions(NamedTuple):
    spans: dict[str, Span]
    """The values to drive for each role. The shift's are `n`."""
    shift_means: ShiftMeaning
    """The reading that the device is held to."""
    shift_acts_as: ShiftMeaning | None
    """The reading that fits best, if any does. With no port, its constant is the shift."""
    format: Format


def find_conventions(
    device: RequantizerDevice, request: RequantizerRequest, timing: Timing | Handshakes
) -> Conventions:
    ladder = _Ladder(device, request, timing)
    acts_as, ports = ladder.shift_reading()
    means = request.shift_means or acts_as
    if not device.width("shift"):
        means = ShiftMeaning()
    if means is None:
        cause = "is X or Z" if ladder.outputs.unknown.mean() > 0.5 else "is not about a * m / 2^n"
        raise SimulationError(
            f"cannot tell what the shift port of {device.top} means: whatever its value, "
            f"the output {cause}. {device.advice} Check the roles too, or give --shift-means. "
            + DRIVER_ROUTE
        )
    shift = (
        acts_as.shift(ladder.port_values(ports)) if acts_as else means.shift(ladder.rows["shift"])
    )
    unsigned = ladder.reads_top_bit(shift)
    if device.width("shift") and not request.shift_means:
        untried = not ladder.top_bit and "multiplier" not in device.declared_signed
        means = _intended(means, device.width("multiplier"), unsigned or untried)

    shifts = means.shifts(ports) & _SHIFTS
    if acts_as and device.width("shift"):
        # A device that is off by one is still given only shifts that it can do.
        shifts = means.shifts(ports & acts_as.ports(_SHIFTS)) & _SHIFTS or shifts
    if not shifts:
        raise InputError(f"with n = {means}, no shift in {ports} gives an n in {_SHIFTS}")
    format = ladder.format(shift)
    spans = {
        "acc": request.span(device, "acc"),
        "multiplier": request.span(device, "multiplier", signed=not unsigned),
        "shift": shifts,
        "zero_point": _zero_points(device, request, format),
        "bias": request.span(device, "bias"),
    }
    return Conventions(spans, means, acts_as, format)


def _intended(found: ShiftMeaning, multiplier_width: int, unsigned: bool) -> ShiftMeaning:
    """Beside a usual constant, the found one is taken for a slip."""
    if unsigned and found.constant == multiplier_width < 32:  # the multiplier is a plain fraction
        return found
    for usual in _USUAL_CONSTANTS if multiplier_width else (0,):
        if abs(found.constant - usual) == 1:
            return found._replace(constant=usual)
    return found


def _zero_points(device: RequantizerDevice, request: RequantizerRequest, format: Format) -> Span:
    width, declared = device.width("zero_point"), "zero_point" in device.declared_signed
    span = request.span(device, "zero_point", signed=declared or format.signed)
    if not width:
        return span
    if width < min(format.bits, 8) and not declared and "zero_point" not in request.limits:
        span &= (0, span.high)  # nothing says how so narrow a port is extended
    return span & (format.qmin, format.qmax) or span


class _Ladder:
    def __init__(
        self, device: RequantizerDevice, request: RequantizerRequest, timing: Timing | Handshakes
    ) -> None:
        self.device, self.request = device, request
        shifts = request.shift_values(device)
        multipliers, acc = request.span(device, "multiplier"), request.span(device, "acc")
        tried = {
            int(multipliers.clip(m)) for m in (1, 1 << max(multipliers.high.bit_length() - 1, 0))
        }
        self.top_bit = 0
        width = device.width("multiplier")
        if 1 < width < 32 and "multiplier" not in {*request.limits, *device.declared_signed}:
            self.top_bit = 1 << width - 1
            tried.add(self.top_bit)
        rungs = 5 * 2.0 ** np.arange(-2, 29, np.clip(len(shifts) // 16, 1, 4))
        accs = np.unique(acc.clip(np.concatenate([[0], rungs, -2 * rungs[::2]]).astype(np.int64)))
        grid = np.meshgrid(shifts, sorted(tried), accs, indexing="ij")
        self.rows = dict(zip(("shift", "multiplier", "acc"), map(np.ravel, grid), strict=True))
        for role in ("zero_point", "bias"):
            self.rows[role] = request.span(device, role).clip(0 * self.rows["acc"])
        self.outputs: Outputs = timing.run(device, self.rows)
        total = self.rows["acc"] + self.rows["bias"]
        self.product = total * self.rows["multiplier"].astype(float)
        self.hits = self._hits()

    def _hits(self) -> Array:
        """For each sample and each `n`, whether the code is about what that `n` would give."""
        width = min(self.device.width("out"), 32)
        resting = self.outputs.bits[(self.product == 0) & ~self.outputs.unknown]
        codes, counts = np.unique(resting, return_counts=True)
        zero = codes[counts.argmax()] if codes.size else self.rows["zero_point"]
        steps = narrowed(self.outputs.bits - zero, Format(width))[:, None]
        exact = self.product[:, None] * 0.5 ** np.arange(MAX_SHIFT + 1)
        telling = (np.abs(exact) >= 1) & (np.abs(exact) <= 0.75 * 2 ** (width - 1))
        near = np.abs(steps - exact) <= np.abs(exact) / 4
        return np.asarray(telling & near & ~self.outputs.unknown[:, None])

    def port_values(self, ports: Span) -> Array:
        """The shifts that were driven, as the numbers in `ports` that have their bits."""
        if not (width := self.device.width("shift")):
            return np.zeros_like(self.rows["shift"])
        patterns = 1 << min(width, 40)
        return np.asarray((self.rows["shift"] - ports.low) % patterns + ports.low)

    def shift_reading(self) -> tuple[ShiftMeaning | None, Span]:
        """The meaning with the most hits, and the port's values under it."""
        device, request = self.device, self.request
        declared = "shift" in device.declared_signed
        sample, n = np.nonzero(self.hits & (self.rows["multiplier"] != self.top_bit)[:, None])
        best: tuple[float, ShiftMeaning | None, Span]
        best = (0.0, None, request.span(device, "shift", declared))
        for signed in (declared, not declared):
            ports = request.span(device, "shift", signed)
            values = self.port_values(ports)[sample]
            inside = values <= ports.high
            for direction in (1, -1):
                constants = (n - direction * values)[inside]
                for constant, hits in zip(*np.unique(constants, return_counts=True), strict=True):
                    meaning = ShiftMeaning(int(constant), direction)
                    # What is usual and what is declared settle ties, and outweigh a stray hit.
                    score = hits * (1 + 0.01 * (signed == declared))
                    score *= 1 + 0.1 * (constant in _USUAL_CONSTANTS)
                    if score > best[0] and request.shift_means in (None, meaning):
                        best = (score, meaning, ports)
        return best[1], best[2]

    def reads_top_bit(self, shift: Array) -> bool:
        """Whether the multiplier is unsigned."""
        valid = np.flatnonzero(shift == _SHIFTS.clip(shift))
        multipliers = self.rows["multiplier"][valid[self.hits[valid, shift[valid]]]]
        top, below = (np.count_nonzero(multipliers == self.top_bit >> k) for k in (0, 1))
        return bool(self.top_bit and 2 * top > below)

    def format(self, shift: Array) -> Format:
        """The format whose codes are nearest. A wide port may carry narrower codes."""
        device, request = self.device, self.request
        width = min(device.width("out"), 63)
        sizes = [request.bits] if request.bits else [width, *(b for b in (8, 16, 32) if b < width)]
        formats = [
            Format(bits, signed)
            for bits in sizes
            for signed in (True, False)
            if request.signed in (None, signed)
            if signed
            or bits < width
            or request.signed is False
            or "out" not in device.declared_signed
        ]
        known = [request.activation_min, request.activation_max, *self.rows["zero_point"][:1]]
        known += request.limits.get("zero_point", ())
        holding = [f for f in formats if all(f.qmin <= (code or 0) <= f.qmax for code in known)]
        if not holding:
            raise InputError(f"the zero point or an activation limit is no code of {formats[0]}")

        usable = (shift == _SHIFTS.clip(shift)) & (self.rows["multiplier"] != self.top_bit)
        exact = np.rint(self.product * 0.5 ** _SHIFTS.clip(shift)).clip(-(2.0**62), 2.0**62)
        usable &= np.abs(exact) < 2.0 ** (width + 2)  # beyond, a narrow intermediate could mislead
        sums = exact.astype(np.int64) + self.rows["zero_point"]

        def near(format: Format, overflow: Overflow) -> int:
            codes = narrowed(sums, format, overflow)
            codes = codes.clip(*request.activation(format) or (format.qmin, format.qmax))
            errors = np.abs(device.read(self.outputs, format) - codes)
            return int(np.count_nonzero(usable & (errors <= 1)))

        return max(holding, key=lambda format: max(near(format, mode) for mode in Overflow))
