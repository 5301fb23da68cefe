"""`qmac vectors`."""

from pathlib import Path
from typing import Any

import click

from ....model import Format, QuantizeMethod, RequantizeMethod
from ....model.formats import CODE_BITS, require_within
from ....tb import Datapath
from ....tb.stimulus.datapath import KINDS
from ...verify.vectors import MANIFEST, VectorSet
from .. import options
from ..inputs.numbers import INTEGER
from ..options import diagnosis as shared
from ..reports.display import print_json, print_table, say


@click.command("vectors")
@click.option("-o", "--output", type=options.OUTPUT_FOLDER, required=True, help="Where to write.")
@click.option("--kind", "kinds", type=options.choice(KINDS), multiple=True, help="[default: all]")
@click.option(
    "--format",
    "layout",
    type=options.choice(["hex", "case"]),
    default="hex",
    show_default=True,
    help="Files for $readmemh, or .npz case files.",
)
@click.option("--cases", type=INTEGER, default=VectorSet.cases, show_default=True)
@click.option(
    "--size",
    type=INTEGER,
    default=VectorSet.size,
    show_default=True,
    help="Elements in a requantize or quantize case.",
)
@click.option(
    "--shape",
    type=INTEGER,
    nargs=3,
    default=VectorSet.shape,
    show_default=True,
    metavar="M K N",
    help="Of a matmul.",
)
@click.option("--raw", is_flag=True, help="Matmuls give accumulators.")
@options.profile
@options.method(RequantizeMethod, QuantizeMethod)
@options.rounding
@options.overflow
@options.code_format
@click.option("--unsigned-x", is_flag=True, help="A matmul's x is uint8.")
@click.option("--unsigned-w", is_flag=True, help="A matmul's w is uint8.")
@click.option("--acc-bits", type=INTEGER, default=Datapath.acc_bits, show_default=True)
@options.acc_overflow
@shared.limits
@options.seed
@options.as_json
def command(output: Path, kinds: tuple[str, ...], layout: str, as_json: bool, **flags: Any) -> None:
    """Write stimulus and expected values for other testbenches.

    The inputs are steered onto ties and range ends. manifest.json lists every file.
    """
    take = flags.pop
    bits = take("bits")
    require_within("bits", bits := 8 if bits is None else bits, CODE_BITS)
    profile = shared.chosen_profile(take("profile"), take("method"), take("rounding"))
    datapath = Datapath(
        profile,
        Format(bits, signed=take("signed") is not False),
        take("overflow") or "saturate",
        Format(8, signed=not take("unsigned_x")),
        Format(8, signed=not take("unsigned_w")),
        take("acc_bits"),
        take("acc_overflow"),
        take("limits"),
    )
    vectors = VectorSet(datapath, tuple(dict.fromkeys(kinds or KINDS)), **flags)
    manifest = vectors.write(output, as_cases=layout == "case")
    if as_json:
        print_json(manifest)
        return
    print_table(
        "",
        ["kind", "arithmetic", "sizes", "files"],
        [
            [
                kind,
                ", ".join(
                    s[key] for key in ("codes", "method", "rounding", "overflow") if key in s
                ),
                ", ".join(f"{name} = {size}" for name, size in s["sizes"].items()),
                len(s["files"]),
            ]
            for kind, s in manifest["sets"].items()
        ],
        left=3,
    )
    say(f"{output / MANIFEST} lists the files.")
