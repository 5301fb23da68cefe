"""Tables of numbers in text: heading lines, and then rows that match one pattern.

docs/commands.md states the grammar. What could mean two things is refused, with the flag that
settles it.
"""

import csv
import io
import re

import numpy as np

from ....model import InputError
from .cells import Table, TextFormat, convert, not_a_number, refusal
from .headings import MAX_NAMES, check_columns, split_heading

REMARK = "\v"
"""Stands for a line that was a comment: white space, but not an empty cell."""
_GROUPED = r"[+-]?[1-9]\d{0,2}(?:,\d{3})++"
_GAP = re.compile(r"(?<=[\w.])[ \t,;]*+\n(?>\v\n)*+([ \t,;]*+\n)(?=[\s,;]*+\S)")
_SAY_COMMA = "say which with --comma separator, decimal or thousands"


def parse_table(text: str, format: TextFormat) -> Table:
    above, body = split_heading(text, format)
    separator = _separator(body, format)
    if '"' in body:
        body, separator = _unquoted(body, separator)
    heading, body = check_columns(above, body, separator, format)
    body = _without_commas(body, separator, heading, format)
    columns = _require_rows(body, separator, format)
    if not format.radix and (padded := re.search(r"(?<![\w.+-])0\d++(?![\w.])", body)):
        cause = f"{padded[0][:40]!r} could be decimal or hexadecimal; add --radix 10 or --radix 16"
        raise refusal(body, padded.start(), cause)
    if columns == 1 and not format.skip_blank_lines and (gap := _GAP.search(body)):
        cause = "a cell is empty; if no value is missing there, add --skip-blank-lines"
        raise refusal(body, gap.start(1), cause)

    table = convert(body.replace(separator, " "), columns, format)
    skipped = [f"below the heading {line.strip()[:60]!r}" for line in above[-1:]]
    if len(above) > 1:
        skipped.append(f"the last of {len(above)} lines skipped")
    if separator in ",;" and (empty := re.findall(r"(?m)^ *+[,;][ ,;]*+$", body)):
        skipped.append(f"leaving out {len(empty):,} empty row{'s' * (len(empty) > 1)}")
    _refuse_row_numbers(table, heading)
    return Table(table.values, [name for name in heading if name], table.remarks + skipped)


def _separator(body: str, format: TextFormat) -> str:
    first = body.strip().partition("\n")[0].strip()
    if ";" in body:
        return ";"
    if "\t" in first and not re.search(r",\s", first):
        return "\t"
    return "," if ("," in body and format.comma in (None, "separator")) or '","' in first else " "


def _unquoted(body: str, separator: str) -> tuple[str, str]:
    if separator != ",":
        return body if separator == " " and '""' in body else body.replace('"', " "), separator
    plain = io.StringIO()
    rows = csv.reader(io.StringIO(body), skipinitialspace=True)
    csv.writer(plain, delimiter=";", lineterminator="\n").writerows(rows)
    return plain.getvalue(), ";"


def _without_commas(body: str, separator: str, heading: list[str], format: TextFormat) -> str:
    """The text with no comma left inside a number."""
    if separator == ",":
        if format.comma is None and len(heading) < 2:
            _refuse_split_numbers(body, has_one_name=bool(heading))
        return body
    if not (first := re.search(r"[^\s;,]*+,[^\s;]*+", body) if "," in body else None):
        return body
    cell = repr(first[0][:40])
    if format.comma == "thousands":
        if stray := re.search(r"(?<!\d),|\d{4},|,(?!\d{3}(?!\d))", body):
            raise refusal(body, stray.start(), "a comma does not mark thousands")
        return body.replace(",", "")
    if "." in body:
        cause = f"{cell} has a comma, but there are decimal points too; add --comma thousands"
        raise refusal(body, first.start(), cause)
    if format.comma is None and not re.search(r"\d{4},|(?<!\d)0,|,(?!\d{3}(?![\deE]))", body):
        cause = f"the comma in {cell} could mark decimals or thousands; {_SAY_COMMA}"
        raise refusal(body, first.start(), cause)
    return body.replace(",", ".")


def _refuse_split_numbers(body: str, has_one_name: bool) -> None:
    """Refuse columns that could as well be one column, of numbers with a comma in them."""
    pairs = re.fullmatch(r"(?>\s*+[+-]?\d++(?:,\d++(?:[eE][+-]?\d++)?)? *+(?:\n|\Z))*+\s*+", body)
    grouped = re.fullmatch(rf"(?>\s*+(?:{_GROUPED}|[+-]?\d{{1,3}}) *+(?:\n|\Z))*+\s*+", body)
    odd = re.search(r"-0,|,0\d", body)
    if (pairs and (has_one_name or grouped or odd)) or (grouped and (has_one_name or odd)):
        first = re.search(r"(?<![^\s])[^\s,]++,\S++", body)
        if first:
            cause = f"is {first[0][:40]} one number, or several? Please {_SAY_COMMA}"
            raise refusal(body, first.start(), cause)


def _require_rows(body: str, separator: str, format: TextFormat) -> int:
    """How many numbers every row has. Empty columns at the sides and empty rows do not count."""
    pad = " *+" if separator == "\t" else r"[ \t]*+"
    between = r"[ \t]++" if separator == " " else f"{pad}{separator}{pad}"
    filler = rf"[ \t\v{separator}]*+"
    first = re.match(rf"(?>{filler}\n)*+(({filler}).*)", body)
    assert first
    margin = 0 if separator == " " else first[2].count(separator)
    columns = sum(1 for _ in re.finditer(rf"[^\s{separator}]++", first[1]))
    number = format.number
    row = rf"(?>{between}){{{margin}}}+{pad}{number}(?>{between}{number}){{{columns - 1}}}+"
    valid = re.match(rf"(?>(?:{row})?{filler}\n)*+", body + "\n")
    if valid and valid.end() < len(body):
        line = body[valid.end() :].partition("\n")[0].rstrip(f" \t\v{separator}")
        cells = line.split(separator.strip(" ") or None)
        if "".join(cells[:margin]).strip():
            raise refusal(body, first.start(1), "a cell is empty")
        del cells[:margin]
        odd = next((c for c in map(str.strip, cells) if not re.fullmatch(number, c)), None)
        hint = "; if the commas are decimal commas, add --comma decimal" * (separator == ",")
        cause = f"it has {len(cells)} values, but the first row has {columns}{hint}"
        if odd is not None:
            cause = not_a_number(odd.strip('"')) + hint * (" " in odd)
        raise refusal(body, valid.end(), cause)
    return columns


def _refuse_row_numbers(table: Table, heading: list[str]) -> None:
    column, columns = table.values[:, 0], table.values.shape[1]
    counts = column[0] in (0, 1) and (np.diff(column) == 1).all()
    unnamed = len(heading) == min(columns, MAX_NAMES) and heading[0] == "" and all(heading[1:])
    named = heading[:1] and heading[0].lower() in ("index", "id", "row", "unnamed: 0")
    if columns > 1 and (unnamed or (counts and (named or 1 < len(heading) == columns - 1))):
        raise InputError(
            "the first column looks like row numbers; remove it (in pandas, save with index=False)"
        )
