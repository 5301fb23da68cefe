"""Holding the end of a run to what the model says of its jobs."""

from collections.abc import Sequence
from typing import NamedTuple

from ...model.comparison import first_mismatch
from .image import Image
from .layer_jobs import CAUSE_OF, Damage, LayerJob
from .protocol import Ending


class NpuVerdict(NamedTuple):
    checked: int
    """Elements compared."""
    mismatches: int = 0
    cause: str = ""
    """What kind of thing is wrong. It is empty if nothing is."""
    detail: str = ""


def judge(jobs: Sequence[LayerJob], image: Image, end: Ending) -> NpuVerdict:
    """The jobs before any damaged one are right, it stopped the NPU, and no other byte changed."""
    damaged = (index for index, job in enumerate(jobs) if job.damage is not Damage.NONE)
    sound, checked = next(damaged, len(jobs)), 0
    cause = CAUSE_OF[jobs[sound].damage if sound < len(jobs) else Damage.NONE]
    if end.cause != cause:
        detail = f"it ended in command {end.completed} with {end.cause.name}, not {cause.name}"
        return NpuVerdict(0, 0, "the NPU ended with the wrong cause", detail)
    if (stray := image.first_stray(end.memory)) is not None:
        return NpuVerdict(0, 0, "the NPU wrote outside its outputs", f"byte {stray:#x} changed")
    for index, (job, output) in enumerate(zip(jobs[:sound], image.outputs, strict=False)):
        expected, name = job.expected.values, type(job.call.operator).__name__
        checked += expected.size
        if wrong := first_mismatch(
            expected, image.read(end.memory, output).reshape(expected.shape)
        ):
            detail = (
                f"layer {index}, a {name} on {job.call.operands[0].shape}, y{list(wrong.at)}: "
                f"the model gives {wrong.expected}, the RTL {wrong.observed}\n"
                f"  {image.layers[index].loops}"
            )
            return NpuVerdict(checked, wrong.total, f"y differs in a {name}", detail)

    registers = {"completed": sum(layer.images for layer in image.layers[:sound])}
    if sound == len(jobs):
        registers["overflows"] = sum(job.expected.overflowed for job in jobs)
        registers["acc_overflows"] = sum(job.expected.acc_overflowed for job in jobs)
    for name, count in registers.items():
        if getattr(end, name) != count:
            detail = f"the register {name} reads {getattr(end, name)}, not {count}"
            return NpuVerdict(checked, 0, f"the register {name} is wrong", detail)
    return NpuVerdict(checked)
