"""The `qmac` command. Each subcommand's module is imported only when it runs."""

import json
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, NoReturn

import click

from ...model import InputError
from ..tools.errors import MissingToolError, SimulationError
from .help import GroupedHelp

_USES = {
    "Simulate the accelerator": {
        "sim": "Run the lectures' examples and random tensors through the RTL.",
        "quantize": "Turn reals into codes.",
        "matmul": "Multiply quantized matrices.",
        "run": "Run a quantized .tflite or .onnx network.",
        "sweep": "Compare array sizes and accumulator widths on a network.",
        "verilog": "Write the hardware as Verilog.",
        "compile": "Write a network as C for the NPU, with a driver.",
        "synth": "Place and route the hardware on an FPGA, for its size and speed.",
    },
    "Test hardware against the model": {
        "check": "Check your own MAC array or requantizer, with no testbench.",
        "diagnose": "Find which arithmetic produced some outputs.",
        "vectors": "Write stimulus and expected values for other testbenches.",
        "regress": "Run the random regression, with coverage.",
        "replay": "Run a saved failure again.",
        "formal": "Prove properties of the Verilog for all inputs.",
        "exhaustive": "Run all 2^32 inputs through the quantizer and the requantizer.",
        "mutate": "Plant faults, and count those that the regression finds.",
    },
    "Teach saturation and wrap": {
        "explain": "Work through a quantization step by step.",
        "lesson": "Write the interactive lesson as one HTML page.",
    },
    "Set up": {"install": "Install the simulators."},
}
COMMANDS = [name for commands in _USES.values() for name in commands]
_NEGATIVE_NUMBER = re.compile(r"-(\.?\d|inf(inity)?$|nan$)", re.IGNORECASE)
_FILE_SUFFIX = re.compile(r"\.[a-z]{2,}\w*$", re.IGNORECASE)
_VERILOG_SUFFIXES = (".v", ".sv", ".vh", ".svh", ".vg")


class Qmac(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__package__}.commands.{cmd_name}").command
        command.__class__ = GroupedHelp
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for use, commands in _USES.items():
            with formatter.section(use):
                formatter.write_dl([(f"{name:10}", line) for name, line in commands.items()])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["qmac.arguments"] = list(args)
        if args and (command := self.get_command(ctx, args[0])):
            args = _spelled_for_click(args, command)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _unwinding_on_termination():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (InputError, MissingToolError, OSError) as error:
            _fail(2, error)
        except MemoryError:
            _fail(2, "the job does not fit in this machine's memory")
        except SimulationError as error:
            if "--json" in ctx.meta["qmac.arguments"]:
                click.echo(json.dumps({"error": str(error)}))
            _fail(1, error)


def _spelled_for_click(args: list[str], command: click.Command) -> list[str]:
    """Let `--rtl` take several files, and negative numbers pass for what they are.

    Where a flag could stand, such a number gets the minus sign U+2212, which our numbers read too.
    """
    options = [param for param in command.params if isinstance(param, click.Option)]
    takes = {name: option.nargs for option in options if not option.is_flag for name in option.opts}
    spelled: list[str] = []
    values_due = 0
    for index, arg in enumerate(args):
        if values_due:
            values_due -= 1
        elif arg == "--":
            return spelled + args[index:]
        elif spelled[-2:-1] == ["--rtl"] and arg.lower().endswith(_VERILOG_SUFFIXES):
            spelled.append("--rtl")
        elif _NEGATIVE_NUMBER.match(arg):
            arg = f"./{arg}" if _FILE_SUFFIX.search(arg) else f"−{arg[1:]}"
        else:
            values_due = takes.get(arg, 0)
        spelled.append(arg)
    return spelled


@contextmanager
def _unwinding_on_termination() -> Iterator[None]:
    """Let SIGTERM and SIGHUP end a command as Ctrl-C does, so that it clears up after itself."""
    stops = [s for s in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(s) == signal.SIG_DFL]
    for stop in stops:
        signal.signal(stop, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        for stop in stops:
            signal.signal(stop, signal.SIG_DFL)


def _fail(status: int, error: object) -> NoReturn:
    printable = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", str(error))
    click.echo(f"Error: {printable}", err=True)
    sys.exit(status)


@click.group(cls=Qmac, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="qmac")
def main() -> None:
    """An int8 accelerator, its bit-exact model, and the benches that hold them together.

    The exit status is 0 for agreement, 1 for a mismatch or a failed simulation, and 2 for bad
    input or a missing tool.
    """
