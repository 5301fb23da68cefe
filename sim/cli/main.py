"""The `qmac` command. Each subcommand's module is imported only when it runs."""

import json
import re
import sys
from importlib import import_module
from typing import Any, NoReturn

import click

from ...model import InputError
from ..tools.errors import MissingToolError, SimulationError

COMMANDS = {
    "sim": "Run the lectures' examples and random tensors through the RTL.",
    "quantize": "Turn reals into codes.",
    "matmul": "Multiply quantized matrices.",
    "run": "Run an int8 .tflite network.",
    "verilog": "Write the hardware as Verilog.",
    "synth": "Place and route the hardware on an FPGA, for its size and speed.",
    "regress": "Run the random regression, with coverage.",
    "replay": "Run a saved failure again.",
    "formal": "Prove properties of the Verilog for all inputs.",
    "exhaustive": "Run all 2^32 inputs through the quantizer and the requantizer.",
    "mutate": "Plant faults in the Verilog, and count those the regression finds.",
    "check": "Check someone else's Verilog against the model.",
    "diagnose": "Find which arithmetic produced some outputs.",
    "vectors": "Write stimulus and expected values for other testbenches.",
    "explain": "Work through a quantization step by step.",
    "lesson": "Write the interactive lesson as one HTML page.",
}
_NEGATIVE_NUMBER = re.compile(r"-(\.?\d|inf(inity)?$|nan$)", re.IGNORECASE)


class Qmac(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__package__}.commands.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["qmac.arguments"] = list(args)
        return super().parse_args(ctx, _spelled_for_click(args))

    def invoke(self, ctx: click.Context) -> Any:
        try:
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


def _spelled_for_click(args: list[str]) -> list[str]:
    """Let `--rtl` take several files, and negative numbers pass for what they are.

    Such a number gets the minus sign U+2212, which our number types read anyway.
    """
    spelled: list[str] = []
    for arg in args:
        after_rtl_file = spelled[-2:-1] == ["--rtl"]
        if after_rtl_file and arg.lower().endswith((".v", ".sv", ".vh", ".svh", ".vg")):
            spelled.append("--rtl")
        spelled.append(f"−{arg[1:]}" if _NEGATIVE_NUMBER.match(arg) else arg)
    return spelled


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
