"""`qmac sweep`."""

from itertools import product
from pathlib import Path
from typing import Any

import click
import numpy as np

from ....model import InputError, Overflow
from ....model.files import atomic_write
from ....model.formats import ACCUMULATOR_BITS
from ....model.network import Network, Plan, Run, Samples
from ....model.network.graph import ANY_SIZE
from ....rtl.npu.build import NpuBuild
from ....rtl.ports import SIDE, Build
from ...verify.sweep import Effect, effect_of, price, run_once
from .. import options
from ..inputs.network import NetworkFiles, TestSet, network_files
from ..inputs.ranges import Integers
from ..options.engine import EngineFlags
from ..reports.display import print_json, progress_bar, say
from ..reports.sweep import Effects, csv_text, describe_sweep, show_sweep

MAX_SIZES = 1024
_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def _several(name: str, allowed: range, default: str, meaning: str) -> options.Decorator:
    kind = Integers(allowed)
    return click.option(name, type=kind, default=default, show_default=True, help=meaning)


@click.command("sweep")
@network_files
@_several("--rows", SIDE, "4,8,16", "The array's rows.")
@_several("--cols", SIDE, "4,8,16", "The array's columns.")
@_several("--lanes", SIDE, str(Build.lanes), "Requantizer lanes.")
@_several("--acc-bits", ACCUMULATOR_BITS, "32", "Widths of an accumulator, such as 14:24.")
@options.npu_top
@options.profile
@options.overflow
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw the trade-offs to this .png, .svg or .pdf file.",
)
@options.spares_inputs("plot")
@options.output_file(".csv", help="Write a row for each size and width to this .csv file.")
@click.option("--csv", "as_csv", is_flag=True, help="Print those rows instead.")
@options.as_json
def command(
    files: NetworkFiles,
    rows: list[int],
    cols: list[int],
    lanes: list[int],
    acc_bits: list[int],
    profile: str | None,
    overflow: str | None,
    plot: Path | None,
    output: Path | None,
    as_csv: bool,
    as_json: bool,
    **top: Any,
) -> None:
    """Compare array sizes and accumulator widths on a network, without building any RTL.

    MODEL is as for `qmac run`. A list is numbers and ranges, such as 4,8,16 or 14:24 or 8:32:4.
    Cycles need only the model. Overflows need --input, and accuracy needs --labels too.
    """
    if as_csv and as_json:
        raise InputError("choose --csv or --json; -o FILE.csv goes with either")
    if plot and plot.suffix.lower() not in _PLOT_SUFFIXES:
        raise InputError(f"the plot, {plot}, must end in {' or '.join(_PLOT_SUFFIXES)}")
    if (count := len(rows) * len(cols) * len(lanes)) > MAX_SIZES:
        raise InputError(f"that is {count:,} sizes; the limit is {MAX_SIZES:,}")
    given = {name: value for name, value in top.items() if value is not None}
    each = [EngineFlags("model", r, c, lanes=n, **given) for r, c, n in product(rows, cols, lanes)]
    # An NPU may use fewer lanes than it is given, so two sizes can be the same.
    builds: list[Build | NpuBuild] = [*dict.fromkeys(e.npu_build() or e.build() for e in each)]

    sampled = bool(files.input_files or not files.model)
    test_set = files.load() if sampled else _one_blank_sample(files)
    plan = Plan(test_set.network, profile=profile, overflow=overflow or Overflow.SATURATE)
    run, widest, effects = _run(plan, test_set.samples, acc_bits if sampled else [])
    sizes = price(run, builds, each[0].latency)
    report = describe_sweep(
        plan, test_set, run, each[0], sizes, acc_bits, Effects(widest, effects) if sampled else None
    )

    if plot:
        from ..reports.sweep_plot import draw  # Matplotlib is slow to import

        with atomic_write(plot) as file:
            draw(report).savefig(file, format=plot.suffix[1:].lower(), dpi=150)
    if output:
        with atomic_write(output) as file:
            file.write(csv_text(report).encode())
    if as_json:
        print_json(report)
    elif as_csv:
        click.echo(csv_text(report), nl=False)
    else:
        show_sweep(report)
        if test_set.credit:
            say(test_set.credit)


def _one_blank_sample(files: NetworkFiles) -> TestSet:
    """Cycles do not depend on the values, so zeros will do where the shapes are known."""
    if files.label_file:
        raise InputError("--labels needs the samples that they are for: add --input")
    network: Network = files.network()
    blanks = []
    for tensor in network.inputs:
        open_axes = tensor.shape[1:] if len(tensor.shape) > 1 else tensor.shape
        if ANY_SIZE in open_axes or not tensor.ranked:
            raise InputError(f"{network.name} leaves the shape of {tensor} open: add --input")
        shape = [1 if size == ANY_SIZE else size for size in tensor.shape]
        blanks.append(np.zeros(shape, tensor.type))
    return TestSet(network, Samples(network, blanks if len(blanks) > 1 else blanks[0]), None)


def _run(
    plan: Plan, samples: Samples, widths: list[int]
) -> tuple[Run, Effect, dict[tuple[int, Overflow], Effect]]:
    """The run with 32-bit accumulators and its effect, and the effect of each width and mode."""
    done, total = 0, samples.inferences
    with progress_bar("Sweeping") as progress:

        def advance(inferences: int) -> None:
            nonlocal done
            done += inferences
            progress(done, total)

        run, widest = run_once(plan, samples, advance, find_acc_bits=True)
        needed = max(layer.acc_bits_needed or 0 for layer in run.layers)
        effects = dict.fromkeys(product(widths, Overflow), widest)
        too_narrow = [(bits, mode) for bits, mode in effects if bits < needed]
        total += len(too_narrow) * samples.inferences
        for bits, mode in too_narrow:
            effects[bits, mode] = effect_of(plan, samples, bits, mode, advance)
    return run, widest, effects
