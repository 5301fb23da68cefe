"""What commands print: tables, progress and JSON. Text is never read as markup."""

import json
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import numpy as np

from ....model.arrays import Array

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_READ = "qmac.read"


def plain(value: object) -> str:
    """`value` as text that cannot steer a terminal."""
    return _CONTROL.sub("\ufffd", str(value).replace("\t", " "))


def say(
    text: object = "", color: str | None = None, *, bold: bool = False, err: bool = False
) -> None:
    click.secho(plain(text), fg=color, bold=bold or None, err=err)


def print_table(
    title: str, columns: Sequence[str], rows: Iterable[Sequence[object]], left: int = 0
) -> None:
    """A table whose first `left` columns are aligned left, and the others right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, column in enumerate(columns):
        table.add_column(column, justify="left" if index < left else "right", overflow="fold")
    for row in rows:
        table.add_row(
            *(plain(f"{c:.6g}" if isinstance(c, float | np.floating) else c) for c in row)
        )
    if title:
        say(title, bold=True)
    # In a pipe nothing limits the width, and a folded number could be misread.
    width = None if sys.stdout.isatty() else 1000
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)
    say()


def matrix_text(values: Array) -> str:
    """An array as NumPy prints it, with the middle of a large one left out."""
    return np.array2string(
        values, 100, precision=6, suppress_small=True, threshold=400, edgeitems=4
    )


def print_json(report: Mapping[str, Any]) -> None:
    """One JSON object. NaN and infinities, which JSON lacks, become null."""
    context = click.get_current_context(silent=True)
    read = {"read": context.meta[_READ]} if context and _READ in context.meta else {}
    click.echo(json.dumps(_jsonable({**report, **read}), allow_nan=False))


def announce_read(path: Path, shape: Sequence[int], kind: str, remarks: Sequence[str]) -> None:
    """Say what a file was taken to hold: now, or in the JSON under `read`."""
    if not (context := click.get_current_context(silent=True)):
        return
    entry = {"file": str(path), "shape": shape, "type": kind, "remarks": remarks}
    context.meta.setdefault(_READ, []).append(entry)
    if not context.params.get("as_json"):
        size = " x ".join(map(str, shape)) or "one"
        # A command's CSV on standard output stays a table.
        as_csv = bool(context.params.get("as_csv"))
        say(f"Read {path}: {', '.join([f'{size} {kind}', *remarks])}.", err=as_csv)


def _jsonable(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    if isinstance(value, np.ndarray | np.generic | float):
        array = np.asarray(value)
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            array = np.where(np.isfinite(array), array, np.array(None))
        return array.tolist()
    return value


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], object]]:
    """A function of (done, total) that draws a bar, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def this_command(*more: str) -> str:
    """The command being run, with `more` arguments, as a shell would take it."""
    arguments = click.get_current_context().meta["qmac.arguments"]
    return shlex.join([sys.argv[0], *arguments, *more])
