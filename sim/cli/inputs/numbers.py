"""Numbers as people type them, on the command line and in text files."""

import re
from typing import Any

import click

_MINUS_SIGNS = str.maketrans("\u2212\u2013\u2012\u2010\u2011", "-----")
# Possessive, so that a long word that is no number is refused in linear time.
DECIMAL = r"[+-]?+(?>(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][+-]?+[0-9]++)?|(?i:inf(?:inity)?|nan))"


def plain_minus(text: str) -> str:
    return text if text.isascii() else text.translate(_MINUS_SIGNS)


def is_number(text: str) -> bool:
    return bool(re.fullmatch(DECIMAL, plain_minus(text)))


class Real(click.types.FloatParamType):
    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        value = plain_minus(str(value))
        return super().convert(value, param, ctx)


class Integer(click.IntRange):
    name = "integer"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        value = plain_minus(str(value))
        return super().convert(value, param, ctx)

    def _describe_range(self) -> str:
        return "" if self.min is None and self.max is None else super()._describe_range()


REAL, INTEGER = Real(), Integer()
