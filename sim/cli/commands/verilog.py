"""`qmac verilog`."""

from pathlib import Path

import click

from ....model import InputError
from ....model.files import atomic_write
from ....rtl.npu.build import NpuBuild
from ....rtl.ports import Build, Top
from ...tools.verilog import NPU, PREFIX, core_file, generate, generate_npu, relevant
from .. import options
from ..reports.display import print_json, say


@click.command("verilog")
@click.option(
    "-o", "--output", type=options.OUTPUT_FOLDER, required=True, help="The folder to write to."
)
@click.option("--top", type=options.choice(Top, [NPU]), default="accelerator", show_default=True)
@click.option(
    "--prefix",
    default=PREFIX,
    show_default=True,
    metavar="NAME",
    help="Starts the name of every module and file, so that two builds can share a design.",
)
@options.build
@options.npu_sizes
@options.as_json
def command(
    output: Path, top: str, prefix: str, build: Build, as_json: bool, **npu_sizes: int | None
) -> None:
    """Write one top as Verilog-2005, with a FuseSoC core file."""
    given = {name: size for name, size in npu_sizes.items() if size is not None}
    sizes: Build | NpuBuild
    if top == NPU:
        verilog = generate_npu(sizes := NpuBuild(build, **given), prefix)
    elif given:
        raise InputError("--bus-bits and --buffer-kib need --top npu")
    else:
        verilog = generate(Top(top), sizes := relevant(Top(top), build), prefix)
    files = {
        output / verilog.name: verilog.read_bytes(),
        output / f"{verilog.stem}.core": core_file(top, sizes, verilog.stem).encode(),
    }
    for path, content in files.items():
        with atomic_write(path) as file:
            file.write(content)
    if as_json:
        print_json({"files": list(map(str, files))})
    else:
        say("\n".join(map(str, files)))
