"""Filling in the sentences of wording.toml, which the lesson's scripts share."""

import re
import tomllib
from fractions import Fraction
from importlib.resources import files
from typing import Any

from ...model import Format
from .explanation import Step
from .figures import binary, bits_needed, figure, in_full, term

WORDING = tomllib.loads(files(__package__).joinpath("wording.toml").read_text("utf-8"))


def phrase(key: str, **values: object) -> str:
    """The sentence at `key`, such as `scale.title`."""
    return _fill(_look_up(key), values)


def step(key: str, **values: object) -> Step:
    return Step(*(_fill(part, values) for part in _look_up(key)))


def limits(format: Format) -> dict[str, int]:
    return {"qmin": format.qmin, "qmax": format.qmax}


def kept_bits(whole: int, format: Format, wrapped: int) -> str:
    """What is left of `whole` in the bits of `format`."""
    kept = binary(whole, format.bits)
    if format.qmin <= whole <= format.qmax:
        return phrase("bits.kept", whole=whole, binary=kept)
    needed = bits_needed(whole) - (whole >= 0 and not format.signed)
    every = binary(whole, max(needed, format.bits + 1))
    return phrase(
        "bits.lost", whole=whole, binary=every, bits=format.bits, kept=kept, wrapped=wrapped
    )


def _look_up(key: str) -> Any:
    table, name = key.split(".")
    return WORDING[table][name]


def _fill(sentence: str, values: dict[str, Any]) -> str:
    def shown(blank: re.Match[str]) -> str:
        value, style = values[blank[1]], blank[2]
        if "float32" in style:
            value = figure(value, 9)
        elif isinstance(value, Fraction):
            value = in_full(value) if "full" in style else figure(value)
        return term(value) if "term" in style else str(value)

    return re.sub(r"\{(\w+):?(.*?)\}", shown, sentence)
