"""Saved views, which open a waveform in GTKWave or Surfer with the right signals showing."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

from ...model.files import atomic_write
from ...rtl.ports import Build, Field, Stream, Top, ports_of

_CELL = "array.grid.cell_{row}_{col}"
_FIRST_CELL = {
    "x": "Signed",
    "w": "Signed",
    "product": "Signed",
    "saturate": "Binary",
    "last": "Binary",
    "result": "Signed",
}
# What each step gives, in the order that a value meets them.
_LAST_STEPS = {
    "rounder.o_value": "Signed",
    "clamp.o_code": "Signed",
    "clamp.o_overflowed": "Binary",
    "o_valid": "Binary",
    "o_y": "Signed",
}
_REQUANTIZER_STAGES = {
    "i_valid": "Binary",
    "i_acc": "Signed",
    "acc_trimmer.o_value": "Signed",
    "multiplier.i_b": "Unsigned",
    "multiplier.o_value": "Signed",
    "product_trimmer.o_value": "Signed",
    "rounder.i_shift": "Unsigned",
    **_LAST_STEPS,
}
_QUANTIZER_STAGES = {
    "i_valid": "Binary",
    "divider.o_quotient": "Hexadecimal",
    "multiplier.o_value": "Hexadecimal",
    "aligner.o_magnitude": "Hexadecimal",
    "trimmer.o_value": "Hexadecimal",
    **_LAST_STEPS,
}
_MOST_SHOWN = 8  # lanes, rows or columns
_GTKWAVE_FLAGS = {"Binary": "@28", "Hexadecimal": "@22", "Unsigned": "@24", "Signed": "@420"}


class _Trace(NamedTuple):
    name: str
    radix: str
    fields: Sequence[tuple[str, str, range]] = ()
    """The name, radix and bits of each field that GTKWave is to pick out of a payload."""


def write_views(waveform: Path, top: Top, build: Build) -> list[Path]:
    """Write a .gtkw and a .sucl beside `waveform`, unless its simulator left it unreadable.

    They name only what the waveform holds: a user's own Verilog has our ports, but not our cells.
    """
    widths = _signal_widths(waveform)
    if not widths:
        return []
    # Verilator puts a scope of its own above the top module.
    root = top.module if f"{top.module}.clk" in widths else f"TOP.{top.module}"
    groups = {}
    for heading, wanted in _wanted(top, build, widths).items():
        traces = [trace._replace(name=f"{root}.{trace.name}") for trace in wanted]
        if found := [trace for trace in traces if trace.name in widths]:
            groups[heading] = found
    views = {
        waveform.with_suffix(".gtkw"): _gtkwave(waveform, groups, widths),
        waveform.with_suffix(".sucl"): _surfer(groups, widths),
    }
    for view, lines in views.items():
        with atomic_write(view) as file:
            file.write("".join(f"{line}\n" for line in lines).encode(errors="surrogateescape"))
    return list(views)


def _signal_widths(waveform: Path) -> dict[str, int]:
    from pywellen import Waveform

    try:
        variables = Waveform(str(waveform), stream_only=True).all_vars()
    except RuntimeError:
        return {}
    return {variable.full_name: variable.bitwidth for variable in variables}


def _wanted(top: Top, build: Build, recorded: Collection[str]) -> dict[str, list[_Trace]]:
    """The signals under each heading, in the order that data flows."""

    def within(scope: str, radixes: dict[str, str]) -> list[_Trace]:
        return [_Trace(f"{scope}.{name}", radix) for name, radix in radixes.items()]

    ports = ports_of(top, build)
    cells = product(range(build.rows)[:_MOST_SHOWN], range(build.cols)[:_MOST_SHOWN])
    return {
        "clock": [_Trace("clk", "Binary"), _Trace("rst", "Binary")],
        **{stream.name: _port(stream) for stream in ports.inputs},
        "settings": list(_settings(top, ports.inputs[-1], recorded)),
        "first_cell": within(_CELL.format(row=0, col=0), _FIRST_CELL),
        "accumulators": [_Trace(_CELL.format(row=r, col=c) + ".acc", "Signed") for r, c in cells],
        "requantizer_lane_0": within("requantizer.lane0", _REQUANTIZER_STAGES),
        "quantizer": within("quantizer", _QUANTIZER_STAGES),
        ports.output.name: _port(ports.output),
        "counters": [_Trace(name, "Unsigned") for name in ports.counters],
    }


def _radix(field: Field) -> str:
    if field.name in ("r", "factor"):  # the bits of a float32
        return "Hexadecimal"
    return "Signed" if field.signed else "Unsigned"


def _port(stream: Stream) -> list[_Trace]:
    shown = replace(stream, count=min(stream.count, _MOST_SHOWN)).located_fields()
    fields = [(name, _radix(field), bits) for name, field, bits in shown]
    widths = {f"{stream.name}_tvalid": 1, f"{stream.name}_tready": 1, **stream.signals}
    return [
        _Trace(name, "Binary" if bits == 1 else "Hexadecimal", fields * name.endswith("tdata"))
        for name, bits in widths.items()
    ]


def _settings(top: Top, stream: Stream, recorded: Collection[str]) -> Iterator[_Trace]:
    """For each field of the header, the outermost signal that carries it alone.

    Surfer cannot pick bits out of a payload, as GTKWave does under the port.
    """
    inside = [name.partition(f"{top.module}.")[2] for name in recorded]
    inside.sort(key=lambda name: (name.count("."), len(name), name))
    for field in stream.header:
        endings = (f"_header_{field.name}", f"_settings_{field.name}")
        if name := next((name for name in inside if name.endswith(endings)), None):
            yield _Trace(name, _radix(field))


def _gtkwave(waveform: Path, groups: dict[str, list[_Trace]], widths: dict[str, int]) -> list[str]:
    # From these two paths GTKWave finds the waveform even after the folder has moved.
    lines = [
        f'[dumpfile] "{waveform.absolute()}"',
        f'[savefile] "{waveform.with_suffix(".gtkw").absolute()}"',
        "[timestart] 0",
        "[size] 1400 900",
        "[signals_width] 330",
        "[sst_expanded] 0",
        "*-16.0 0",  # the zoom, at which a few dozen clocks fill the window
    ]
    for heading, traces in groups.items():
        lines += ["@200", f"-{heading}"]
        for path, radix, fields in traces:
            width = widths[path]
            vector = f"{path}[{width - 1}:0]" if width > 1 else path
            lines += [_GTKWAVE_FLAGS[radix], vector]
            for name, field_radix, bits in fields:
                # GTKWave counts a vector's bits from the most significant.
                picked = " ".join(f"({width - 1 - bit}){vector}" for bit in reversed(bits))
                lines += [_GTKWAVE_FLAGS[field_radix], f"#{{{name}}} {picked}"]
    return lines


def _surfer(groups: dict[str, list[_Trace]], widths: dict[str, int]) -> list[str]:
    items: list[str] = []
    formats = []
    for heading, traces in groups.items():
        items.append(f"divider_add {heading}")
        for trace in traces:
            if widths[trace.name] > 1:
                # Surfer numbers its rows in hexadecimal, with a to p for the digits.
                row = "".join(chr(ord("a") + int(digit, 16)) for digit in f"{len(items):02x}")
                formats += [f"item_focus {row}", f"item_set_format {trace.radix}"]
            items.append(f"variable_add {trace.name}")
    return [*items, *formats, "item_unfocus", "zoom_fit"]
