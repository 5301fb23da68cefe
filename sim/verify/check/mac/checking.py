"""`qmac check` for a MAC unit: probe it, and then run the regression on it."""

from dataclasses import dataclass, replace
from pathlib import Path

from .....model import InputError
from .....tb.device.inputs import Span
from .....tb.device.mac.lanes import Lanes
from .....tb.device.mac.stimulus import ROUND, Stimulus
from .....tb.device.mac.unit import Arrival, MacUnit, Marking
from ....engines.device import Device
from ....tools.errors import SimulationError
from ...regression.campaign import Campaign, InProcess
from ...regression.saved import SavedFailure
from ...regression.schedule import Schedule
from ...regression.target import Simulation
from ...regression.tasks import Regression
from .arithmetic import with_formats, with_overflow
from .probing import Probing
from .request import DEFAULT_DEPTH, MacRequest
from .target import MacTarget
from .tightening import held_to_reset, tightened, timer_depth
from .timing import latency_of

_CLOCKS_FOR_DEPTH = 16_384  # a unit that takes many clocks for a term gets a smaller K


@dataclass(frozen=True)
class CheckedMac:
    device: Device
    stimulus: Stimulus
    latency: int
    campaign: Campaign
    waves: list[Path]


def check_mac(device: Device, request: MacRequest, failures: Path, waves: Path) -> CheckedMac:
    request.require_fit(device)
    stimulus, latency = _probed(device, request)
    device.close()

    unit, sources = stimulus.unit, device.rig.design.sources
    cases = max(ROUND, (request.samples or 0) // (3 * unit.out.slots.size))
    schedule = Schedule(request.seed, [MacTarget(device.top, device.rig, stimulus)], batch=cases)
    simulation = Simulation(device.simulator, tuple(file.absolute() for file in sources))
    campaign = Campaign(Regression(schedule, simulation, True), InProcess(), failures)
    for _ in campaign.run(0, cases):
        campaign.shrink()
    written: list[Path] = []
    for cause in campaign.causes.values():
        if not cause.example.timed_out:
            trial = SavedFailure.load(cause.file).trial
            with trial.target.runner(simulation._replace(waves=waves)) as runner:
                runner.attempt(trial)
            written += runner.wave_files
    return CheckedMac(device, stimulus, latency, campaign, written)


def _probed(device: Device, request: MacRequest) -> tuple[Stimulus, int]:
    probing = Probing(device, request)
    unit, lab = probing.run()
    if (longest := timer_depth(lab, unit)) and unit.control.marking is Marking.BEATS:
        unit = unit.worked(marking=Marking.FRAME)  # its timer does not wait for a pause
    unit = with_formats(device, tightened(lab, unit), request, probing.declared)
    latency, clocks_a_beat = latency_of(device, unit)
    depth = _depth(device, unit, request, clocks_a_beat)
    if not request.depth:
        depth = min(depth, longest or depth)
    depth = min(depth, request.limits["k"].high) if "k" in request.limits else depth
    spans = [_span(role, lanes, request) for role, lanes in (("x", unit.x), ("w", unit.w))]
    stimulus = Stimulus(unit, depth, spans[0], spans[1], request.stalls)
    if request.depth:
        unit = replace(unit, overflow=None)
    else:
        unit = with_overflow(device, stimulus, request.acc_overflow)
    unit = held_to_reset(lab, unit)  # last, since a unit that fails this would mislead the probes
    stimulus = replace(stimulus, unit=_as_told(device, unit, request, latency))
    return stimulus, latency if request.latency is None else request.latency


def _depth(device: Device, unit: MacUnit, request: MacRequest, clocks_a_beat: int) -> int:
    fixed = unit.fixed_depth
    if fixed and (request.depth or 0) > fixed:
        raise SimulationError(f"{device.top} adds up {fixed} terms, not --depth {request.depth}")
    if not request.depth and _stops_short(device, unit):
        raise SimulationError(
            f"the last term is dropped: {device.top} says that it is done when its sums have only "
            f"{fixed} terms. If that is meant, add --depth {fixed}."
        )
    affordable = max(_CLOCKS_FOR_DEPTH // clocks_a_beat, 16)
    return request.depth or fixed or min(DEFAULT_DEPTH, affordable * unit.x.columns)


def _stops_short(device: Device, unit: MacUnit) -> bool:
    """A unit that counts its own beats sets K itself, but some values of K are plainly a slip."""
    beats, (rows, columns) = unit.control.fixed_beats, unit.out.shape
    if beats in (0, rows):
        return False
    needs_another = "valid" in device.wiring and unit.control.marking is Marking.RUNNING
    return beats < rows == columns or (needs_another and (beats + 1).bit_count() == 1)


def _span(role: str, lanes: Lanes, request: MacRequest) -> Span:
    carried = Span(lanes.format.qmin, lanes.format.qmax)
    if not (span := carried & request.limits.get(role, carried)):
        raise InputError(f"--limit {role}={request.limits[role]} is outside {lanes.format}")
    return span


def _as_told(device: Device, unit: MacUnit, request: MacRequest, latency: int) -> MacUnit:
    """With the user's skew, orders and latency in place of those that were found."""
    x, w, out = unit.x, unit.w, unit.out
    if (skew := request.skew) is not None:
        if unit.is_stationary or x.columns > 1:
            x = x.skewed(0, skew)
            w = w if unit.is_stationary else w.skewed(skew, skew)
        else:
            x, w = x.skewed(skew, 0), w.skewed(0, skew)
    if request.load_order:
        w = w.reordered(request.load_order)
    if request.result_order:
        out = out.reordered(request.result_order)
    if request.latency not in (None, latency):
        if unit.control.arrival is not Arrival.TIMED:
            raise SimulationError(
                f"{device.top} has a latency of {latency}, not --latency {request.latency}"
            )
        out = out.delayed((request.latency or 0) - latency)
    if not (x.is_sound and w.is_sound and out.is_sound) or (
        unit.is_stationary and w.beats > unit.control.load_beats
    ):
        raise SimulationError(f"the lanes of {device.top} are not in the order that was given")
    return replace(unit, x=x, w=w, out=out)
