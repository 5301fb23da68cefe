"""`qmac synth`."""

import os
from concurrent.futures import ThreadPoolExecutor

import click

from ....model import InputError
from ....rtl.npu.build import NpuBuild
from ....rtl.ports import Build, Top
from ...tools.floorplan import NPU_FLOORPLAN
from ...tools.synthesis import PART, PLACERS, Fit, place_and_route
from ...tools.verilog import NPU, generate, generate_npu
from .. import options
from ..reports.display import print_json, print_table, progress_bar


@click.command("synth")
@click.option(
    "--top",
    "tops",
    type=options.choice(Top, [NPU]),
    multiple=True,
    help="[default: the four stream tops]",
)
@click.option(
    "--placer", type=options.choice(PLACERS), help="[default: static; heap for the quantizer]"
)
@click.option(
    "--seed",
    type=click.IntRange(1, 2**31 - 1),
    help="Another placement.  [default: nextpnr's own]",
)
@options.build
@options.npu_sizes
@options.as_json
def command(
    tops: tuple[str, ...],
    placer: str | None,
    seed: int | None,
    build: Build,
    as_json: bool,
    **npu_sizes: int | None,
) -> None:
    """Place and route each top on a Lattice ECP5, and print its size and speed.

    It needs qmac's `eda` extra, and takes some minutes: about a quarter of an hour for the NPU.
    """
    given = {name: size for name, size in npu_sizes.items() if size is not None}
    if given and NPU not in tops:
        raise InputError("--bus-bits and --buffer-kib need --top npu")
    npu = NpuBuild(build, **given) if NPU in tops else None
    chosen = {
        str(top): generate_npu(npu) if npu and top == NPU else generate(Top(top), build)
        for top in tops or Top
    }

    def fit(top: str) -> Fit:
        # Among many multipliers, nextpnr's usual placer leaves some far from their registers.
        suited = "heap" if top == Top.QUANTIZER else "static"
        floorplan = NPU_FLOORPLAN if top == NPU and npu == NpuBuild() else ()
        return place_and_route(chosen[top], chosen[top].stem, placer or suited, seed, floorplan)

    fits: dict[str, Fit] = {}
    with (
        progress_bar("Placing and routing") as progress,
        ThreadPoolExecutor(os.process_cpu_count()) as pool,
    ):
        for top, result in zip(chosen, pool.map(fit, chosen), strict=True):
            fits[top] = result
            progress(len(fits), len(chosen))
    if as_json:
        print_json({top: {**fit._asdict(), "log": str(fit.log)} for top, fit in fits.items()})
        return
    print_table(
        f"{PART}: {build}",
        ["top", "TRELLIS_COMB", "flip-flops", "MULT18X18D", "block RAMs", "Fmax (MHz)", "placer"],
        [
            (top, *(f"{n:,}" for n in fit[:4]), f"{fit.fmax_mhz:.1f}", fit.placer)
            for top, fit in fits.items()
        ],
        left=1,
    )
