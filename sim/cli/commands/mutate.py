"""`qmac mutate`."""

from collections import Counter

import click

from ...tools.programs import require
from ...verify.mutation.campaign import DEFAULT_MUTANTS, TARGETS, Fate, Judgement, judge
from ...verify.mutation.mutants import Population
from ...verify.regression.schedule import DEFAULT_CASES
from ...verify.workers import Workers
from .. import options
from ..inputs.numbers import Integer
from ..options.workers import jobs
from ..reports.display import print_json, print_table, progress_bar, say

_GOAL = 0.99


@click.command("mutate")
@click.option(
    "--mutants",
    type=Integer(1, 5000),
    default=DEFAULT_MUTANTS,
    show_default=True,
    help="For each top.",
)
@click.option(
    "--cases",
    type=Integer(1),
    default=DEFAULT_CASES,
    show_default=True,
    help="Regression cases that a mutant must survive.",
)
@click.option(
    "--seed",
    type=Integer(0, 2**31 - 1),
    default=0,
    show_default=True,
    help="Seeds the mutants and the cases.",
)
@click.option(
    "--top",
    "tops",
    type=options.choice(target.top for target in TARGETS),
    multiple=True,
    help="[default: both]",
)
@jobs
@options.as_json
def command(
    mutants: int, cases: int, seed: int, tops: tuple[str, ...], jobs: int | None, as_json: bool
) -> None:
    """Plant faults in the Verilog with Yosys, and count those that the regression finds.

    It fails if fewer than 99% are found, of those not proven equivalent. It needs Verilator
    and qmac's `eda` extra, and takes some minutes.
    """
    require("verilator")
    targets = [target for target in TARGETS if not tops or target.top in tops]
    judged: list[Judgement] = []
    with progress_bar("Mutating") as progress:
        for target in targets:
            population = Population.sample(target, mutants, seed)
            for judgement in judge(population, cases, seed, Workers(jobs)):
                judged.append(judgement)
                progress(len(judged), mutants * len(targets))
    judged.sort()

    counts = {str(t.top): _count([j for j in judged if j.top is t.top]) for t in targets}
    total = _count(judged)
    killed, faulty = total[Fate.KILLED], total[Fate.KILLED] + total[Fate.SURVIVED]
    score = killed / max(faulty, 1)
    if as_json:
        fates = [j._asdict() | {"mutant": str(j.mutant), "number": j.mutant.number} for j in judged]
        print_json(
            total | {"score": score, "tops": counts, "fates": fates, "passed": score >= _GOAL}
        )
    else:
        rows = [[top, *count.values()] for top, count in (counts | {"all": total}).items()]
        print_table(f"Seed {seed}, {cases:,} cases", ["top", *total], rows, left=1)
        for top, mutant, fate, _ in judged:
            if fate is Fate.SURVIVED:
                say(f"Survived in the {top}: {mutant}", "yellow")
        say(
            f"The regression kills {killed} of {len(judged)} mutants, and {score:.2%} of the "
            f"{faulty} that are not proven equivalent.",
            "green" if score >= _GOAL else "red",
        )
    click.get_current_context().exit(0 if score >= _GOAL else 1)


def _count(judged: list[Judgement]) -> dict[str, int]:
    fates = Counter(judgement.fate for judgement in judged)
    return {"mutants": len(judged), **{fate.value: fates[fate] for fate in Fate}}
