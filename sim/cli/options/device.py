"""Flags that say how to compile and wire someone else's module."""

from pathlib import Path
from typing import Any

import click

from ....tb.device.wiring import Wiring
from ...engines.device import Rig
from ...tools.design import Design
from .. import options
from ..inputs.numbers import Integer
from . import diagnosis as shared

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

NAMES = ("clock", "reset", "reset_n", "ties", "parameters", "includes", "defines", "timeout")
flags = options.stacked(
    click.option("--clock", metavar="NAME", help="The clock. Its rising edge counts."),
    click.option("--reset", multiple=True, metavar="NAME", help="An active-high reset."),
    click.option("--reset-n", multiple=True, metavar="NAME", help="An active-low reset."),
    shared.assignments("--tie", "ties", "NAME=NUMBER", shared.whole_number, "Hold an input."),
    shared.assignments(
        "--parameter",
        "parameters",
        'NAME=NUMBER|"TEXT"',
        shared.verilog_constant,
        "Set a parameter.",
    ),
    click.option("-I", "includes", multiple=True, type=_FOLDER, help="A folder of includes."),
    click.option("-D", "defines", multiple=True, metavar="NAME[=VALUE]", help="Define a macro."),
    click.option("--timeout", type=Integer(1), help="Seconds after which a simulation has hung."),
)


def take_rig(files: tuple[Path, ...], top: str, given: dict[str, Any]) -> Rig:
    """Remove those flags from `given`. No port has a role yet."""
    take = given.pop
    includes = tuple(folder.absolute() for folder in take("includes"))
    design = Design(files, top, includes, take("defines"), take("parameters"))
    resets = dict.fromkeys(take("reset"), 1) | dict.fromkeys(take("reset_n"), 0)
    return Rig(design, Wiring({}, take("clock"), resets, take("ties")), take("timeout"))
