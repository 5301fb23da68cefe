"""`qmac replay`."""

from dataclasses import asdict
from pathlib import Path

import click

from ....model import InputError
from ...tools.launch import SIMULATORS
from ...verify.regression.saved import SavedFailure
from .. import options
from ..options.engine import EngineFlags, Verdict
from ..reports.display import say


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
    """Run a failure that `qmac regress` saved, with the same sizes, stalls, reset and Verilog."""
    if rtl and generated:
        raise InputError("give either --rtl or --generated")
    saved = SavedFailure.load(file)
    trial, (top, build) = saved.trial, saved.trial.target
    rtl = () if generated else rtl or saved.rtl
    if not as_json:
        say(f"Seed {saved.seed}, case {saved.case}: {saved.cause}.", bold=True)
        say(f"Hardware: {trial.target}, {', '.join(map(str, rtl)) or 'generated'}")
        say(f"Jobs of shape {', '.join(str(job.shape) for job in trial.jobs)}; {trial.traffic}")

    verdict = Verdict()
    where = EngineFlags(on or saved.simulator, **asdict(build), rtl=rtl, waves=waves)
    with where.rtl_engine(verdict) as engine:
        engine.observe(trial.jobs, top, trial.traffic)
    verdict.conclude(as_json, {"cause": saved.cause, "top": top, "rtl": list(map(str, rtl))})
