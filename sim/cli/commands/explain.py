"""`qmac explain`."""

import shutil
import sys
from dataclasses import asdict

import click

from ....model import InputError
from ....model.scaling import Scaling
from ...teach import explain, explain_sum
from ...teach.sum_marking import SUM_QUANTITIES
from .. import options
from ..options.engine import EngineFlags, Verdict, engine_flags
from ..options.scaling import read_case, scaling
from ..reports.display import say


@click.command("explain")
@click.argument("values", nargs=-1, required=True, metavar="VALUES... | FILE")
@scaling
@options.text_files
@click.option(
    "--answer",
    "answers",
    multiple=True,
    metavar="NAME=NUMBER",
    help="Mark your answer, such as S=3.2/3, Z=-3, or q=0,-2,1 with a code for each value. "
    "For a sum, the names are saturate, wrap and bits.",
)
@click.option("--sum", "as_sum", is_flag=True, help="Add the values up in --acc-bits bits instead.")
@engine_flags()
@options.as_json
def command(
    values: tuple[str, ...],
    scaling: Scaling,
    answers: tuple[str, ...],
    as_sum: bool,
    where: EngineFlags,
    as_json: bool,
) -> None:
    """Work through a quantization, or a running sum, step by step.

    \b
    qmac explain 3.0 --range -1.08 2.12 --bits 2
    qmac explain 3.0 --range -1.08 2.12 --bits 2 --answer S=0.8 --answer q=2
    qmac explain 100 100 -100 --sum --acc-bits 8 --answer saturate=27

    A wrong answer is a mismatch, so it gives exit status 1.
    """
    case, named, verdict = read_case(values), _named(answers), Verdict()
    quantizing = scaling != Scaling()
    if as_sum and quantizing:
        raise InputError(
            "--sum shows saturate and wrap in --acc-bits bits, and takes no --bits "
            "or other flag that quantizes"
        )
    of_sum = all(name.lower() in SUM_QUANTITIES for name in named)
    if as_sum or (where.acc_bits is not None and of_sum and not quantizing):
        with where.engine(verdict) as engine:
            terms, acc_bits = case.fields["x"], where.build().acc_bits
            explanation = explain_sum(terms, acc_bits, engine, answers=named)
    else:
        code_bits = max(8, scaling.job(case).quantization.format.bits)
        with where.engine(verdict, code_bits=code_bits) as engine:
            explanation = explain(case, answers=named, engine=engine, **asdict(scaling))

    marks = explanation.results["marks"]
    if wrong := sum(not mark["correct"] for mark in marks):
        verdict.lines.append((False, f"Answers right: {len(marks) - wrong} of {len(marks)}."))
    if not as_json:
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
        for section in explanation.sections:
            say(section.title, bold=True)
            say("\n".join(section.lines(width)) + "\n")
    working = [
        {"title": title, "steps": [step._asdict() for step in steps]}
        for title, steps in explanation.sections
    ]
    verdict.conclude(as_json, explanation.results | {"working": working})


def _named(answers: tuple[str, ...]) -> dict[str, str]:
    named: dict[str, str] = {}
    for answer in answers:
        name, equals, number = (part.strip() for part in answer.partition("="))
        if not equals:
            raise InputError(f"say what {name!r} answers: S={name}, Z={name} or q={name}")
        named[name] = f"{named[name]}; {number}" if name in named else number
    return named
