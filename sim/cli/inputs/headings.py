"""Telling the lines above a table from its first rows."""

import re

from ....model import InputError
from .cells import TextFormat, not_a_number, refusal

_MAX_LINES = 50
MAX_NAMES = 4096
_TOKEN = re.compile(r'[^\s,;"]++')
# What a simulator, a spreadsheet or a typing slip leaves in place of a number.
_BROKEN_NUMBER = re.compile(
    r"[xz]++$|(n/?a|null|none|true|false)$|#|[-+$€£(']*+[ol]?\.\d|[-+$€£(']*+\d|\W++$",
    re.IGNORECASE,
)
_PROSE = re.compile(r'[\s"]*+[^\W\d]{2,}+:? ++(\S++ ++)?[^\W\d]{2,}')
_SAY_HEADING = "if the line is a heading, add --heading"


def split_heading(text: str, format: TextFormat) -> tuple[list[str], str]:
    """The lines above the first row of numbers, and the text with them blanked."""
    above: list[re.Match[str]] = []
    row = re.compile(rf'(?>[\s,;"]*+{format.number}(?![^\s,;"]))++[\s,;"]*+')
    for line in re.finditer(r"(?m)^(?=.*?[^\s,;]).++", text):
        if row.fullmatch(line[0]):
            body = "\n" * text.count("\n", 0, line.start()) + text[line.start() :]
            break
        above.append(line)
        if len(above) > _MAX_LINES:
            raise refusal(text, above[0].start(), _cause(above[0][0], format))
    else:
        if not above:
            raise InputError("there are no numbers in it")
        cause = f"{_cause(above[-1][0], format)}, and no line is all numbers"
        raise refusal(text, above[-1].start(), cause)

    for skipped in above:
        if format.heading is False or not (format.heading or _is_words(skipped[0], line[0], body)):
            hint = f"; {_SAY_HEADING}" * (format.heading is None)
            raise refusal(text, skipped.start(), _cause(skipped[0], format) + hint)
    return [skipped[0] for skipped in above], body


def check_columns(
    above: list[str], body: str, separator: str, format: TextFormat
) -> tuple[list[str], str]:
    """The columns' names, and the body less the line of column numbers that pandas writes."""
    first = re.match(r"\s*?([^\n]*?\S.*)\n?", body)
    assert first
    cells, rest = _cells(first[1], separator), body[first.end() :]
    last = above[-1] if above else ""
    names = _cells(last, "," if "," in last and separator == " " else separator) if above else []
    numbered = cells[cells[0] == "" :]
    counts = all(cell == str(index) for index, cell in enumerate(numbered))
    if len(names) != len(cells) and counts and rest.strip() and format.heading is not False:
        if format.heading:
            above.append(first[1])
            return cells, "\n" * first[0].count("\n") + rest
        # pandas writes every float with a point or an exponent, and has no default of spaces.
        all_floats = not re.search(r"(?<![\w.+-])[+-]?\d++(?![\w.])", rest)
        if all_floats or (len(cells) > 1 and separator != " "):
            cause = "this could be pandas' column numbers or data; add --heading or --no-heading"
            raise refusal(body, first.start(1), cause)
    if len(names) == len(cells) and any(names[1:]):
        for name, cell in zip(names, cells, strict=True):
            if name and not cell:
                raise refusal(body, first.start(1), f"the cell under {name[:40]!r} is empty")
    return names, body


def _cells(line: str, separator: str) -> list[str]:
    cells = line.split(separator.strip(" ") or None, MAX_NAMES)
    return [cell.strip(' \t"') for cell in cells[:MAX_NAMES]]


def _is_words(line: str, first_row: str, body: str) -> bool:
    """Whether a line cannot be a row of values, however damaged."""
    tokens = _TOKEN.findall(line, 0, 4096)
    words = [token for token in tokens if not _BROKEN_NUMBER.match(token)]
    if tokens and all(re.fullmatch(r"[\da-fA-FxXzZ]++", token) for token in tokens):
        widest = max(map(len, tokens))
        letters = len(tokens) > 1 and widest == 1  # such as a, b, c
        if not letters and not re.search(rf"[-.]|\w{{{widest + 1}}}", body):
            return False
    if len(words) == len(tokens) or _PROSE.match(line):
        return bool(words)
    if words and not re.search(r"(?<!\w)[-+$€£(']*+\.?\d|#", line):  # such as x, y
        return True
    return 2 * len(words) >= len(tokens) != len(_TOKEN.findall(first_row, 0, 4096))


def _cause(line: str, format: TextFormat) -> str:
    odd = (token[0] for token in _TOKEN.finditer(line) if not re.fullmatch(format.number, token[0]))
    return not_a_number(next(odd, ""))
