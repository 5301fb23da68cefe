"""What is proven: each device, the file of its properties, and the numbers that file needs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from amaranth.hdl import Shape
from amaranth.lib import data

from ....rtl.array.cell import MacCell
from ....rtl.array.drain import Drain
from ....rtl.npu.build import BURSTS_IN_FLIGHT, BUS_BITS, WRITES_IN_FLIGHT, NpuBuild
from ....rtl.npu.control import Control
from ....rtl.npu.reader import Reader
from ....rtl.npu.writer import Writer
from ....rtl.payloads import layout_of
from ....rtl.ports import COUNTERS, Build, Stream, Top, requantizer_settings
from ....rtl.quantize.clamp import Clamp
from ....rtl.quantize.multiplier import Multiplier
from ....rtl.quantize.requantizer import PRODUCT, RequantizerLane
from ....rtl.quantize.rounder import Rounder
from ....rtl.quantize.trimmer import Trimmer
from ....rtl.tops import TOPS
from ...tools.printer import describe, to_verilog

_SMALL = Build(rows=2, cols=2, acc_bits=8, lanes=1)


@dataclass(frozen=True)
class ProvenModule:
    module: str
    verilog: str
    inputs: Mapping[str, int]
    outputs: Mapping[str, int]
    """The width of each port."""

    @classmethod
    def of(cls, component: Any, module: str = "device") -> ProvenModule:
        top = describe(component, module)
        inputs = {port.name: port.width for port in top.ports if port not in top.outputs}
        outputs = {port.name: port.width for port in top.ports if port in top.outputs}
        return cls(module, to_verilog(top), inputs, outputs)


@dataclass(frozen=True)
class Proof:
    properties: str
    """The file in tb/properties."""
    device: ProvenModule
    defines: Mapping[str, object]
    depth: int
    """Clocks to unroll."""
    inductive: bool = False
    """By induction from reset. Otherwise the device starts in any state."""
    cut: str | None = None
    """Yosys's selection of the cells or ports whose outputs become free."""
    probes: str | None = None
    """Yosys's selection of the inner wires that the properties see."""
    cover_depth: int | None = None
    """Clocks from reset in which to reach the cover statements, if they start there."""
    memory: Sequence[str] = ()
    """Words that the properties see as `storage`."""


def rounder(code_bits: int) -> Proof:
    unit = Rounder(PRODUCT.width, layout_of(requantizer_settings(Build(code_bits=code_bits))))
    return _pipeline(unit, "rounder")


def clamp(code_bits: int) -> Proof:
    return _pipeline(Clamp(code_bits, PRODUCT.width), "clamp", CODE_BITS=code_bits)


def requantizer_lane(code_bits: int) -> Proof:
    lane = RequantizerLane(code_bits, tag=1)
    multiply = 1 + Trimmer.latency
    proof = _pipeline(
        lane,
        "requantizer",
        CODE_BITS=code_bits,
        MULTIPLY=multiply,
        MULTIPLIED=multiply + Multiplier.latency,
        ROUND=multiply + Multiplier.latency + Trimmer.latency,
        SCALE=_struct(lane.i.scale.shape()),
    )
    probes = wires("multiplier.", "i_a i_b") + wires("", "multiplier_o_value rounder.i_value")
    return replace(proof, cut="*_multiplier/w:o_value", probes=probes)


def drain(acc_bits: int) -> Proof:
    build = Build(rows=3, cols=2, acc_bits=acc_bits, lanes=2)
    unit = Drain(build, data.StructLayout({"tag": 2}), wait=2)
    cells = range(build.rows * build.cols)[::-1]
    return _pipeline(
        unit,
        "drain",
        ACC_BITS=acc_bits,
        LANES=build.lanes,
        BEATS=unit.beats,
        WAIT=unit.wait,
        SUMS=_join([f"sums_{cell}" for cell in cells]),
        FLAGS=_join([f"sum_overflowed_{cell}" for cell in cells]),
    )


def mac_cell(acc_bits: int) -> Proof:
    device, defines = ProvenModule.of(MacCell(acc_bits)), {"ACC_BITS": acc_bits, "LAG": MacCell.lag}
    probes = wires("", "x_held w_held acc overflowed")
    return Proof("mac_cell.sv", device, defines, MacCell.latency + 1, True, probes=probes)


