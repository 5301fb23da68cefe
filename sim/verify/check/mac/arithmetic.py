"""Finding how a unit reads its operands, and what its accumulator does when it is full."""

from dataclasses import replace

import numpy as np

from .....model import InputError, Overflow
from .....tb import Traffic
from .....tb.device.mac.lanes import Lanes
from .....tb.device.mac.stimulus import Stimulus
from .....tb.device.mac.unit import MacJob, MacUnit
from .....tb.device.pins import Declaration
from ....engines.device import Device
from .fitting import commonest
from .request import OPERAND_BITS, MacRequest
from .running import run_jobs


def with_formats(
    device: Device, unit: MacUnit, request: MacRequest, declared: dict[str, Declaration]
) -> MacUnit:
    """A port that is declared signed is held to it. Any other is read as the device reads it."""
    operands = {}
    for role, given in (("x", request.x_signed), ("w", request.w_signed)):
        lanes = replace(getattr(unit, role), bits=_bits_used(device, unit, role))
        if given is None:
            given = declared[role].signed or not reads_unsigned(device, unit, role, lanes)
            if unit.out.pitch <= lanes.format.bits and not declared[role].signed:
                given = declared["out"].signed  # no product is wide enough to tell
        operands[role] = replace(lanes, signed=given)
    told = (request.x_signed, request.w_signed, request.signed) != (None, None, None)
    if declared["out"].signed and not (told or any(lanes.signed for lanes in operands.values())):
        operands = {role: replace(lanes, signed=True) for role, lanes in operands.items()}
    if (request.acc_bits or 0) > unit.out.pitch:
        raise InputError(f"--acc-bits {request.acc_bits} is more than a lane's {unit.out.pitch}")
    signed = any(lanes.signed for lanes in operands.values())
    signed = signed if request.signed is None else request.signed
    out = replace(unit.out, bits=request.acc_bits or 0, signed=signed)
    return replace(unit, x=operands["x"], w=operands["w"], out=out)


def reads_unsigned(device: Device, unit: MacUnit, role: str, lanes: Lanes) -> bool:
    """Whether an operand with only its top bit set gives a positive product."""
    top = 1 << lanes.format.bits - 1
    if lanes.format.bits < lanes.pitch:  # the bits above are set too, if it is signed
        product = _times_one(device, unit, role, -1)
        is_minus_one = product == (1 << unit.out.pitch) - 1
        return product in (2 * top - 1, (1 << lanes.pitch) - 1) and not is_minus_one
    return _times_one(device, unit, role, top) == top


def with_overflow(device: Device, stimulus: Stimulus, asked: Overflow | None) -> MacUnit:
    """Wrapping, or saturating after each product, each beat or the whole sum, as fits best."""
    unit = stimulus.unit
    ways = [replace(unit, overflow=Overflow.WRAP)] * (asked is not Overflow.SATURATE)
    if asked is not Overflow.WRAP:
        groups = dict.fromkeys((1, unit.x.columns, stimulus.depth))
        ways += [replace(unit, overflow=Overflow.SATURATE, terms_at_once=n) for n in groups]
    if not (jobs := stimulus.overflowing(np.random.default_rng(0))):
        return ways[0]
    results, _ = run_jobs(device, unit, jobs, Traffic())

    def right(way: MacUnit) -> int:
        pairs = zip(jobs, results.values, strict=True)
        return sum(int((way.sums(unit.padded(job)) == values).sum()) for job, values in pairs)

    return max(ways, key=right)


def _bits_used(device: Device, unit: MacUnit, role: str) -> int:
    """Only a very wide lane, or one that also carries partial sums, may have bits to spare."""
    pitch: int = getattr(unit, role).pitch
    carries_sums = role == "w" and unit.is_stationary and pitch == unit.out.pitch > unit.x.pitch
    if pitch <= OPERAND_BITS[-1] and not carries_sums:
        return pitch
    widths = [bits for bits in OPERAND_BITS if bits < min(pitch, unit.out.pitch)]
    unused = (bits for bits in widths if not _times_one(device, unit, role, 1 << bits))
    return next(unused, min(pitch, OPERAND_BITS[-1]))


def _times_one(device: Device, unit: MacUnit, role: str, value: int) -> int:
    """What most cells give for one product of `value` by 1, as unsigned bits."""
    x, w = np.zeros((unit.x.rows, unit.x.columns * 3), int), np.ones((unit.x.columns * 3, 1), int)
    depth = min(len(w), unit.fixed_depth or len(w))
    x[:, depth // 2] = value if role == "x" else 1  # in the middle, where no term is dropped
    w = w.repeat(unit.w.columns, axis=1) * (value if role == "w" else 1)
    results, _ = run_jobs(device, unit, [MacJob(x[:, :depth], w[:depth])], Traffic())
    return commonest(map(int, results.values[0].flat), 0)
