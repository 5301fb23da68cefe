"""The targets of `qmac regress` on qmac's own hardware."""

from collections.abc import Sequence

from ....rtl.ports import Build, Top
from .schedule import Schedule
from .streams.target import STREAM_TARGETS, StreamTarget
from .target import Target

STANDARD_TARGETS: tuple[Target, ...] = STREAM_TARGETS
TOPS = tuple(dict.fromkeys(target.top for target in STANDARD_TARGETS))


def own_schedule(tops: Sequence[str], build: Build | None, seed: int) -> Schedule:
    """Over many sizes, unless `build` pins them."""
    if build:
        return Schedule(seed, [_pinned(top, build) for top in tops])
    return Schedule(seed, [target for target in STANDARD_TARGETS if target.top in tops], True)


def _pinned(top: str, build: Build) -> Target:
    return StreamTarget.pinned(Top(top), build)
