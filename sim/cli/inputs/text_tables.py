"""Tables of numbers in text, as spreadsheets, NumPy and people write them.

Where a file could mean two things it is refused, with the line: nothing is guessed or dropped.
"""

import csv
import gc
import re
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....model import InputError
from ....model.arrays import Array
from .numbers import is_number, plain_minus

MAX_TEXT_BYTES = 1 << 28

# What a spreadsheet or a typing slip leaves in place of a number. It is never a heading.
_BROKEN_NUMBER = re.compile(
    r"#[A-Z/0]+[!?]|#N/A|#+$|(n/?a|null|none|true|false)$|[-+$€£(']*[OoIl]?\.\d|[-+$€£(']+\.?\d"
    r"|\d[\d.,]*(\w|[^\s\w]\w*)?$|\W+$",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"(^|\s)#(?![A-Z/0]+[!?]|N/A|#+\s*([,;]|$)).*")
_NOTHING = ' \t,;"`\xa0\x1a\u200b\ufeff'  # all that an empty row is made of
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,]\d{3})+")


class Row(NamedTuple):
    line: int
    cells: list[str]


class TextTable(NamedTuple):
    values: Array
    """float64, always with two axes."""
    heading: list[str]
    """The cells of the last line above the numbers, if there is one."""


def read_table(path: Path) -> TextTable:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path} is over the limit of 256 MiB for text; save it as .npy")
    text = plain_minus(path.read_text("utf-8-sig", "replace"))
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV in UTF-8, or as .npy")
    try:
        gc.disable()  # or it would walk the growing lists of cells again and again
        return _parse(text)
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None
    finally:
        gc.enable()


def _parse(text: str) -> TextTable:
    lines = _lines(text)
    body = list(dropwhile(lambda line: _is_heading(line[1]), lines))
    if not body:
        raise InputError("there are no numbers in it")
    joined = "".join(line for _, line in body)
    delimiter = next((mark for mark in ";\t," if mark in joined), None)
    if delimiter == "\t" and all(re.search(r",\s", line) for _, line in body):
        delimiter = ","
    rows = [Row(number, _split(line, delimiter)) for number, line in body]
    above = lines[: len(lines) - len(body)]
    heading = _split(above[-1][1], delimiter) if above else []
    _refuse_doubtful_columns(rows, heading)

    rows = _rectangular(rows, delimiter)
    rows = _with_decimal_points(rows, delimiter) if "," in joined else rows
    try:
        if "_" in joined:  # Python would read 1_0 as ten
            raise ValueError
        values = np.array([row.cells for row in rows], np.float64)
    except ValueError:
        line, cell = next((r.line, c) for r in rows for c in r.cells if not is_number(c))
        cause = f"{cell[:40]!r} is not a number" if cell else "a cell is empty"
        raise InputError(f"line {line}: {cause}") from None
    return TextTable(values, [cell for cell in heading if cell])


def _lines(text: str) -> list[tuple[int, str]]:
    """The lines that hold something, by number. Brackets, as NumPy prints them, enclose rows."""
    numbered = [
        (n, _COMMENT.sub("", line) if "#" in line else line)
        for n, line in enumerate(text.split("\n"), 1)
    ]
    if re.match(r"\s*\[[\s\[]*[-+.\d]", "".join(line for _, line in numbered[:5])):
        rows, start = [], 1
        for part in "\n".join(line for _, line in numbered).split("]"):
            row = part.lstrip("[, \t\n")
            rows.append((start + part.count("\n") - row.count("\n"), row.replace("\n", " ")))
            start += part.count("\n")
        numbered = rows
    return [(number, line) for number, line in numbered if line.strip(_NOTHING)]


def _is_heading(line: str) -> bool:
    """A line of words. A title may mention a number, but has none in a cell of its own."""
    cells = [cell for part in re.split(r"[,;\t]", line) if (cell := part.strip(' "\xa0'))]
    words = line.replace('"', " ").split()
    if any(is_number(cell) or _BROKEN_NUMBER.match(cell) for cell in cells):
        # Such as "Exported on May 3, 2024": too many words to be a row with a slip in it.
        return sum(word.isalpha() for word in words) >= 2 and words[0].isalpha()
    return not is_number(words[0]) and 2 * sum(map(is_number, words)) <= len(words)


def _split(line: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        return line.replace('"', " ").split()
    quoted = csv.reader([line], delimiter=delimiter, skipinitialspace=True) if '"' in line else None
    cells = next(quoted) if quoted else line.split(delimiter)
    return [cell.strip() for cell in cells]


def _refuse_doubtful_columns(rows: list[Row], heading: list[str]) -> None:
    """An empty column would pass for a margin, and the numbers that pandas adds for data."""

    def counts(cells: list[str]) -> bool:
        return any(cells == [str(start + i) for i in range(len(cells))] for start in (0, 1))

    first, *rest = rows
    if len(heading) == len(first.cells):
        for name, cell in zip(heading, first.cells, strict=True):
            if name and not cell and any(heading[1:]):
                raise InputError(f"line {first.line}: the cell under {name[:40]!r} is empty")
    labelled = heading[:1] and heading[0].lower() in ("", "index", "id", "row", "unnamed: 0")
    if labelled and counts([row.cells[0] for row in rows]):
        raise InputError(f"line {first.line}: the first column looks like row numbers; remove it")
    decimals = rest and all("." in cell for row in rest for cell in row.cells)
    if (
        not heading
        and first.cells[0] == "0"
        and len(first.cells) > 1
        and decimals
        and counts(first.cells)
    ):
        raise InputError(
            f"line {first.line} could be column numbers or data; remove it, or write 0.0 for 0"
        )


def _rectangular(rows: list[Row], delimiter: str | None) -> list[Row]:
    """The rows without the empty columns at their sides. All must be as long as the first."""
    margin = 0
    while all(row.cells[margin : margin + 1] == [""] for row in rows):
        margin += 1
    for row in rows:
        del row.cells[:margin]
        while row.cells and not row.cells[-1]:
            row.cells.pop()
        if len(row.cells) != len(rows[0].cells):
            raise InputError(
                f"line {row.line} has {len(row.cells)} values, but line {rows[0].line} has "
                f"{len(rows[0].cells)}" + "; are the commas decimal commas?" * (delimiter == ",")
            )
    return rows


def _with_decimal_points(rows: list[Row], delimiter: str | None) -> list[Row]:
    """Decimal commas as points, where the file leaves no doubt that this is what they are."""
    if delimiter == "," and len(rows[0].cells) == 2:
        wholes = all(re.fullmatch(r"[+-]?\d+,\d+", ",".join(row.cells)) for row in rows)
        for line, (whole, part) in rows if wholes else ():
            if whole == "-0" or (len(part) > 1 and part[0] == "0"):
                raise InputError(f"line {line}: is {whole},{part} one number? Write {whole}.{part}")
    with_comma = [(r.line, c) for r in rows if "," in "".join(r.cells) for c in r.cells if "," in c]
    if not with_comma:
        return rows
    line, cell = with_comma[0]
    if any("." in other for row in rows for other in row.cells):
        raise InputError(f"line {line}: {cell!r} has a comma, but there are decimal points too")
    if all(_GROUPED.fullmatch(other) for _, other in with_comma):
        raise InputError(
            f"line {line}: the comma in {cell!r} could mark decimals or thousands; "
            "write a decimal point, and no thousands separator"
        )
    return [Row(row.line, [other.replace(",", ".") for other in row.cells]) for row in rows]
