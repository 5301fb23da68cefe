"""`qmac lesson`."""

from pathlib import Path

import click

from ....model import Case, InputError
from ....model.files import atomic_write
from .. import options
from ..inputs.numbers import REAL, Integer
from ..reports.display import print_json, say


@click.command("lesson")
@click.argument("values", nargs=-1, type=REAL)
@options.output_file(".html", ".htm", default="lesson.html", show_default=True)
@click.option("--range", type=REAL, nargs=2, metavar="LO HI", help="Add an example on this range.")
@options.code_format
@click.option("--seed", type=Integer(0), default=0, show_default=True, help="Seeds the exercises.")
@options.as_json
def command(
    values: tuple[float, ...],
    output: Path,
    range: tuple[float, float] | None,
    bits: int | None,
    signed: bool | None,
    seed: int,
    as_json: bool,
) -> None:
    """Write the interactive lesson as one HTML page. Students type their own problems into it.

    --range adds a worked example of your own, and VALUES are the reals that it quantizes:

    \b
    qmac lesson -o week5.html --range -2 6 --bits 4 1.3 7.5
    """
    from ...teach.lesson import build_lesson, own_example  # slow, and --help needs none of it

    if range is None and (values or bits is not None or signed is not None):
        raise InputError("an example of your own needs --range LO HI")
    format = Case({}).override(bits=bits, signed=signed).format()
    example = own_example(*range, format, values) if range else None
    with atomic_write(output) as file:
        size = file.write(build_lesson(seed, example).encode())
    if as_json:
        print_json({"output": str(output), "bytes": size, "seed": seed})
    else:
        say(f"Wrote {output} ({size / 1e6:.1f} MB). Open it in a browser; it needs no network.")
