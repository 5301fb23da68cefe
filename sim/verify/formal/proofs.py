"""What is proven: each device, the file of its properties, and the numbers that file needs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from typing import Any

from ....rtl.array.array import TiledArray as Array
from ....rtl.array.cell import MacCell
from ....rtl.ports import (
    COUNTERS,
    SCALE,
    Build,
    Field,
    Stream,
    Top,
    ports_of,
    requantizer_settings,
)
from ....rtl.quantize import requantizer
from ....rtl.quantize.clamp import Clamp
from ....rtl.quantize.quantizer import Quantizer
from ....rtl.quantize.rounder import Rounder
from ...tools.verilog import convert, generate

_PRODUCT_BITS = 64
_SMALL = Build(rows=2, cols=2, acc_bits=8, lanes=1)


@dataclass(frozen=True)
class Proof:
    properties: str
    """The file in tb/properties."""
    verilog: str
    module: str
    defines: Mapping[str, object]
    depth: int
    """Clocks to unroll."""
    inductive: bool = False
    """By induction from reset. Otherwise the device starts in any state."""
    cut: str | None = None
    """Yosys's selection of the cells whose outputs become free."""
    probes: str | None = None
    """Yosys's selection of the inner wires that the properties see."""
    cover_depth: int | None = None
    """Clocks from reset in which to reach the cover statements, if they start there."""
    memory: Sequence[str] = field(default=())
    """Words that the properties see as `storage`."""


def rounder(code_bits: int) -> Proof:
    return _pipeline(Rounder(_PRODUCT_BITS, code_bits), "rounder", code_bits)


def clamp(code_bits: int) -> Proof:
    return _pipeline(Clamp(code_bits), "clamp", code_bits, LEAD=1)


def requantizer_lane(code_bits: int) -> Proof:
    build = Build(code_bits=code_bits, lanes=1)
    proof = _pipeline(
        requantizer.Requantizer(build),
        "requantizer",
        code_bits,
        LEAD=1,
        MULTIPLY=requantizer.MULTIPLY,
        MULTIPLIED=requantizer.TRIM,
        ROUND=requantizer.ROUND,
        SETTINGS=_struct(_named(requantizer_settings(build))),
        SCALING=_struct(_named(SCALE)),
    )
    return replace(
        proof,
        cut="*multiplier/t:$dff",
        probes=_wires("lane0_multiplier.", "a b product") + " w:lane0_rounder.value",
    )


def mac_cell(acc_bits: int) -> Proof:
    verilog = convert(MacCell(acc_bits), "device")
    defines, probes = {"ACC_BITS": acc_bits, "LAG": MacCell.lag}, "acc overflowed"
    if "acc_low" in verilog:
        defines, probes = defines | {"HALVES": 1}, "acc_low upper"
    depth = MacCell.latency
    return Proof("mac_cell.sv", verilog, "device", defines, depth, True, probes=_wires("", probes))


def streams(top: Top, half: str) -> Proof:
    build, tiled = _SMALL, top in (Top.ACCELERATOR, Top.ARRAY)
    ports, verilog = ports_of(top, build), generate(top, build).read_text("utf-8")
    latency = {
        Top.ACCELERATOR: Array.latency + requantizer.Requantizer.latency,
        Top.ARRAY: Array.latency,
        Top.REQUANTIZER: requantizer.Requantizer.latency + 1,
        Top.QUANTIZER: Quantizer.latency,
    }[top]
    most_beats = build.drain_beats(build.cols) if tiled else 1
    depth = 1 + max(map(int, re.findall(r" storage \[(?:0:)?(\d+)", verilog)))
    to_cell = Array.latency - MacCell.latency - 1
    shown = ["m_axis_y_tlast"] * tiled
    shown += [f"m_axis_y_tuser[{COUNTERS[name]}]" for name in reversed(ports.counters)]
    defines = {
        "ROWS": build.rows,
        "COLS": build.cols,
        "LANES": build.lanes,
        "TO_CELL": to_cell,
        "TO_NEXT_SUM": to_cell + MacCell.lag + 1,
        "LATENCY": latency,
        "MOST_BEATS": most_beats,
        "DEPTH": depth,
        "WORD": 32 + len(shown),
        "SHOWN": f"{{{', '.join(shown)}, m_axis_y_tdata}}",
        "FLAGS": len(ports.counters),
        "COUNTERS": f"{{{', '.join(reversed(ports.counters))}}}",
        "VALID": f"{ports.inputs[0].name}_tvalid",
        "READY": f"{ports.inputs[0].name}_tready",
    }
    for stream in ports.inputs:
        defines |= _payload(stream)
    probes = _wires("queue.", "issue i__valid i__payload")
    cut = "*.cell_*/t:$dff t:*clamp t:*rounder t:*.quantizer"
    proof = Proof("", verilog, top.module, defines, 0, True, cut, probes)
    if half == "pipeline":
        probes += _wires("array.cell_0_0.", "x w first") * tiled
        return replace(
            proof,
            properties="pipeline.sv",
            probes=probes,
            depth=latency + 4,
            cover_depth=latency + 8,
        )
    return replace(
        proof,
        properties="queue.sv",
        probes=probes + _wires("queue.", "head tail booked left storage?*]"),
        depth=most_beats + 6,
        memory=[f"queue.storage[{index}]" for index in range(depth)],
    )


# The slowest first, so that the workers finish together.
PROOFS = {
    **{
        f"{half}-{top}": partial(streams, top, half)
        for half in ("queue", "pipeline")
        for top in Top
    },
    **{f"requantizer-{bits}": partial(requantizer_lane, bits) for bits in (8, 16)},
    **{f"mac-cell-{bits}": partial(mac_cell, bits) for bits in (8, 18, 19, 32)},
    **{f"rounder-{bits}": partial(rounder, bits) for bits in (8, 16)},
    **{f"clamp-{bits}": partial(clamp, bits) for bits in (8, 16)},
}


def _pipeline(unit: Any, name: str, code_bits: int, **defines: Any) -> Proof:
    defines |= {"CODE_BITS": code_bits, "LATENCY": unit.latency}
    device = convert(unit, "device"), "device"
    depth = defines.get("LEAD", 0) + unit.latency + 1
    return Proof(f"{name}.sv", *device, defines, depth)


def _wires(scope: str, names: str) -> str:
    return "".join(f" w:{scope}{name}" for name in names.split())


def _named(fields: Sequence[Field], suffix: str = "") -> list[tuple[str, Field]]:
    return [("is_signed" if f.name == "signed" else f.name + suffix, f) for f in fields]


def _struct(fields: Sequence[tuple[str, Field]]) -> str:
    members = (f"logic [{field.bits - 1}:0] {name};" for name, field in reversed(fields))
    return f"struct packed {{ {' '.join(members)} }}"


def _payload(stream: Stream) -> dict[str, str]:
    """For `s_axis_x`: `X`, the type of its fields without padding, and `X_BEAT`, their value."""
    fields = _named(stream.header)
    fields += [each for index in range(stream.count) for each in _named(stream.item, f"_{index}")]
    starts = accumulate((8 * field.size for _, field in fields), initial=0)
    slices = [
        f"{stream.name}_tdata[{at}+:{f.bits}]" for at, (_, f) in zip(starts, fields, strict=False)
    ]
    name = stream.name.removeprefix("s_axis_").upper()
    return {
        name: _struct(fields),
        f"{name}_BEAT": f"{{{', '.join(reversed(slices))}}}",
    }