def streams(top: Top, half: str) -> Proof:
    build, component = _SMALL, TOPS[top](_SMALL)
    ports, latency, depth = component.ports, component.latency, component.queue.depth
    tiled = ports.output.has_last
    most_beats = build.drain_beats(build.cols) if tiled else 1
    shown = ["m_axis_y_tlast"] * tiled
    shown += [f"m_axis_y_tuser[{COUNTERS[name]}]" for name in reversed(ports.counters)]
    defines = {
        "ROWS": build.rows,
        "COLS": build.cols,
        "LANES": build.lanes,
        "LAG": MacCell.lag,
        "LATENCY": latency,
        "MOST_BEATS": most_beats,
        "DEPTH": depth,
        "WORD": component.queue.width,
        "SHOWN": _join([*shown, "m_axis_y_tdata"]),
        "FLAGS": len(ports.counters),
        "COUNTERS": _join(ports.counters[::-1]),
        "VALID": f"{ports.inputs[0].name}_tvalid",
        "READY": f"{ports.inputs[0].name}_tready",
    }
    for stream in ports.inputs:
        defines |= _payload(stream)
    probes = wires("queue.", "issue i_valid i_payload")
    probes += wires("array.sequencer.", "drain_state") * tiled
    # The requantizer top keeps the path of a raw accumulator, which pipeline.sv follows.
    cut = "*_mac_cell/w:result* *_clamp/w:o_code *_clamp/w:o_overflowed"
    cut += " *_lane/w:o_y" * (top is not Top.REQUANTIZER or half == "queue")
    proof = Proof(
        f"{half}.sv", ProvenModule.of(component, top.module), defines, 0, True, cut, probes
    )
    if half == "pipeline":
        probes += wires("array.grid.cell_0_0.", "x w saturate last") * tiled
        return replace(proof, probes=probes, depth=latency + 4, cover_depth=latency + 8)
    return replace(
        proof,
        probes=probes + wires("queue.", "head tail booked has_left storage?*]"),
        depth=most_beats + 6,
        memory=[f"queue.storage[{index}]" for index in range(depth)],
    )


def npu_control() -> Proof:
    return Proof("npu_control.sv", ProvenModule.of(Control(NpuBuild())), {}, 3, True, cover_depth=8)


def npu_reader(bus_bits: int) -> Proof:
    device = ProvenModule.of(Reader(NpuBuild(bus_bits=bus_bits), ports=4))
    defines = {"BUS_BYTES": bus_bits // 8, "IN_FLIGHT": BURSTS_IN_FLIGHT}
    proof = Proof(
        "npu_reader.sv", device, defines, 3, True, probes=wires("", "serving askers.level")
    )
    return replace(proof, cover_depth=2 * BURSTS_IN_FLIGHT + 3)


def npu_writer(bus_bits: int) -> Proof:
    unit = Writer(NpuBuild(bus_bits=bus_bits))
    defines = {"BUS_BYTES": bus_bits // 8, "IN_FLIGHT": WRITES_IN_FLIGHT, "WORDS": unit.words}
    probes = wires("", "sending starts word_by_word more word_address unanswered")
    return Proof(
        "npu_writer.sv", ProvenModule.of(unit), defines, 3, True, probes=probes, cover_depth=8
    )


# The slowest first, so that the workers finish together.
PROOFS: dict[str, Callable[[], Proof]] = {
    **{
        f"{half}-{top}": partial(streams, top, half)
        for half in ("queue", "pipeline")
        for top in Top
    },
    **{f"requantizer-{bits}": partial(requantizer_lane, bits) for bits in (8, 16)},
    **{f"mac-cell-{bits}": partial(mac_cell, bits) for bits in (8, 18, 32)},
    **{f"drain-{bits}": partial(drain, bits) for bits in (8, 32)},
    **{f"rounder-{bits}": partial(rounder, bits) for bits in (8, 16)},
    **{f"clamp-{bits}": partial(clamp, bits) for bits in (8, 16)},
    "npu-control": npu_control,
    **{f"npu-reader-{bits}": partial(npu_reader, bits) for bits in BUS_BITS},
    **{f"npu-writer-{bits}": partial(npu_writer, bits) for bits in BUS_BITS},
}


def wires(scope: str, names: str) -> str:
    """Yosys's selection of these wires in the flattened device."""
    return "".join(f" w:{scope}{name}" for name in names.split())


def _pipeline(unit: Any, name: str, **defines: object) -> Proof:
    defines |= {"LATENCY": unit.latency, "SETTINGS": _struct(unit.i.settings.shape())}
    return Proof(f"{name}.sv", ProvenModule.of(unit), defines, unit.latency + 1)


def _join(parts: Sequence[str]) -> str:
    return f"{{{', '.join(parts)}}}"


def _struct(layout: data.StructLayout) -> str:
    """The layout as a SystemVerilog type. `signed` is a keyword there."""
    members = []
    for name, shape in reversed(layout.members.items()):
        bits = Shape.cast(shape)
        declared = "is_signed" if name == "signed" else name
        members.append(f"logic [{bits.width - 1}:0] {declared};")
    return f"struct packed {{ {' '.join(members)} }}"


def _payload(stream: Stream) -> dict[str, str]:
    """For `s_axis_x`: `X`, the type of its fields without padding, and `X_BEAT`, their value."""
    fields = {name: bits for name, _, bits in stream.located_fields()}
    slices = [f"{stream.name}_tdata[{bits.start}+:{len(bits)}]" for bits in fields.values()]
    layout = data.StructLayout({name: len(bits) for name, bits in fields.items()})
    name = stream.name.removeprefix("s_axis_").upper()
    return {name: _struct(layout), f"{name}_BEAT": _join(slices[::-1])}
