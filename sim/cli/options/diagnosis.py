"""Flags that `check`, `diagnose` and `vectors` share."""

import re
from collections.abc import Callable, Iterable

import click

from ....model import Profile, get_profile
from ....model.profiles import DEFAULT_PROFILE
from ....tb.device.inputs import ShiftMeaning, Span
from .. import options
from ..inputs.numbers import INTEGER, plain_minus

_BASES = {"b": 2, "o": 8, "d": 10, "h": 16}


def whole_number(text: str) -> int:
    """An integer as Python or Verilog writes it."""
    if verilog := re.fullmatch(r"\d*'s?([bodh])(\w+)", text.lower()):
        return int(verilog[2], _BASES[verilog[1]])
    return int(text, 10 if text.lstrip("+-").isdigit() else 0)


def span(text: str) -> Span:
    low, high = text.split(":")
    return Span(whole_number(low), whole_number(high))


def verilog_constant(text: str) -> str:
    """A parameter's value. Icarus would ignore one that it cannot read, and carry on."""
    if re.fullmatch(r'"[^"]*"|-?\d+\.\d+', text):
        return text
    value, sized = whole_number(text), re.match(r"\d+'s?", text)
    return f"{sized[0]}d{value}" if sized else str(value)


def assignments(
    flag: str, name: str, form: str, read: Callable[[str], object], help: str
) -> options.Decorator:
    """A flag of the `form` NAME=VALUE that may be repeated, given to the command as a dict."""

    def gather(ctx: click.Context, param: click.Parameter, texts: Iterable[str]) -> object:
        gathered: dict[str, object] = {}
        for text in texts:
            try:
                key, rest = plain_minus(text).split("=", 1)
                value = read(rest)
            except ValueError:
                raise click.BadParameter(f"{text!r} is not {form}") from None
            if gathered.setdefault(key, value) != value:
                raise click.BadParameter(f"{key} is given twice")
        return gathered

    return click.option(flag, name, metavar=form, multiple=True, callback=gather, help=help)


def chosen_profile(profile: str | None, method: str | None, rounding: str | None) -> Profile:
    return get_profile(profile or DEFAULT_PROFILE).override(method, rounding)


def given[T](**values: T | None) -> dict[str, T]:
    return {name: value for name, value in values.items() if value is not None}


limits = assignments("--limit", "limits", "ROLE=LO:HI", span, "Bound an input, as in shift=1:31.")
shift_means = click.option(
    "--shift-means",
    metavar="FORMULA",
    callback=lambda ctx, param, text: None if text is None else ShiftMeaning.parse(text),
    help="The n that a shift s stands for, such as s, 31+s or 31-s.",
)
activation = options.stacked(
    click.option("--activation-min", type=INTEGER, help="The least code, as a ReLU sets it."),
    click.option("--activation-max", type=INTEGER, help="The greatest code."),
)


def constants(lacking: str) -> options.Decorator:
    return options.stacked(
        click.option("--multiplier", type=INTEGER, help=f"m, if there is no {lacking} for it."),
        click.option("--shift", type=INTEGER, help=f"n, if there is no {lacking} for it."),
        click.option("--zero-point", type=INTEGER, help=f"Zy, if there is no {lacking} for it."),
    )
