"""Saved views, which open a waveform in GTKWave or Surfer with the right signals showing."""

from pathlib import Path
from typing import NamedTuple

from ...model.files import atomic_write
from ...rtl.ports import Build, Stream, Top, ports_of

CELL = "array.grid.cell_{row}_{col}"
# A cell has `acc` if it is narrow, and `acc_high` and `acc_low` if it is wide.
# Read as signed, `acc_low` is the whole sum for as long as that fits its 18 bits.
_CELL_SIGNALS = {
    "x": "Signed",
    "w": "Signed",
    "product": "Signed",
    "first": "Binary",
    "acc": "Signed",
    "acc_high": "Hexadecimal",
    "acc_low": "Signed",
}
_LANES_SHOWN = 8
_GTKWAVE_FLAGS = {"Binary": "@28", "Hexadecimal": "@22", "Unsigned": "@24", "Signed": "@420"}


class _Trace(NamedTuple):
    path: str
    bits: int
    radix: str
    lanes: dict[str, range]
    """The bits of each signed number in a payload."""


def write_views(waveform: Path, top: Top, build: Build) -> list[Path]:
    """Write a .gtkw and a .sucl beside `waveform`, unless its simulator left it unreadable.

    They name only what the waveform holds: a user's own Verilog has our ports, but not our cells.
    """
    widths = _signal_widths(waveform)
    if not widths:
        return []
    # Verilator puts a scope of its own above the top module.
    root = top.module if f"{top.module}.clk" in widths else f"TOP.{top.module}"
    groups: dict[str, list[_Trace]] = {}
    for heading, name, radix, lanes in _wanted(top, build):
        if (path := f"{root}.{name}") in widths:
            groups.setdefault(heading, []).append(_Trace(path, widths[path], radix, lanes))
    views = {
        waveform.with_suffix(".gtkw"): _gtkwave(waveform, groups),
        waveform.with_suffix(".sucl"): _surfer(groups),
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


def _wanted(top: Top, build: Build) -> list[tuple[str, str, str, dict[str, range]]]:
    """The heading, name, radix and lanes of each signal, in the order that data flows."""

    def signals(stream: Stream) -> list[tuple[str, str, str, dict[str, range]]]:
        widths = {f"{stream.name}_tvalid": 1, f"{stream.name}_tready": 1, **stream.signals}
        return [
            (
                stream.name,
                name,
                "Binary" if bits == 1 else "Hexadecimal",
                _lanes(stream) if name.endswith("tdata") else {},
            )
            for name, bits in widths.items()
        ]

    ports, cell = ports_of(top, build), CELL.format(row=0, col=0)
    return [
        *(("clock", name, "Binary", {}) for name in ("clk", "rst")),
        *(signal for stream in ports.inputs for signal in signals(stream)),
        *(("first_cell", f"{cell}.{name}", radix, {}) for name, radix in _CELL_SIGNALS.items()),
        *signals(ports.output),
        *(("counters", name, "Unsigned", {}) for name in ports.counters),
    ]


def _lanes(stream: Stream) -> dict[str, range]:
    lanes, start = {}, 8 * sum(field.size for field in stream.header)
    for lane in range(min(stream.count, _LANES_SHOWN)):
        for field in stream.item:
            if field.name in ("acc", "y"):
                lanes[f"{field.name}_{lane}"] = range(start, start + 8 * field.size)
            start += 8 * field.size
    return lanes


def _gtkwave(waveform: Path, groups: dict[str, list[_Trace]]) -> list[str]:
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
        for path, bits, radix, lanes in traces:
            vector = f"{path}[{bits - 1}:0]" if bits > 1 else path
            lines += [_GTKWAVE_FLAGS[radix], vector]
            for name, lane in lanes.items():
                # GTKWave counts a vector's bits from the most significant.
                picked = " ".join(f"({bits - 1 - bit}){vector}" for bit in reversed(lane))
                lines += [_GTKWAVE_FLAGS["Signed"], f"#{{{name}}} {picked}"]
    return lines


def _surfer(groups: dict[str, list[_Trace]]) -> list[str]:
    items: list[str] = []
    formats = []
    for heading, traces in groups.items():
        items.append(f"divider_add {heading}")
        for trace in traces:
            if trace.bits > 1:
                # Surfer numbers its rows in hexadecimal, with a to p for the digits.
                row = "".join(chr(ord("a") + int(digit, 16)) for digit in f"{len(items):02x}")
                formats += [f"item_focus {row}", f"item_set_format {trace.radix}"]
            items.append(f"variable_add {trace.path}")
    return [*items, *formats, "item_unfocus", "zoom_fit"]
