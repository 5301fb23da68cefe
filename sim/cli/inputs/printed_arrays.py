"""Arrays in brackets, as Python, NumPy and PyTorch print them."""

import re

from ....model import InputError
from .cells import Table, TextFormat, convert, not_a_number, refusal

START = re.compile(
    r"\s*+(?:[\w.]++\s*+=\s*+)?([\w.]*(?:array|tensor)\(\s*+)?(?=\[[\s\[]*+[-+.\dni])"
)
_KEYWORDS = re.compile(r"(?:,\s*+\w++=[^\[\]]*+|\s*+\))\s*+")  # such as ", dtype=int8)"
_BETWEEN = str.maketrans("", "", ", \t\n\v")
_MAX_AXES = 8


def parse_printed(text: str, start: re.Match[str], format: TextFormat) -> Table:
    """The array, with its own shape if that has two axes or more."""
    end = text.rfind("]") + 1
    if text[end:].strip() and not (start[1] and _KEYWORDS.fullmatch(text, end)):
        raise refusal(text, end, f"{text[end:].strip()[:40]!r} follows the last bracket")
    text = "\n" * start[0].count("\n") + text[start.end() : end]
    _require_numbers(text, format)

    # With a dot for each number, an array of a given shape has just one outline.
    words = text.translate(str.maketrans("[],", "   "))
    dotted = re.sub(r"[^\s,\[\]]++", ".", text)
    outline = f"[{dotted.translate(_BETWEEN)}]"
    depth = len(outline) - len(outline.lstrip("["))
    if depth > _MAX_AXES + 1:
        raise InputError(f"it has over {_MAX_AXES} axes")
    shape, item = list[int](), "."
    for level in reversed(range(depth)):
        length = (outline.find("]" * (depth - level), level) + depth - 2 * level - 2) // len(item)
        shape, item = [length, *shape], f"[{item * length}]"
    if item != outline or not all(shape):
        raise InputError("its brackets do not enclose rows of one length")
    table = convert(words, shape[-1], format)
    several = shape[0] > 1 or len(shape) == 2  # rows with no brackets around them all
    return table._replace(values=table.values.reshape(shape if several else shape[1:]))


def _require_numbers(text: str, format: TextFormat) -> None:
    valid = re.match(rf"(?>[\s\[]++|(?:\]|{format.number}(?![^\s,\]]))\s*+,?+)*+", text)
    if valid and valid.end() < len(text):
        cell = re.split(r"[\s,\]]", text[valid.end() :][:80])[0]
        cause = "the middle of the array was left out: save it with np.save"
        raise refusal(text, valid.end(), cause if cell == "..." else not_a_number(cell))
