"""`qmac check`."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import click

from ....model import InputError, Overflow
from ....tb.device.mac.lanes import Order
from ...engines.device import Device
from ...tools.elaboration import read_ports
from ...tools.launch import SIMULATORS
from ...verify.check.mac.request import DEFAULT_DEPTH, MacRequest
from ...verify.check.requantizer.checking import check_requantizer
from ...verify.check.requantizer.device import RequantizerDevice
from ...verify.check.requantizer.request import RequantizerRequest
from ...verify.check.roles import MAC_ROLES, REQUANTIZER_ROLES, is_mac, ports_by_role
from .. import options
from ..inputs.numbers import INTEGER
from ..options import device as device_options
from ..options import diagnosis as shared
from ..options.engine import WAVES_FOLDER
from ..reports import requantizer as requantizer_report
from ..reports.display import print_json, progress_bar

_ROLES = (
    f"For a MAC unit: {', '.join(MAC_ROLES)}. For a requantizer: {', '.join(REQUANTIZER_ROLES)}. "
    "NAMES may be a list, a0,a1, or a pattern, 'a*'. An active-low port is '~NAME'."
)
_MODES = ("profile", "method", "rounding", "overflow")
_CONSTANTS = ("multiplier", "shift", "zero_point")


def _found(flag: str, meaning: str, name: str | None = None, **settings: Any) -> options.Decorator:
    """A flag that overrides what probing finds."""
    settings.setdefault("type", None if "/" in flag else INTEGER)
    names = (flag, name) if name else (flag,)
    return click.option(*names, default=None, help=f"{meaning}  [default: found]", **settings)


def _order(flag: str, what: str) -> options.Decorator:
    meaning = f"Of the {what}: rows or columns, then perhaps ,last-row-first ,last-column-first."
    return _found(flag, meaning, type=Order.parse, metavar="ORDER")


_mac_flags = options.stacked(
    _found("--x-bits", "Width of a lane of x."),
    _found("--w-bits", "Width of a lane of w."),
    _found("--signed-x/--unsigned-x", "Whether x is signed.", "x_signed"),
    _found("--signed-w/--unsigned-w", "Whether w is signed.", "w_signed"),
    click.option(
        "--acc-bits", type=INTEGER, help="The accumulator's width, if less than a lane's."
    ),
    _found("--acc-overflow", "For a sum that does not fit.", type=options.choice(Overflow)),
    click.option(
        "--depth",
        type=INTEGER,
        metavar="K",
        help=f"Demand exact sums up to this K.  [default: try {DEFAULT_DEPTH}, allowing overflow]",
    ),
    _found("--accumulates/--no-accumulate", "Whether a sum runs over several beats."),
    _found("--clear-loads/--clear-before", "Whether clear comes with the first operands."),
    _found("--valid-is-enable/--valid-marks-beats", "Whether the unit stands still without it."),
    _found("--skew", "Clocks by which each lane's operands follow the last lane's."),
    click.option("--w-delay", type=INTEGER, help="Clocks by which w follows x.  [default: 0]"),
    _found("--lead", "Clocks from the start of a job to its first operands."),
    _found("--latency", "Clocks from a job's last operands to its first result."),
    _order("--load-order", "weights"),
    _order("--result-order", "results"),
    click.option("--reset-between", is_flag=True, help="Reset before each job."),
    click.option("--clear-after-reset", is_flag=True, help="Allow a reset that leaves the sums."),
    click.option("--reset-clocks", type=INTEGER, help="How long a reset lasts.  [default: 1]"),
    click.option(
        "--failures",
        type=options.OUTPUT_FOLDER,
        help="Where a failing case is saved.  [default: qmac-failures]",
    ),
)


@click.command("check")
@click.argument("files", nargs=-1, required=True, type=options.INPUT_FILE)
@click.option("--top", required=True, help="The module to check.")
@shared.assignments("--port", "ports", "ROLE=NAMES", str, _ROLES)
@device_options.flags
@_mac_flags
@options.profile
@options.requantize_method
@options.rounding
@options.overflow
@_found("--bits", "Width of a code, or of a lane of sums.")
@_found("--signed/--unsigned", "Whether codes or sums are signed.")
@shared.activation
@shared.constants("port")
@shared.shift_means
@shared.limits
@click.option("--within-int32", is_flag=True, help="Skip inputs on which C runtimes overflow.")
@click.option("--hold", is_flag=True, help="Hold each input until its result is out.")
@click.option("--stalls/--no-stalls", default=True, help="Whether to stall the handshakes.")
@click.option(
    "--max-latency",
    type=INTEGER,
    default=RequantizerRequest.max_latency,
    show_default=True,
    help="Cycles to wait for a result.",
)
@click.option(
    "--samples",
    type=INTEGER,
    help=f"How many to compare.  [default: {RequantizerRequest.samples} for a requantizer]",
)
@options.seed
@click.option(
    "--on",
    type=options.choice(SIMULATORS),
    default="icarus",
    show_default=True,
    help="The simulator.",
)
@options.as_json
def command(
    files: tuple[Path, ...], top: str, ports: dict[str, str], on: str, as_json: bool, **flags: Any
) -> None:
    """Check your own MAC array, dot product or requantizer against the model.

    Name the ports, and the rest is found by probing. A MAC unit has the roles x, w and out, and
    gets random and worst-case matmuls. A requantizer has acc and out. With no --profile, --method,
    --rounding or --overflow, what it does is reported, and only a fault then fails.
    """
    rig = device_options.take_rig(files, top, flags)
    declared = read_ports(rig.design, on)
    rig = replace(rig, wiring=replace(rig.wiring, ports=ports_by_role(ports, top, declared)))
    given = shared.given(**flags)
    if is_mac(ports):
        with Device(rig, on, ports=declared) as device:
            passed = _check_mac(device, given, as_json)
    else:
        with RequantizerDevice(rig, on, ports=declared) as requantizer:
            passed = _check_requantizer(requantizer, given, as_json)
    if not passed:
        click.get_current_context().exit(1)


def _check_mac(device: Device, given: dict[str, Any], as_json: bool) -> bool:
    from ...verify.check.mac.checking import check_mac
    from ..reports import mac as mac_report

    failures = given.pop("failures", Path("qmac-failures"))
    if "acc_overflow" in given:
        given["acc_overflow"] = Overflow(given["acc_overflow"])
    request = MacRequest(**_own(MacRequest, given, "a MAC unit"))
    with progress_bar(f"Checking {device.top}"):
        checked = check_mac(device, request, failures, WAVES_FOLDER)
    if as_json:
        print_json(mac_report.summary(checked))
    else:
        mac_report.show(checked)
    return not checked.campaign.failures


def _check_requantizer(device: RequantizerDevice, given: dict[str, Any], as_json: bool) -> bool:
    *modes, overflow = (given.pop(name, None) for name in _MODES)
    profile = shared.chosen_profile(*modes) if any(modes) or overflow else None
    constants = {role: given.pop(role) for role in _CONSTANTS if role in given}
    own = _own(RequantizerRequest, given, "a requantizer")
    request = RequantizerRequest(
        profile, Overflow(overflow or "saturate"), constants=constants, **own
    )
    checked = check_requantizer(device, request)
    if as_json:
        print_json(checked.report())
    else:
        requantizer_report.show(checked, compared=profile is not None)
    return not checked.mismatches


def _own(request: Any, given: dict[str, Any], kind: str) -> dict[str, Any]:
    """The flags that `request` takes. Any other would be ignored, so it is refused."""
    taken = {field.name for field in fields(request)}
    for param in click.get_current_context().command.params:
        unset = isinstance(param, click.Option) and param.is_flag and not param.secondary_opts
        name = str(param.name)
        if name in given.keys() - taken and not (unset and not given[name]):
            raise InputError(f"{param.opts[0]} does not apply to {kind}")
    return {name: value for name, value in given.items() if name in taken}
