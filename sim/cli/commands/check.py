"""`qmac check`."""

from pathlib import Path
from typing import Any

import click

from ....model import Overflow
from ....tb.device.inputs import ROLES
from ...tools.design import Design
from ...tools.launch import SIMULATORS
from ...verify.check import Checked, Device, Request, Wiring, check
from .. import options
from ..inputs.numbers import INTEGER, Integer
from ..options import diagnosis as shared
from ..options.diagnosis import assignments
from ..reports.diagnosis import show_diagnosis
from ..reports.display import print_json, print_table, say

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command("check")
@click.argument("files", nargs=-1, required=True, type=options.INPUT_FILE)
@click.option("--top", required=True, help="The module to check.")
@assignments("--port", "ports", "ROLE=NAME", str, f"The roles: {', '.join(ROLES)}.")
@click.option("--clock", metavar="NAME", help="Without one, the device is combinational.")
@click.option("--reset", multiple=True, metavar="NAME", help="An active-high reset.")
@click.option("--reset-n", multiple=True, metavar="NAME", help="An active-low reset.")
@assignments("--tie", "ties", "NAME=NUMBER", shared.whole_number, "Hold an input.")
@assignments(
    "--parameter", "parameters", 'NAME=NUMBER|"TEXT"', shared.verilog_constant, "Set a parameter."
)
@click.option("-I", "includes", multiple=True, type=_FOLDER, help="A folder of includes.")
@click.option("-D", "defines", multiple=True, metavar="NAME[=VALUE]", help="Define a macro.")
@options.profile
@options.requantize_method
@options.rounding
@options.overflow
@click.option("--bits", type=INTEGER, help="Width of a code.  [default: found]")
@click.option("--signed/--unsigned", default=None, help="Whether codes are.  [default: found]")
@shared.activation
@shared.constants("port")
@shared.shift_means
@shared.limits
@click.option("--within-int32", is_flag=True, help="Skip inputs on which C runtimes overflow.")
@click.option("--hold", is_flag=True, help="Hold each accumulator until its code is out.")
@click.option(
    "--max-latency",
    type=INTEGER,
    default=Request.max_latency,
    show_default=True,
    help="Cycles to wait for a code.",
)
@click.option(
    "--samples",
    type=INTEGER,
    default=Request.samples,
    show_default=True,
    help="How many to compare.",
)
@options.seed
@click.option(
    "--on",
    type=options.choice(SIMULATORS),
    default="icarus",
    show_default=True,
    help="The simulator.",
)
@click.option("--timeout", type=Integer(1), help="Seconds after which a simulation has hung.")
@options.as_json
def command(files: tuple[Path, ...], top: str, as_json: bool, **flags: Any) -> None:
    """Check someone else's requantizer, rounder or saturator against the model.

    Widths, latency and the meaning of the shift port are found from the device. With no
    --profile, --method, --rounding or --overflow, report what it does; only a fault then fails.
    """
    take = flags.pop
    design = Design(files, top, take("includes"), take("defines"), take("parameters"))
    resets = dict.fromkeys(take("reset"), 1) | dict.fromkeys(take("reset_n"), 0)
    wiring = Wiring(take("ports"), take("clock"), resets, take("ties"))
    device = Device(design, wiring, take("on"), take("timeout"))

    modes, overflow = [take(name) for name in ("profile", "method", "rounding")], take("overflow")
    profile = shared.chosen_profile(*modes) if any(modes) or overflow else None
    constants = shared.given(**{role: take(role) for role in ("multiplier", "shift", "zero_point")})
    request = Request(profile, Overflow(overflow or "saturate"), constants=constants, **flags)

    checked = check(device, request)
    if as_json:
        print_json(checked.report())
    else:
        _show(checked, compared=profile is not None)
    if checked.mismatches:
        click.get_current_context().exit(1)


def _show(checked: Checked, compared: bool) -> None:
    report, diagnosis = checked.report(), checked.diagnosis
    top, total = report["top"], len(diagnosis.samples)
    remarks = {"shift": f"n = {report['shift_means']}", "out": f"{report['format']} codes"}
    pace = ", one sample at a time" * checked.timing.held
    print_table(
        f"{top} on {report['on']}: latency {report['latency']}{pace}",
        ["role", "port", "read as", "bits", "driven from", "to"],
        [
            [role, port["name"], remarks.get(role, ""), port["bits"], *(port["range"] or ())]
            for role, port in report["ports"].items()
        ],
        left=3,
    )
    show_diagnosis(diagnosis, top, checked.example_ports)
    for note in checked.notes:
        say(note)
    name = diagnosis.expected_name
    if checked.mismatches:
        say(f"MISMATCH: {checked.mismatches:,} of {total:,} samples differ from {name}.", "red")
    elif compared:
        say(f"{top} equals {name}, bit for bit, on {total:,} samples.", "green")
    else:
        say(f"That explains all {total:,} samples, with no fault.", "green")
