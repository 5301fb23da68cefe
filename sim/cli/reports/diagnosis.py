"""Printing a diagnosis."""

from collections.abc import Mapping
from typing import Any

from ....model.diagnose import Diagnosis
from ....model.diagnose.examples import separators
from .display import print_table, say

_MOST_MATCHES, _MOST_INPUTS = 6, 3  # so that the answer fits a screen


def show_diagnosis(
    diagnosis: Diagnosis, subject: str, ports: Mapping[str, int] | None = None
) -> None:
    """`subject` is what gave the outputs. `ports` has the example in its own terms."""
    total = len(diagnosis.samples)
    if diagnosis.matches:
        say(f"{subject} {diagnosis}.", bold=True)
        if len(diagnosis.matches) > 1:
            say(f"That is the likeliest of {len(diagnosis.matches)} behaviours that fit.")
        if set(diagnosis.profiles) - set(diagnosis.samples.profiles(diagnosis.nearest)):
            say(f"The profiles that fit: {', '.join(diagnosis.profiles)}.")
    else:
        say(f"Nothing that qmac knows explains all {total:,} samples.", bold=True)
        say(f"The nearest behaviour {diagnosis}.")
    say()
    if example := diagnosis.example:
        where = "" if ports or example.at is None else f", at y{list(example.at)}"
        title = f"The smallest input found that shows the difference{where}:"
        print_table(
            f"{title}\n{_listed(ports or example.inputs)}",
            ["step", diagnosis.expected_name, "observed" if diagnosis.matches else "the nearest"],
            example.steps,
            left=1,
        )
    if len(diagnosis.matches) > 1:
        _show_matches(diagnosis)
    if not diagnosis.matches:
        rows = diagnosis.leftovers()
        print_table(
            f"It leaves {diagnosis.unexplained.size:,} of {total:,} unexplained. The smallest:",
            list(rows[0]),
            [list(map(str, row.values())) for row in rows],
        )


def _show_matches(diagnosis: Diagnosis) -> None:
    """The first few matches, with any that is a profile, and inputs that tell those apart."""
    matches, samples = diagnosis.matches, diagnosis.samples
    by_interest = sorted(matches, key=lambda m: m is not matches[0] and not samples.profiles(m))
    shown = sorted(by_interest[:_MOST_MATCHES], key=matches.index)
    found = separators(samples, shown)
    listed = found[:_MOST_INPUTS]
    labels = [f"input {number}" for number in range(1, len(listed) + 1)]
    summaries = list(map(diagnosis.summary, shown))
    columns = [key for key in summaries[0] if any(s[key] != summaries[0][key] for s in summaries)]
    columns = columns or ["method"]
    codes = [tuple(s.codes[row] for s in listed) for row in range(len(shown))]
    title = f"The samples cannot tell these {len(matches)} behaviours apart"
    if len(shown) < len(matches):
        title += f". Here are {len(shown)}, and --json lists all"
    print_table(
        f"{title}:",
        [*columns, *labels],
        [
            [*(_cell(summary[key]) for key in columns), *given]
            for summary, given in zip(summaries, codes, strict=True)
        ],
        left=len(columns),
    )
    if listed:
        say("These inputs would. The table has the code that each behaviour gives for them.")
    for label, separator in zip(labels, listed, strict=True):
        say(f"  {label}: {_listed(separator.inputs)}")
    if len(set(codes)) < len(codes) and listed == found:
        within = " within the device's ranges" * bool(samples.ranges)
        which = "those with the same codes" if listed else "them"
        say(f"No input was found{within} that tells {which} apart.")
    say()


def _cell(value: str | list[str]) -> str:
    return ", ".join(value) if isinstance(value, list) else value


def _listed(inputs: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {value!s}" for name, value in inputs.items())
