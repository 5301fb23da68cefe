"""Long lines of code, broken where they hold together least."""

import re
from collections.abc import Iterator

WIDTH = 100
_HANGING = 4
# The spaces at which a line may break, from the best to the worst.
_SPACES = (r" (?=: )", r" (?=\? )", r"(?<=,) ", r" (?=\|\| )", r" (?=&& )", r" (?=[-+|^&] )", " ")
_TOKEN = re.compile("|".join([*(f"({space})" for space in _SPACES), r"[(\[{)\]}]"]))


def wrapped(line: str) -> list[str]:
    if len(line) <= WIDTH or '"' in line or "//" in line:
        return [line]
    text = line.lstrip()
    margin = indent = len(line) - len(text)
    badness = dict(_breaks(text))
    lines, start = [], 0
    while len(text) - start > (room := WIDTH - indent):
        # A break in the first third of the line would waste the rest.
        fitting = [at for at in range(start + room, start + room // 3, -1) if at in badness]
        if not fitting:
            break
        stop = min(fitting, key=badness.__getitem__)
        lines.append(" " * indent + text[start:stop])
        start, indent = stop + 1, margin + _HANGING
    return [*lines, " " * indent + text[start:]]


def _breaks(text: str) -> Iterator[tuple[int, tuple[bool, int, int]]]:
    """Each space, and how bad it is: any operator beats none, and then fewer brackets win."""
    depth = 0
    for token in _TOKEN.finditer(text):
        if rank := token.lastindex:
            yield token.start(), (rank == len(_SPACES), depth, rank)
        else:
            depth += 1 if token[0] in "([{" else -1
