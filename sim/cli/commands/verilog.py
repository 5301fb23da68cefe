"""`qmac verilog`."""

from pathlib import Path

import click

from ....model.files import atomic_write
from ....rtl.ports import Build, Top
from ...tools.verilog import PREFIX, core_file, generate, relevant
from .. import options
from ..reports.display import print_json, say


@click.command("verilog")
@click.option(
    "-o", "--output", type=options.OUTPUT_FOLDER, required=True, help="The folder to write to."
)
@click.option("--top", type=options.choice(Top), default="accelerator", show_default=True)
@click.option(
    "--prefix",
    default=PREFIX,
    show_default=True,
    metavar="NAME",
    help="Starts the name of every module and file, so that two builds can share a design.",
)
@options.build
@options.as_json
def command(output: Path, top: str, prefix: str, build: Build, as_json: bool) -> None:
    """Write one top as Verilog-2005, with a FuseSoC core file."""
    verilog = generate(Top(top), build, prefix)
    files = {
        output / verilog.name: verilog.read_bytes(),
        output / f"{verilog.stem}.core": core_file(
            top, relevant(Top(top), build), verilog.stem
        ).encode(),
    }
    for path, content in files.items():
        with atomic_write(path) as file:
            file.write(content)
    if as_json:
        print_json({"files": list(map(str, files))})
    else:
        say("\n".join(map(str, files)))
