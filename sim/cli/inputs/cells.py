"""The numbers in a text, and the flags that say how a doubtful text is meant."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....model import InputError
from ....model.arrays import Array
from .numbers import DECIMAL

HEX_WORD = r"(?:0[xX])?+[0-9a-fA-F]{1,16}+"
_PREFIXED = r"[+-]?+0[xX][0-9a-fA-F]{1,16}+"


@dataclass(frozen=True)
class TextFormat:
    """None leaves it to the text, which is refused if it could mean two things."""

    heading: bool | None = None
    comma: str | None = None
    radix: str | None = None
    signed_hex: bool = False
    skip_blank_lines: bool = False

    @property
    def number(self) -> str:
        """The pattern of one number."""
        return HEX_WORD if self.radix == "16" else f"(?>{_PREFIXED}|{DECIMAL})"


class Table(NamedTuple):
    values: Array
    """int64 if every number is written as an integer, and otherwise float64."""
    heading: list[str]
    """The names of the columns, if there are any."""
    remarks: list[str]
    """What the user should be told about how it was read."""


def refusal(text: str, at: int, cause: str) -> InputError:
    """An error that names the line of position `at`."""
    line = text.count("\n", 0, at) + 1
    return InputError(f"line {line}: {cause}")


def not_a_number(cell: str) -> str:
    if not cell:
        return "a cell is empty"
    if re.fullmatch(r"[0-9a-f]*[xz][0-9a-fxz]*+", cell[:40], re.IGNORECASE):
        return f"{cell[:40]!r} is not a number: a simulator writes unknown bits so"
    hint = "; if the file is hexadecimal, add --radix 16" * bool(re.fullmatch(HEX_WORD, cell))
    return f"{cell[:40]!r} is not a number{hint}"


def convert(words: str, columns: int, format: TextFormat) -> Table:
    """Valid numbers with white space between them, in rows of `columns`."""
    if format.radix != "16" and not re.search("0[xX]", words):
        values: Array = np.fromstring(words, sep=" ")
        exact = not re.search("[.eEnN]", words) and max(values.max(), -values.min()) < 2**53
        return Table((values.astype(np.int64) if exact else values).reshape(-1, columns), [], [])

    def read(word: str) -> tuple[float, int]:
        """Its value, and the bits of its digits if it is a bare pattern of bits."""
        if format.radix != "16" and "x" not in word:
            return float(word), 0
        return int(word, 16), 4 * len(word.removeprefix("0x")) * (word[0] not in "+-")

    words = words.lower()
    cells = np.fromiter((read(word[0]) for word in re.finditer(r"\S+", words)), "f8,u1")
    values, bits = (cells[field].reshape(-1, columns) for field in ("f0", "f1"))
    if (np.abs(values[bits > 0]) >= 2**53).any():
        raise InputError("a hexadecimal word has over 53 bits; write one value to a word")
    span = 2.0 ** bits.max(axis=0)
    top_bit = (bits > 0) & (values >= span / 2)
    remark = "hexadecimal"
    if format.signed_hex:
        values, remark = values - span * top_bit, "hexadecimal, in two's complement"
    elif top_bit.any():
        remark = "hexadecimal, unsigned (--signed-hex reads two's complement)"
    whole = format.radix == "16" or not re.search(r"[.n]|(?<!\S)[+-]?[0-9]++e", words)
    return Table(values.astype(np.int64) if whole else values.copy(), [], [remark])
