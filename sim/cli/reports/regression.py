"""What `qmac regress` prints."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from textwrap import indent
from typing import Any

from ...verify.regression.campaign import Campaign, FailureGroup
from ...verify.regression.target import Target
from ...verify.regression.tasks import Outcome
from .display import print_table, say

_HOLES_SHOWN = 40


def replay_command(cause: FailureGroup) -> str:
    file = cause.file.absolute() if str(cause.file).startswith("-") else cause.file
    return shlex.join([sys.argv[0], "replay", str(file), "--waves"])


def waves_advice(files: Sequence[Path]) -> str:
    """Where the waveforms are, if there are any, and the command that shows them."""
    if not files:
        return ""
    view = files[0].with_suffix(".gtkw")
    look = shlex.quote(str(view if view.exists() else files[0]))
    return f"Waves: {', '.join(map(str, files))}. To look: gtkwave {look}"


def summary(campaign: Campaign, stopped: str | None) -> dict[str, Any]:
    coverage, totals = campaign.coverage, _totals(campaign.outcomes)
    report = {
        "on": campaign.regression.simulation.simulator,
        "seed": campaign.regression.schedule.seed,
        **totals,
        "builds": [
            target.summary() | _totals(outcomes)
            for target, outcomes in _by_target(campaign).items()
        ],
        "coverage": coverage.fraction,
        "holes": coverage.holes,
        "bins": coverage.bins,
        "causes": [
            {
                "cause": cause.name,
                "cases": sorted(outcome.number for outcome in cause.outcomes),
                "in_common": cause.shared_traits,
                "faults": list(cause.faults),
                "detail": cause.example.detail,
                "file": str(cause.file),
                "shrunk": cause.shrunk,
                "replay": replay_command(cause),
            }
            for cause in _causes(campaign)
        ],
        "stopped": stopped,
        "passed": not (campaign.failures or stopped),
    }
    if campaign.regression.simulation.toggles:
        report["toggle"] = [
            {
                **target.summary(),
                "coverage": toggles.fraction,
                "points": toggles.points,
                "holes": sorted(toggles.still),
            }
            for target, toggles in campaign.toggles.items()
        ]
    return report


def show(campaign: Campaign) -> None:
    regression = campaign.regression
    rows = []
    for target, outcomes in _by_target(campaign).items():
        rows.append([str(target), *(f"{count:,}" for count in _totals(outcomes).values())])
        if toggles := campaign.toggles.get(target):
            rows[-1].append(f"{toggles.fraction:.1%} of {toggles.points:,}")
    columns = ["hardware", *_totals([]), *["toggled"] * regression.simulation.toggles]
    print_table(
        f"Seed {regression.schedule.seed}, on {regression.simulation.simulator}", columns, rows, 1
    )

    show_coverage(campaign)
    for cause in _causes(campaign):
        show_cause(cause)
    totals = _totals(campaign.outcomes)
    if any(cause.example.timed_out for cause in campaign.causes.values()):
        say("\nThe run ended at the first case that timed out.")
    if campaign.failures:
        say(f"\nFAILED: {campaign.failures:,} of {totals['cases']:,} cases.", "red")
    elif campaign.outcomes:
        say(
            f"The RTL equals the model, bit for bit: {totals['checked']:,} elements "
            f"in {totals['cases']:,} cases.",
            "green",
        )


def show_coverage(campaign: Campaign) -> None:
    bins, holes = campaign.coverage.bins, campaign.coverage.holes
    hit = len(bins) - len(holes)
    text = f"Functional coverage: {1000 * hit // len(bins) / 10:g}% ({hit} of {len(bins)} bins)."
    say(text, "yellow" if holes else "green")
    for hole in holes[:_HOLES_SHOWN]:
        say(f"  not hit: {hole}")
    if len(holes) > _HOLES_SHOWN:
        say(f"  and {len(holes) - _HOLES_SHOWN} more, which --json lists")


def show_cause(cause: FailureGroup) -> None:
    count, first = len(cause.outcomes), cause.outcomes[0]
    say(f"\n{count:,} case{'s' * (count > 1)}: {cause.name}", "red", bold=True)
    if count > 1 and cause.shared_traits:
        say(f"  In all of them: {'; '.join(cause.shared_traits)}")
    say(f"  Case {first.number}, {'shrunk' if cause.shrunk else 'not shrunk'}, on {first.target}:")
    say(indent(cause.example.detail, "    "))
    for fault in cause.faults:
        say(f"  Diagnosis: {fault}", bold=True)
    say(f"  Replay it with waves: {replay_command(cause)}")


def _causes(campaign: Campaign) -> list[FailureGroup]:
    return sorted(campaign.causes.values(), key=lambda cause: (-len(cause.outcomes), cause.name))


def _by_target(campaign: Campaign) -> dict[Target, list[Outcome]]:
    grouped: dict[Target, list[Outcome]] = {}
    for outcome in sorted(campaign.outcomes, key=lambda outcome: outcome.number):
        grouped.setdefault(outcome.target, []).append(outcome)
    return grouped


def _totals(outcomes: list[Outcome]) -> dict[str, int]:
    return {
        "cases": len(outcomes),
        "failures": sum(bool(outcome.failure) for outcome in outcomes),
        "checked": sum(outcome.checked for outcome in outcomes),
        "mismatches": sum(outcome.mismatches for outcome in outcomes),
        "cycles": sum(outcome.cycles for outcome in outcomes),
    }
