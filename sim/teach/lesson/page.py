"""Putting the sections, styles and scripts together as one page."""

import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from . import accumulator, array, cost, exercises, outliers, overflow, rounding, scale
from .drawing import Frame

_MINUS = re.compile(r"(?<![\w-])-(?=[\d (])")


def build_lesson(seed: int = 0, example: scale.Example | None = None) -> str:
    """The page's HTML. `seed` draws the exercises, and `example` joins the three worked ones."""
    pages = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_typeset,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["typeset_frames"] = _typeset_frames
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return pages.get_template("templates/page.html").render(
        scale=scale.section(example),
        overflow=overflow.section(),
        rounding=rounding.section(),
        outliers=outliers.section(),
        array=array.section(),
        accumulator=accumulator.section(),
        cost=cost.section(),
        exercises=exercises.section(seed),
    )


def _typeset(value: Any) -> Any:
    """Text with proper minus and times signs. Coordinates are never negative, so they are safe."""
    if isinstance(value, Markup):
        return value
    return _MINUS.sub("−", str(value)).replace(" * ", " × ")


def _typeset_frames(frames: list[Frame]) -> list[Frame]:
    return [{key: _typeset(value) for key, value in frame.items()} for frame in frames]
