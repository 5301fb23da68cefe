"""`qmac replay`."""

import time
from pathlib import Path

import click

from ....model import InputError
from ...tools.errors import SimulationError
from ...tools.launch import SIMULATORS
from ...verify.regression.saved import SavedFailure
from ...verify.regression.target import Simulation
from .. import options
from ..options.engine import WAVES_FOLDER
from ..reports.display import print_json, say, this_command
from ..reports.regression import waves_advice


@click.command("replay")
@click.argument("file", type=options.INPUT_FILE)
@click.option("--on", type=options.choice(SIMULATORS), help="[default: where it failed]")
@options.rtl
@click.option("--generated", is_flag=True, help="Use the generated Verilog, whatever it failed on.")
@options.waves
@options.as_json
def command(
    file: Path, on: str | None, rtl: tuple[Path, ...], generated: bool, waves: bool, as_json: bool
) -> None:
    """Run a failure that `regress` or `check` saved, with the same stalls, reset and Verilog."""
    if rtl and generated:
        raise InputError("give either --rtl or --generated")
    saved = SavedFailure.load(file)
    trial, target, on = saved.trial, saved.trial.target, on or saved.simulator
    rtl = () if generated else rtl or saved.rtl
    if not as_json:
        say(f"Seed {saved.seed}, case {saved.case}: {saved.cause}.", bold=True)
        say(f"Hardware: {target}, {', '.join(map(str, rtl)) or 'generated'}")
        shapes = ", ".join("x".join(map(str, job.shape)) for job in trial.jobs)
        say(f"Results of shape {shapes}, with {trial.traffic.describe()}.")

    started = time.perf_counter()
    with target.runner(Simulation(on, rtl, waves=WAVES_FOLDER if waves else None)) as runner:
        checked, mismatches, cycles, failure, _ = runner.attempt(trial)
    advice = waves_advice(runner.wave_files) or f"Replay it with waves: {this_command('--waves')}"
    if failure and not mismatches:
        raise SimulationError(f"{failure.detail}\n{advice}")
    if failure:
        heading = f"MISMATCH: {mismatches:,} of {checked:,} elements differ from the model."
        say(f"{heading} The first is\n{failure.detail}\n{advice}", "red", err=as_json)
    elif not as_json:
        counts = f"{checked:,} elements in {cycles:,} cycles on {on}"
        say(f"The RTL equals the model, bit for bit: {counts}.", "green")
        if waves:
            say(advice)
    if as_json:
        report = {"on": on, "cause": saved.cause, **target.summary(), "rtl": list(map(str, rtl))}
        report |= {"checked": checked, "mismatches": mismatches, "cycles": cycles}
        report["seconds"] = time.perf_counter() - started
        print_json(report | {"waves": list(map(str, runner.wave_files)), "passed": not failure})
    if failure:
        click.get_current_context().exit(1)
