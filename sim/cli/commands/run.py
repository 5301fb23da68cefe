"""`qmac run`."""

from pathlib import Path
from typing import Any

import click
import numpy as np

from ....model import InputError
from ....model.arrays import Array, codes
from ....model.files import atomic_write
from ....model.network import (
    Network,
    Plan,
    Run,
    Samples,
    Tensor,
    digits,
    load_network,
    run_plan,
)
from ....model.network.classifier import CREDIT
from .. import options
from ..inputs.numbers import Integer
from ..inputs.tensors import read_tensor, read_values
from ..options.engine import EngineFlags, Verdict, engine_flags
from ..reports.display import say
from ..reports.network import describe_run, show_run


@click.command("run")
@click.argument("model", required=False, type=options.INPUT_FILE, metavar="[MODEL.tflite]")
@click.option(
    "--input",
    "input_files",
    type=options.INPUT_FILE,
    multiple=True,
    help="Samples on axis 0. Repeat it if the network has several inputs.",
)
@click.option(
    "--labels", "label_file", type=options.INPUT_FILE, help="Each sample's class, for accuracy."
)
@click.option("--reals", is_flag=True, help="Quantize the input for a network that takes codes.")
@click.option("--first", type=Integer(1), help="Run only this many of the samples.")
@options.profile
@options.overflow
@options.acc_overflow
@engine_flags()
@options.output_file(".npz", help="Write the output and every layer's tensor to this .npz file.")
@options.as_json
def command(
    model: Path | None,
    input_files: tuple[Path, ...],
    label_file: Path | None,
    reals: bool,
    first: int | None,
    where: EngineFlags,
    output: Path | None,
    as_json: bool,
    **modes: Any,
) -> None:
    """Run an int8 .tflite network, or with no MODEL the built-in digits classifier.

    On a simulator, convolutions, dense layers and float inputs go through the RTL, and the other
    operators run in the model. The profile is tflite-micro, or on the model also litert.
    """
    built_in = None if model else digits()
    network = built_in.network if built_in else load_network(str(model))
    given = {name: mode for name, mode in modes.items() if mode}
    plan = Plan(network, acc_bits=where.build().acc_bits, **given)
    known = None if input_files else built_in
    inputs = [known.samples] if known else _read_inputs(network, input_files, reals)
    samples = Samples(network, inputs if len(inputs) > 1 else inputs[0], reals)
    labels = known.labels if known else None
    if label_file:
        labels = samples.labels(read_values(label_file), network.outputs[0])
    if first:
        samples.keep_first(first)

    verdict = Verdict()
    with where.engine(verdict) as engine:
        run = run_plan(plan, samples, engine=engine, keep_tensors=bool(output))
    if run.mismatch:
        verdict.lines.append((False, f"MISMATCH, first in {run.mismatch}."))
    if output:
        _write(output, run)
    report = describe_run(plan, samples, run, labels)
    if not as_json:
        show_run(report, run)
        if known:
            say(CREDIT)
    verdict.conclude(as_json, report if output else report | _outputs(run))


def _read_inputs(network: Network, files: tuple[Path, ...], reals: bool) -> list[Array]:
    if len(files) != len(network.inputs):
        listed = "; ".join(f"{t}, {t.type} of shape {t.shape}" for t in network.inputs)
        raise InputError(f"{network.name} needs one --input for each of its inputs: {listed}")
    return [_read_input(*pair, reals) for pair in zip(files, network.inputs, strict=True)]


def _read_input(path: Path, tensor: Tensor, reals: bool) -> Array:
    values = read_tensor(path)
    if path.suffix.lower() in (".npy", ".npz"):
        return values
    # Text has no type, and no more than two axes: a line is one inference.
    if values.shape[1] == tensor.size:
        values = values.reshape(-1, *tensor.shape)
    if reals or tensor.type == "float32":
        return values.astype(np.float64)
    return codes(str(path), values, tensor.quantization().format)


def _outputs(run: Run) -> dict[str, Any]:
    return {f"output{position or ''}": values for position, values in enumerate(run.outputs)}


def _write(path: Path, run: Run) -> None:
    tensors: dict[str, Any] = {f"t{index}": values for index, values in run.tensors.items()}
    with atomic_write(path) as file:
        np.savez(file, **_outputs(run), **tensors)
