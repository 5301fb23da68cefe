"""The regression's unit of work: a layer, where it lies in memory, and any fault put into it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...model import Format, Overflow, Requantization
from ...model.network.operators import Call, Computed, Operator
from ...model.network.ops.elementwise import Add, Aligned
from ...model.network.ops.mac_layers import Convolution, Depthwise, MatMul
from ...model.network.ops.pooling import AveragePool, MaxPool, Mean
from ...model.network.windows import Slide, Window
from ...rtl.npu.build import NpuBuild
from ...rtl.npu.commands import COMMAND, COMMAND_BYTES, offsets
from ...rtl.npu.registers import Cause
from .image import Image, Output
from .packing import pack
from .protocol import MEMORY_LATENCY

OPERATORS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (MatMul, Convolution, Depthwise, Add, AveragePool, MaxPool, Mean)
}


class Damage(StrEnum):
    """What is done to a layer's first command."""

    NONE = "none"
    OPCODE = "unknown opcode"
    RESERVED = "reserved bit"
    NO_PIXELS = "no pixels"
    SHORT_WEIGHTS = "no weights"
    SHORT_OUTPUT = "short output"
    NO_INPUT = "unmapped input"
    NO_OUTPUT = "unmapped output"


CAUSE_OF = {
    Damage.NONE: Cause.NONE,
    Damage.OPCODE: Cause.BAD_OPCODE,
    Damage.RESERVED: Cause.BAD_FIELD,
    Damage.NO_PIXELS: Cause.BAD_FIELD,
    Damage.SHORT_WEIGHTS: Cause.READ_OUTSIDE,
    Damage.SHORT_OUTPUT: Cause.WRITE_OUTSIDE,
    Damage.NO_INPUT: Cause.READ_ERROR,
    Damage.NO_OUTPUT: Cause.WRITE_ERROR,
}
_OUTPUT_FIELDS = (
    "multiplier",
    "shift",
    "zero_point",
    "method",
    "rounding",
    "overflow",
    "activation_min",
    "activation_max",
)


@dataclass(frozen=True, eq=False)
class LayerJob:
    """`gap` bytes lie before each of its tensors. The first job gives `base` and `latency`."""

    call: Call
    gap: int = 0
    base: int = 0
    latency: int = MEMORY_LATENCY
    damage: Damage = Damage.NONE

    @cached_property
    def expected(self) -> Computed:
        return self.call.operator.compute(*self.call.operands)

    def arrays(self) -> dict[str, Any]:
        """All of it, for an .npz file."""
        operator: Any = self.call.operator
        saved = {name: getattr(self, name) for name in ("gap", "base", "latency", "damage")}
        saved["operator"] = type(operator).__name__
        saved |= {f"operand{index}": x for index, x in enumerate(self.call.operands)}
        for field in fields(operator):
            value = getattr(operator, field.name)
            if isinstance(value, Requantization):
                saved |= {f"output.{name}": getattr(value, name) for name in _OUTPUT_FIELDS}
                saved["output.format"] = value.format.bits, value.format.signed
            elif field.init and value is not None:
                saved[field.name] = value
        return {name: np.asarray(value) for name, value in saved.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        saved = {name: a.item() if a.ndim == 0 else a for name, a in arrays.items()}
        kind = OPERATORS[saved["operator"]]
        readers: dict[str, Any] = {
            "window": lambda slides: Window(*(Slide(*slide) for slide in slides.tolist())),
            "a": lambda way: Aligned(*way.tolist()),
            "b": lambda way: Aligned(*way.tolist()),
            "axes": lambda axes: tuple(axes.tolist()),
            "acc_overflow": Overflow,
        }
        names = [field.name for field in fields(kind) if field.name in saved]
        given = {
            name: readers[name](saved[name]) if name in readers else saved[name] for name in names
        }
        if "output.format" in saved:
            bits, signed = saved["output.format"].tolist()
            output = {name: saved[f"output.{name}"] for name in _OUTPUT_FIELDS}
            given["output"] = Requantization(format=Format(bits, bool(signed)), **output)
        operator: Operator = kind(**given)
        operands = tuple(arrays[name] for name in sorted(arrays) if name.startswith("operand"))
        gap, base, latency = (int(saved[name]) for name in ("gap", "base", "latency"))
        return cls(Call(operator, operands), gap, base, latency, Damage(saved["damage"]))


def follows(job: LayerJob, earlier: LayerJob) -> bool:
    """Whether a job's input is the earlier one's output, and so is read from where that lies."""
    return job.call.operands[0].tobytes() == earlier.expected.values.tobytes()


def lay_out(jobs: Sequence[LayerJob], build: NpuBuild) -> Image:
    """The jobs as one list of commands."""
    image = Image(jobs[0].base)
    for index, job in enumerate(jobs):
        operands: list[Any | Output] = list(job.call.operands)
        if index and follows(job, jobs[index - 1]):
            operands[0] = image.outputs[-1]
        first = len(image.commands)
        image.add(pack(job.call, build), operands, job.gap)
        _damage(image, first, job.damage)
    return image


def _damage(image: Image, first: int, damage: Damage) -> None:
    starts, sizes = offsets(COMMAND), {member.name: member.size for member in COMMAND}
    unmapped = image.base ^ 1 << 30

    def put(name: str, value: int) -> None:
        at = first + starts[name]
        image.commands[at : at + sizes[name]] = value.to_bytes(sizes[name], "little")

    match damage:
        case Damage.OPCODE:
            put("opcode", 0)
        case Damage.RESERVED:
            image.commands[first + COMMAND_BYTES - 1] = 0x80
        case Damage.NO_PIXELS:
            put("pixels", 0)
        case Damage.SHORT_WEIGHTS:
            put("weights_bytes", 0)
        case Damage.SHORT_OUTPUT:  # the last byte is now one that must not change
            size = image.layers[-1].loops.output_bytes - 1
            put("output_bytes", size)
            image.outputs[-1] = replace(image.outputs[-1], size=size)
        case Damage.NO_INPUT:
            put("input", unmapped)
        case Damage.NO_OUTPUT:
            put("output", unmapped)
