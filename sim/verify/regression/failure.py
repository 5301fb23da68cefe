"""Why a trial failed."""

import re
from typing import NamedTuple


class Failure(NamedTuple):
    cause: str
    """The same for failures of one kind."""
    detail: str
    traits: frozenset[str] = frozenset()
    """What was so of the first wrong element, such as `rounding = half-even`."""
    timed_out: bool = False
    """Each such failure takes long, so the first one ends the run."""

    @classmethod
    def of(cls, error: Exception) -> Failure:
        """The cause is the error's first line, without its numbers."""
        cause = re.sub(r" \(.*|:$", "", str(error).splitlines()[0])
        return cls(re.sub(r"\b\d+\b", "N", cause), str(error), timed_out=" hung" in cause)
