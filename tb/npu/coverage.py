"""Functional coverage of the NPU: what kinds of layer, address and traffic a run has seen."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ...rtl.npu.build import NpuBuild
from ...rtl.npu.commands import Opcode
from ..streams.traffic import Traffic
from .layer_jobs import Damage, LayerJob, follows, lay_out
from .packing import PackedLayer
from .protocol import CHANNELS
from .tiling import blocks_on_chip

_ANY = (
    "input larger than its buffer",
    "input is the last output",
    "output not aligned",
    "output crosses 4 kB",
    "uint8 input",
)
_SLIDING = ("padding", "stride", "several images", "window larger than the buffer")
_SCALING = ("codes saturate", "codes wrap")
_ON_ARRAY = (
    "dilation",
    "raw accumulators",
    "accumulators saturate",
    "accumulators wrap",
    "weights have zero points",
    "several groups",
)
_PLAN = {
    Opcode.CONVOLUTION: (*_ANY, *_SLIDING, *_SCALING, *_ON_ARRAY, "one tap", "no weights stay"),
    Opcode.DEPTHWISE: (*_ANY, *_SLIDING, *_SCALING, *_ON_ARRAY),
    Opcode.ADD: (*_ANY, *_SCALING, "subtracts"),
    Opcode.AVERAGE_POOL: (*_ANY, *_SLIDING),
    Opcode.MAX_POOL: (*_ANY, *_SLIDING),
}
_BUS = ("no stalls", *(f"{name} stalls" for name in CHANNELS), "reset in a run", "latency 1")


def _bin(opcode: Opcode, trait: str) -> str:
    return f"npu {opcode.name.lower().replace('_', ' ')}: {trait}"


def plan_bins() -> list[str]:
    layers = [_bin(opcode, trait) for opcode, traits in _PLAN.items() for trait in traits]
    faults = [f"npu fault: {damage}" for damage in Damage if damage is not Damage.NONE]
    return [*layers, *faults, *(f"npu bus: {trait}" for trait in _BUS)]


def sample(
    jobs: Sequence[LayerJob], traffic: Traffic, build: NpuBuild, was_reset: bool
) -> Counter[str]:
    """The bins that one run hit."""
    image, hits = lay_out(jobs, build), Counter[str]()
    for index, (job, layer, output) in enumerate(
        zip(jobs, image.layers, image.outputs, strict=True)
    ):
        if job.damage is not Damage.NONE:
            hits[f"npu fault: {job.damage}"] += 1
            continue
        placed = {
            "input is the last output": index > 0 and follows(job, jobs[index - 1]),
            "output not aligned": output.address % build.bus_bytes > 0,
            "output crosses 4 kB": output.address % 4096 + output.size > 4096,
        }
        opcode, traits = layer.loops.opcode, placed | _traits(job, layer, build)
        hits.update(_bin(opcode, trait) for trait in _PLAN[opcode] if traits[trait])
    hits.update(f"npu bus: {trait}" for trait in _bus_traits(jobs[0], traffic, was_reset))
    return hits


def _traits(job: LayerJob, layer: PackedLayer, build: NpuBuild) -> dict[str, object]:
    loops, members, expected = layer.loops, layer.members, job.expected
    slides = getattr(job.call.operator, "window", ())
    return {
        "input larger than its buffer": loops.input_bytes > build.capacities.input,
        "uint8 input": not members["x_signed"],
        "padding": any(slide.before or slide.after for slide in slides),
        "stride": any(slide.stride > 1 for slide in slides),
        "dilation": any(slide.dilation > 1 and slide.taps > 1 for slide in slides),
        "several images": layer.images > 1,
        "window larger than the buffer": loops.input_leaps,
        "codes saturate": expected.overflowed and not members["overflow"],
        "codes wrap": expected.overflowed and members["overflow"],
        "accumulators saturate": expected.acc_overflowed and not members["acc_overflow"],
        "accumulators wrap": expected.acc_overflowed and members["acc_overflow"],
        "raw accumulators": loops.raw,
        "weights have zero points": loops.w_zero_points,
        "several groups": loops.group_blocks < loops.blocks(build),
        "one tap": not slides,
        "no weights stay": blocks_on_chip(loops, build) < 1,
        "subtracts": members.get("subtract"),
    }


def _bus_traits(job: LayerJob, traffic: Traffic, was_reset: bool) -> Iterator[str]:
    if traffic.stall:
        yield from (f"{name} stalls" for name in traffic.stalled or CHANNELS)
    else:
        yield "no stalls"
    if was_reset:
        yield "reset in a run"
    if job.latency == 1:
        yield "latency 1"
