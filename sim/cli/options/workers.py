"""The flag of the commands that spread their work over processes."""

import click

from ..inputs.numbers import Integer

jobs = click.option(
    "--jobs", "-j", type=Integer(1, 1024), help="Worker processes.  [default: one for each core]"
)
