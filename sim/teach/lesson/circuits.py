"""The design's cell, clamp and quantizer as JavaScript, and the source that the page shows."""

import ast
import inspect
import json
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from amaranth.hdl import signed
from amaranth.lib import data, wiring

from ....model import INT32, InputError, Overflow, get_profile
from ....model.formats import ACCUMULATOR_BITS, CODE_BITS
from ....model.profiles import DEFAULT_PROFILE
from ....rtl.array.cell import MacCell, fit
from ....rtl.ports import Build, encoding
from ....rtl.quantize.clamp import Clamp
from ....rtl.quantize.divider import FRACTION_BITS
from ....rtl.quantize.quantizer import Quantizer
from ...tools.printer import describe
from ...tools.printer.description import Location
from ...tools.printer.javascript import signals_of, to_javascript

# What scripts/hardware/benches.js reads of each kind of circuit.
_PROBES = {
    Quantizer: ["o_valid", "o_y", "trimmer.o_value", "clamp.o_value"],
    Clamp: ["o_valid", "o_code", "o_overflowed"],
    MacCell: ["x", "w", "product", "last", "acc", "overflowed", "result", "result_overflowed"],
}


class TranslatedCircuit(NamedTuple):
    script: str
    constants: dict[str, object]
    """What scripts/hardware/benches.js must know to drive the circuits."""


class _Listing(NamedTuple):
    shown: dict[str, Any]
    branches: dict[Location, str]


def translate() -> TranslatedCircuit:
    listings = {"cell": _listing(fit), "clamp": _listing(Clamp.elaborate)}
    watched = listings["cell"].branches | listings["clamp"].branches
    quantizer = Quantizer(Build(code_bits=CODE_BITS[-1]))
    designs = {"quantizer": _design(quantizer, watched)}
    clamp = Clamp(CODE_BITS[-1], INT32.bits)
    designs["clamp"] = _design(clamp, watched)
    for bits in ACCUMULATOR_BITS:
        designs[f"cell{bits}"] = _design(MacCell(bits), watched)
        designs[f"wide_cell{bits}"] = _design(MacCell(bits, signed(INT32.bits)), watched)
    entries = "".join(f"{name}: {design},\n" for name, design in designs.items())
    profile = get_profile(DEFAULT_PROFILE)
    modes = (*Overflow, profile.quantize_method, profile.quantize_rounding)
    return TranslatedCircuit(
        f"const DESIGNS = {{\n{entries}}};\n",
        {
            "SOURCES": {name: listing.shown for name, listing in listings.items()},
            "SETTINGS": {
                "quantizer": _fields(quantizer.i.settings),
                "clamp": _fields(clamp.i.settings),
            },
            "ENCODINGS": {str(mode): encoding(mode) for mode in modes},
            "CELL_LAG": MacCell.lag,
            "FRACTION_BITS": FRACTION_BITS,
        },
    )


def _design(component: wiring.Component, watched: dict[Location, str]) -> str:
    kind = type(component)
    module = describe(component, kind.__name__)
    if missing := set(_PROBES[kind]) - signals_of(module).keys():
        raise InputError(f"the lesson shows the signal {min(missing)}, which {kind.__name__} lacks")
    return f"{{probes: {json.dumps(_PROBES[kind])}, ...{to_javascript(module, watched)}}}"


def _fields(settings: data.View) -> dict[str, tuple[int, int]]:
    return {name: (field.offset, field.width) for name, field in settings.shape()}


def _listing(function: Callable[..., object]) -> _Listing:
    """The last If chain in `function`, after the statements of its block that lead up to it."""
    file, (lines, first) = inspect.getfile(function), inspect.getsourcelines(function)
    tree = ast.parse(textwrap.dedent("".join(lines)))
    blocks: list[Any] = [
        node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.With)
    ]
    around = (b for b in blocks if not _is_branch(b) and any(map(_is_branch, b.body)))
    block = max(around, key=lambda b: b.lineno)
    start = block.body[isinstance(block, ast.FunctionDef) and bool(function.__doc__)].lineno
    end = max(statement.end_lineno for statement in block.body if _is_branch(statement))

    branch_of: dict[int, str] = {}
    branches: dict[Location, str] = {}
    for branch in filter(_is_branch, ast.walk(block)):  # the outer ones come first
        assert isinstance(branch, ast.With) and branch.end_lineno
        line = first + branch.lineno - 1
        name = branches[file, line] = f"{function.__name__}:{line}"
        branch_of |= dict.fromkeys(range(branch.lineno, branch.end_lineno + 1), name)
    texts = textwrap.dedent("".join(lines[start - 1 : end])).splitlines()
    shown = [
        {"number": first + number - 1, "text": text, "branch": branch_of.get(number)}
        for number, text in enumerate(texts, start)
    ]
    path = Path(*Path(file).parts[-3:]).as_posix()
    return _Listing({"file": path, "lines": shown}, branches)


def _is_branch(node: ast.AST) -> bool:
    match node:
        case ast.With([ast.withitem(ast.Call(ast.Attribute(attr="If" | "Elif" | "Else")))]):
            return True
    return False
