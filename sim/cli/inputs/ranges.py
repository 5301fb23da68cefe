"""Several whole numbers in one argument, such as 4,8,16 or 14:24."""

import re
from typing import Any

import click

_PART = re.compile(r"(\d{1,9})(?:\s*(?::|-|\.\.)\s*(\d{1,9})(?:\s*:\s*(\d{1,9}))?)?", re.ASCII)


class Integers(click.ParamType):  # type: ignore[type-arg]
    """Numbers and ranges between commas. `FIRST:LAST` has both ends, and may end in `:STEP`."""

    name = "list"

    def __init__(self, allowed: range) -> None:
        self.allowed = allowed

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        numbers: set[int] = set()
        for part in map(str.strip, str(value).strip(", ").split(",")):
            if not (match := _PART.fullmatch(part)):
                self.fail(f"{part!r} is neither a number nor a range, such as 14:24", param, ctx)
            first, last, step = int(match[1]), int(match[2] or match[1]), int(match[3] or 1)
            if first > last or not step:
                self.fail(f"{part} must go upwards: FIRST:LAST, or FIRST:LAST:STEP", param, ctx)
            if first not in self.allowed or last not in self.allowed:
                self.fail(f"{part} is outside {self.allowed[0]} to {self.allowed[-1]}", param, ctx)
            numbers.update(range(first, last + 1, step))
        return sorted(numbers)
