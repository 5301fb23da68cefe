"""`qmac formal`."""

from functools import partial

import click

from ...tools.programs import require
from ...verify.formal.proofs import PROOFS
from ...verify.formal.prover import Finding, prove
from ...verify.workers import Workers
from .. import options
from ..options.engine import WAVES_FOLDER
from ..options.workers import jobs
from ..reports.display import print_json, print_table, progress_bar, say


@click.command("formal")
@click.argument("names", type=options.choice(PROOFS), nargs=-1, metavar="[PROOF]...")
@jobs
@options.as_json
def command(names: tuple[str, ...], jobs: int | None, as_json: bool) -> None:
    """Prove properties of the generated Verilog for all inputs: every proof, or those named.

    It needs qmac's `eda` extra. A counterexample's waveform goes into waves/.
    """
    require("yowasp-sby")
    chosen = list(dict.fromkeys(names or PROOFS))
    found: dict[str, Finding] = {}
    with progress_bar("Proving") as progress:
        for name, finding in Workers(jobs).run(partial(prove, traces=WAVES_FOLDER), chosen):
            found[name] = finding
            progress(len(found), len(chosen))
    findings = [found[name] for name in chosen]
    failed = [finding for finding in findings if finding.problems]

    if as_json:
        proofs = [f._asdict() | {"trace": f.trace and str(f.trace)} for f in findings]
        print_json({"proofs": proofs, "passed": not failed})
    else:
        rows = [
            (f.name, "FAILED" if f.problems else "proven", len(f.assertions), len(f.covers))
            for f in findings
        ]
        print_table("", ["proof", "result", "assertions", "covers"], rows, left=2)
        for finding in failed:
            trace = f"\nThe counterexample is in {finding.trace}" if finding.trace else ""
            say(f"{finding.name}: {'; '.join(finding.problems)}{trace}", "red")
        if not failed:
            say("Every assertion is proven, and every cover statement is reached.", "green")
    click.get_current_context().exit(1 if failed else 0)
