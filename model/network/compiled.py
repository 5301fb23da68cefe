"""The compiled loops of a network's layers. They take longer to load than a few samples to run."""

import sys
from functools import cache
from importlib import import_module
from typing import Any

from .. import fast

_MODULE = f"{fast.__name__}.layers"
_SECONDS_TO_LOAD = 0.5


def loops() -> Any:
    """The module `fast.layers` if it is loaded, and otherwise None."""
    return sys.modules.get(_MODULE)


@cache
def tape_loops() -> Any:
    """The module `tape_loops`, which costs little more once `loops` are loaded."""
    return import_module(f"{__package__}.tape_loops")


def load_if_worth(seconds: float) -> None:
    """For work that would take NumPy so long. They cost nothing more once Numba is loaded."""
    if not loops() and fast.worth_compiling(seconds if seconds > _SECONDS_TO_LOAD else 0):
        import_module(_MODULE)


def expect_more(seconds: float) -> None:
    """A run took NumPy so long. If the caller keeps coming back, later ones load the loops."""
    fast.worth_compiling(min(seconds, _SECONDS_TO_LOAD / 2))
