"""A network with its samples and labels, as the commands that run one take them."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from ....model import InputError
from ....model.arrays import Array, integers
from ....model.network import Network, Samples, Tensor, digits, load_network
from ....model.network.classifier import CREDIT
from ....model.network.graph import ANY_SIZE
from ...verify.isolation import crash_of
from .. import options
from ..reports.display import announce_read
from .numbers import Integer
from .tensors import is_text, read_tensor, read_values

_MAPPED_FROM_BYTES = 1 << 20


class TestSet(NamedTuple):
    network: Network
    samples: Samples
    labels: Array | None
    """One for each answer of the network, if they are known."""
    credit: str | None = None
    """To print, if the samples are the built-in ones."""

    def correct(self, predictions: Array) -> int | None:
        if self.labels is None:
            return None
        if len(predictions) > len(self.labels):
            raise InputError(f"there are {len(predictions)} answers to {len(self.labels)} labels")
        return int(np.count_nonzero(predictions == self.labels[: len(predictions)]))


@dataclass(frozen=True)
class NetworkFiles:
    model: Path | None = None
    input_files: tuple[Path, ...] = ()
    label_file: Path | None = None
    reals: bool = False
    first: int | None = None

    def network(self) -> Network:
        network = load_network(self.model) if self.model else digits().network
        network.crash_of = crash_of
        return network

    def load(self, network: Network | None = None) -> TestSet:
        """With no model named, the built-in classifier; with no input either, its own samples."""
        network = network or self.network()
        known = None if self.model or self.input_files else digits()
        inputs = [known.samples] if known else self._inputs(network)
        network = network.resized([values.shape for values in inputs])
        try:
            samples = Samples(network, inputs if len(inputs) > 1 else inputs[0], self.reals)
        except InputError as error:
            raise InputError(str(error).replace("; reals=True", "; --reals")) from error
        labels = known.labels if known else None
        if self.label_file:
            labels = samples.labels(read_values(self.label_file), network.outputs[0])
        if self.first:
            samples.keep_first(self.first)
        return TestSet(network, samples, labels, CREDIT if known else None)

    def _inputs(self, network: Network) -> list[Array]:
        if len(self.input_files) != len(network.inputs):
            listed = "; ".join(f"{t}, {t.type} of shape {t.shape}" for t in network.inputs)
            listed = re.sub(rf"(?<=[( ]){ANY_SIZE}(?=[,)])", "any", listed)
            raise InputError(f"{network.name} needs one --input for each of its inputs: {listed}")
        return list(map(self._input, self.input_files, network.inputs, strict=True))

    def _input(self, path: Path, tensor: Tensor) -> Array:
        if (mapped := _mapped(path, tensor)) is not None:
            return mapped
        values = read_tensor(path)
        if not is_text(path):
            return values
        # Text has no type, and mostly two axes: a line is one inference.
        each = (1, *tensor.shape[1:]) if tensor.shape[:1] == (ANY_SIZE,) else tensor.shape
        if ANY_SIZE not in each and values.shape[1:] == (np.prod(each),):
            values = values.reshape(-1, *each)
        if tensor.type.startswith("float") or (self.reals and tensor.scale.size):
            return values.astype(np.float64)
        if tensor.type == "bool":
            return integers(str(path), values, 0, 1, "bool")
        limits = np.iinfo(tensor.type)
        return integers(str(path), values, limits.min, limits.max, tensor.type)


def _mapped(path: Path, tensor: Tensor) -> Array | None:
    """A large .npy file stays on disk. What is wrong with one is for `read_tensor` to say."""
    if path.suffix.lower() != ".npy":
        return None
    if path.stat().st_size < _MAPPED_FROM_BYTES and tensor.type != "bool":
        return None
    try:
        values = np.lib.format.open_memmap(path, "r")
    except Exception:
        return None
    announce_read(path, values.shape, values.dtype.name, [])
    return values


network_files = options.stacked(
    options.gathered(
        "files",
        NetworkFiles,
        click.argument("model", required=False, type=options.INPUT_FILE, metavar="[MODEL]"),
        click.option(
            "--input",
            "input_files",
            type=options.INPUT_FILE,
            multiple=True,
            help="Samples on axis 0. Repeat it if the network has several inputs.",
        ),
        click.option(
            "--labels",
            "label_file",
            type=options.INPUT_FILE,
            help="Each sample's class, for accuracy.",
        ),
        click.option(
            "--reals", is_flag=True, help="Quantize the input for a network that takes codes."
        ),
        click.option("--first", type=Integer(1), help="Run only this many of the samples."),
    ),
    options.text_files,
)
"""Gives the command its `NetworkFiles` as `files`."""
