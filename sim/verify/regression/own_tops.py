"""The targets of `qmac regress` on qmac's own hardware."""

from collections.abc import Sequence

from ....rtl.npu.build import NpuBuild
from ....rtl.ports import Build, Top
from .npu import NPU_TARGETS, NpuTarget
from .schedule import DEFAULT_CASES, Schedule
from .streams.target import STREAM_TARGETS, StreamTarget
from .target import Target

STANDARD_TARGETS: tuple[Target, ...] = (*STREAM_TARGETS, *NPU_TARGETS)
TOPS = tuple(dict.fromkeys(target.top for target in STANDARD_TARGETS))
CASES_PER_TARGET = DEFAULT_CASES // len(STREAM_TARGETS)


def own_schedule(tops: Sequence[str], build: Build | None, seed: int, **npu_sizes: int) -> Schedule:
    """Over many sizes, unless `build` pins them. `npu_sizes` are then the NPU's other sizes."""
    if not build:
        return Schedule(seed, [target for target in STANDARD_TARGETS if target.top in tops], True)
    return Schedule(
        seed,
        [
            NpuTarget(NpuBuild(build, **npu_sizes))
            if top == NpuTarget.top
            else StreamTarget.pinned(Top(top), build)
            for top in tops
        ],
    )


def default_cases(schedule: Schedule) -> int:
    """Enough for each target to close its coverage."""
    return max(DEFAULT_CASES, CASES_PER_TARGET * len(schedule.targets))
