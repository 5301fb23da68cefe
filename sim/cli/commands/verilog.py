"""`qmac verilog`."""

from pathlib import Path

import click

from ....model.files import atomic_write
from ....rtl.ports import Build, Top
from ...tools.verilog import core_file, generate
from .. import options
from ..reports.display import print_json, say


@click.command("verilog")
@click.option(
    "-o", "--output", type=options.OUTPUT_FOLDER, required=True, help="The folder to write to."
)
@click.option("--top", type=options.choice(Top), default="accelerator", show_default=True)
@options.build
@options.as_json
def command(output: Path, top: str, build: Build, as_json: bool) -> None:
    """Write one top as Verilog-2005, with a FuseSoC core file."""
    verilog = generate(Top(top), build)
    files = {
        output / verilog.name: verilog.read_bytes(),
        output / f"{verilog.stem}.core": core_file(Top(top), build).encode(),
    }
    for path, content in files.items():
        with atomic_write(path) as file:
            file.write(content)
    if as_json:
        print_json({"files": list(map(str, files))})
    else:
        say("\n".join(map(str, files)))
