"""`qmac exhaustive`."""

from dataclasses import asdict
from pathlib import Path

import click

from ....model import InputError, Overflow, Rounding
from ....rtl.ports import Build
from ...engines import Hardware
from ...verify.exhaustive import INPUTS, METHODS, Sweep, Tally, run_sweeps
from ...verify.workers import Workers
from .. import options
from ..options.workers import jobs
from ..reports.display import print_json, progress_bar, say


def _whole(text: str) -> int:
    return int(text, 0)


_whole.__name__ = "integer"  # as click calls it in help and in errors


@click.command("exhaustive")
@click.option("--top", "tops", type=options.choice(METHODS), multiple=True, help="[default: both]")
@click.option(
    "--method",
    "methods",
    type=options.choice(*METHODS.values()),
    multiple=True,
    help="[default: all six]",
)
@click.option("--rounding", type=options.choice(Rounding), default="half-even", show_default=True)
@click.option("--overflow", type=options.choice(Overflow), default="wrap", show_default=True)
@click.option("--start", type=_whole, default="0", help="The first bit pattern, as 0x3f000000.")
@click.option("--count", type=_whole, help="How many patterns.  [default: all from --start]")
@options.build
@options.rtl
@jobs
@options.as_json
def command(
    tops: tuple[str, ...],
    methods: tuple[str, ...],
    rounding: str,
    overflow: str,
    start: int,
    count: int | None,
    build: Build,
    rtl: tuple[Path, ...],
    jobs: int | None,
    as_json: bool,
) -> None:
    """Run all 2^32 inputs through the quantizer and the requantizer, for each method.

    It runs on Verilator, for an hour on two cores. Finished blocks stay in the cache, so an
    interrupted run resumes.
    """
    patterns = range(start, INPUTS if count is None else start + count)
    if not 0 <= patterns.start < patterns.stop <= INPUTS:
        raise InputError("--start and --count must select some of the patterns 0 to 0xffffffff")
    sweeps = [
        Sweep(top, method.value, Rounding(rounding), Overflow(overflow))
        for top, own in METHODS.items()
        for method in own
        if top in (tops or METHODS) and method in (methods or own)
    ]
    if not sweeps:
        raise InputError(f"the {tops[0]} has no method {' or '.join(methods)}")

    tallies: dict[Sweep, Tally] = {}
    with progress_bar("Sweeping") as progress:
        for sweep, tally in run_sweeps(sweeps, patterns, Hardware(build, rtl), Workers(jobs)):
            tallies[sweep] = tally
            progress(sum(t.checked for t in tallies.values()), len(sweeps) * len(patterns))
            if tally.checked == len(patterns):
                _announce(sweep, tally, err=as_json)

    mismatches = sum(tally.mismatches for tally in tallies.values())
    if as_json:
        print_json(
            {
                "parts": [asdict(sweep) | tallies[sweep]._asdict() for sweep in sweeps],
                "checked": sum(tally.checked for tally in tallies.values()),
                "cycles": sum(tally.cycles for tally in tallies.values()),
                "mismatches": mismatches,
                "passed": not mismatches,
            }
        )
    click.get_current_context().exit(1 if mismatches else 0)


def _announce(sweep: Sweep, tally: Tally, err: bool) -> None:
    line = (
        f"{sweep.top}, {sweep.method}, {sweep.rounding}, {sweep.overflow}: "
        f"{tally.checked:,} inputs, {tally.mismatches:,} mismatches"
    )
    if tally.first_mismatch:
        line += f". One is\n{tally.first_mismatch}"
    say(line, "red" if tally.mismatches else "green", err=err)
