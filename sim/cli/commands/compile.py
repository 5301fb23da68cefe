"""`qmac compile`."""

import re
from pathlib import Path
from typing import Any

import click

from ....model import InputError
from ....model.files import atomic_write, require_writable
from ....model.network import Plan, digits, load_network
from ....rtl.npu.build import NpuBuild
from ....rtl.ports import Build
from ...firmware import Program, c_files, compile_network
from ...firmware.c_files import MARK
from ...firmware.program import Worker
from .. import options
from ..reports.display import print_json, print_table, say


@click.command("compile")
@click.argument("model", required=False, type=options.INPUT_FILE, metavar="[MODEL]")
@click.option(
    "-o", "--output", type=options.OUTPUT_FOLDER, required=True, help="The folder to write to."
)
@click.option("--name", help="Names the network's files and symbols.  [default: after MODEL]")
@options.profile
@options.overflow
@options.acc_overflow
@options.build
@options.npu_sizes
@options.as_json
def command(
    model: Path | None,
    output: Path,
    name: str | None,
    build: Build,
    bus_bits: int | None,
    buffer_kib: int | None,
    as_json: bool,
    **modes: Any,
) -> None:
    """Write a network as C for the NPU, with a driver. With no MODEL, the digits classifier.

    Give the sizes that the NPU's Verilog was made with: the driver refuses any other hardware.
    """
    sizes = {"bus_bits": bus_bits, "buffer_kib": buffer_kib}
    npu = NpuBuild(build, **{key: size for key, size in sizes.items() if size is not None})
    network = load_network(str(model), whole_loops=True) if model else digits().network
    plan = Plan(network, acc_bits=build.acc_bits, **{k: mode for k, mode in modes.items() if mode})
    program = compile_network(plan, npu)
    texts = c_files(program, name or _name_after(model))
    files = {output / file: text for file, text in texts.items()}
    for path in files:
        _require_ours(path)
    for path, text in files.items():
        with atomic_write(path) as file:
            file.write(text.encode())

    if not as_json:
        return _show(program, list(files))
    return print_json(
        {
            "files": list(map(str, files)),
            "profile": program.profile,
            "layers": [layer._asdict() for layer in program.layers],
            "commands": len(program.commands),
            "constant_bytes": len(program.constants),
            "arena_bytes": program.arena_bytes,
        }
    )


def _name_after(model: Path | None) -> str:
    name = re.sub(r"[^A-Za-z0-9]+", "_", model.stem).strip("_")[:50] if model else "digits"
    return name if re.match(r"(?!qmac_)[a-z]", name, re.IGNORECASE) else f"model_{name}"


def _require_ours(path: Path) -> None:
    require_writable(path)
    if path.exists() and not path.read_bytes().startswith(MARK.encode()):
        raise InputError(f"{path} was not written by qmac; choose another --name or folder")


def _show(program: Program, files: list[Path]) -> None:
    title = f"For the {program.build}, under {program.profile}"
    print_table(title, ["layer", "operator", "on"], program.layers, left=3)
    say(
        f"{len(program.commands):,} commands, {len(program.constants):,} bytes of constants, "
        f"and an arena of {program.arena_bytes:,} bytes."
    )
    for worker, heading in (
        (Worker.DRIVER, "Left to the processor, and done by the driver"),
        (Worker.APPLICATION, "Left to the processor, for your `application` hook to compute"),
    ):
        if kinds := dict.fromkeys(each.operator for each in program.layers if each.on is worker):
            say(
                f"{heading}: {', '.join(kinds)}.", "yellow" * (worker is Worker.APPLICATION) or None
            )
    say(f"Wrote {', '.join(map(str, files))}.")
