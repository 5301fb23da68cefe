"""Flags that mean the same in every command that has them."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

from ....model import PROFILES, InputError, Overflow, QuantizeMethod, RequantizeMethod, Rounding
from ....model.files import require_writable
from ....rtl.ports import Build
from ..inputs.cells import TextFormat
from ..inputs.numbers import INTEGER, Integer
from ..inputs.tensors import TEXT_FORMAT, split_tensor_name

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


class _InputFile(click.Path):
    """A file that exists, or a tensor in one: `FILE.safetensors:NAME`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        super().convert(split_tensor_name(Path(value))[0], param, ctx)
        return Path(value)


INPUT_FILE = _InputFile(exists=True, dir_okay=False, path_type=Path)
OUTPUT_FOLDER = click.Path(file_okay=False, path_type=Path)


def choice(*names: Iterable[str]) -> click.Choice[str]:
    return click.Choice([str(name) for group in names for name in group])


def stacked(*decorators: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def gathered(name: str, into: Any, *options: Decorator) -> Decorator:
    """Pass `options` to the command as one argument: the dataclass `into`, filled from them."""

    def gather(command: Command) -> Command:
        @wraps(command)
        def run(**flags: Any) -> Any:
            own = {f.name: flags.pop(f.name) for f in fields(into) if f.name in flags}
            given = {key: value for key, value in own.items() if value is not None}
            return command(**flags, **{name: into(**given)})

        return run

    return stacked(*options, gather)


def output_file(*suffixes: str, **settings: Any) -> Decorator:
    """`-o FILE`, whose kind is checked before any work is done."""

    def check(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
        if path and path.suffix.lower() not in suffixes:
            raise click.BadParameter(f"{path} must end in {' or '.join(suffixes)}")
        return path

    kind = click.Path(dir_okay=False, path_type=Path)
    settings.setdefault("help", f"Write the result to this {' or '.join(suffixes)} file.")
    option = click.option("-o", "--output", type=kind, callback=check, **settings)
    return stacked(option, spares_inputs("output"))


def spares_inputs(*outputs: str) -> Decorator:
    """Refuse, before any work, to write over a protected file or another argument's file."""

    def guard(command: Command) -> Command:
        @wraps(command)
        def run(**flags: Any) -> Any:
            given = click.get_current_context().params
            for name in filter(given.get, outputs):
                require_writable(given[name])
                for file in _files_among(value for key, value in given.items() if key != name):
                    if given[name].exists() and file.samefile(given[name]):
                        raise InputError(f"{given[name]} is an input too; write to another file")
            return command(**flags)

        return run

    return guard


def _files_among(arguments: Iterable[object]) -> Iterator[Path]:
    for argument in arguments:
        if isinstance(argument, tuple | list):
            yield from _files_among(argument)
        elif isinstance(argument, str | Path) and os.path.isfile(argument):  # noqa: PTH113
            yield Path(argument)


def _keep_text_format(command: Command) -> Command:
    @wraps(command)
    def run(text_format: TextFormat, **flags: Any) -> Any:
        click.get_current_context().meta[TEXT_FORMAT] = text_format
        return command(**flags)

    return run


text_files = stacked(
    gathered(
        "text_format",
        TextFormat,
        click.option(
            "--heading/--no-heading",
            default=None,
            help="Whether a first line that could be either is a heading or a row.",
        ),
        click.option(
            "--comma",
            type=click.Choice(["separator", "decimal", "thousands"]),
            help="What a comma between digits is.",
        ),
        click.option("--radix", type=click.Choice(["10", "16"]), help="The numbers' base."),
        click.option("--signed-hex", is_flag=True, help="Hexadecimal is two's complement."),
        click.option(
            "--skip-blank-lines", is_flag=True, help="A blank line in a column is no empty cell."
        ),
    ),
    _keep_text_format,
)


def method(*families: Iterable[str]) -> Decorator:
    return click.option("--method", type=choice(*families), help="Overrides the profile's method.")


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead.")
seed = click.option(
    "--seed", type=Integer(0), default=0, show_default=True, help="Seeds the stimulus."
)
profile = click.option("--profile", type=choice(PROFILES), help="Whose arithmetic to follow.")
quantize_method = method(QuantizeMethod)
requantize_method = method(RequantizeMethod)
rounding = click.option(
    "--rounding", type=choice(Rounding), help="Overrides the profile's rounding."
)
overflow = click.option(
    "--overflow", type=choice(Overflow), help="For a code that does not fit.  [default: saturate]"
)
acc_overflow = click.option(
    "--acc-overflow",
    type=choice(Overflow),
    help="For a sum that does not fit.  [default: saturate; at 32 bits, as the profile does]",
)
code_format = stacked(
    click.option("--bits", type=INTEGER, help="Width of a code, 2 to 16.  [default: 8]"),
    click.option("--signed/--unsigned", default=None, help="Whether codes are signed."),
)
rtl = click.option(
    "--rtl",
    type=INPUT_FILE,
    multiple=True,
    metavar="FILES",
    help="Your own Verilog, with our tops' names and ports, in place of the generated one.",
)
waves = click.option("--waves", is_flag=True, help="Write waveforms to the folder waves/.")


def _size(name: str, meaning: str) -> Decorator:
    default = getattr(Build, name.replace("-", "_"))
    return click.option(f"--{name}", type=INTEGER, help=f"{meaning}  [default: {default}]")


sizes = stacked(
    _size("rows", "Rows of the array, 1 to 32."),
    _size("cols", "Columns of the array, 1 to 32."),
    _size("acc-bits", "Width of an accumulator, 8 to 32."),
    _size("lanes", "Requantizer lanes, 1 to 32."),
    _size("code-bits", "The widest code the hardware gives, up to 16."),
)
build = gathered("build", Build, sizes)

npu_sizes = stacked(
    click.option("--bus-bits", type=INTEGER, help="The NPU's bus: 32, 64 or 128.  [default: 64]"),
    click.option("--buffer-kib", type=INTEGER, help="The NPU's buffers, in all.  [default: 64]"),
)
npu_top = stacked(
    click.option(
        "--top",
        type=click.Choice(["accelerator", "npu"]),
        help="The accelerator behind streams, or the NPU, from memory.  [default: accelerator]",
    ),
    npu_sizes,
    click.option(
        "--memory-latency",
        type=INTEGER,
        help="Clocks until the NPU's memory answers.  [default: 32]",
    ),
)
