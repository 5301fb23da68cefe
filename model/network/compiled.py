"""The compiled loops of a network's layers. They take longer to load than a few samples to run."""

import sys
from functools import cache
from importlib import import_module
from typing import Any

from .. import fast
from ..arrays import Array

_MODULE = f"{fast.__name__}.layers"
_SECONDS_TO_LOAD = 0.5
SMALL = 1 << 13
"""The most elements that an inference's tensor may have for `shortcut_loops` to pay."""


def loops() -> Any:
    """The module `fast.layers` if it is loaded, and otherwise None."""
    return sys.modules.get(_MODULE)


@cache
def short_loops() -> Any:
    """The module `fast.few_rows`, which costs little more once `loops` are loaded."""
    return import_module(f"{fast.__name__}.few_rows")


@cache
def shortcut_loops() -> Any:
    """The module `shortcut_loops`, likewise."""
    return import_module(f"{__package__}.shortcut_loops")


def flat(x: Array) -> Array:
    """Its elements in order, as the loops take them. A read-only array would be compiled anew."""
    return x.ravel() if x.flags.writeable else x.flatten()


def load_if_worth(seconds: float) -> None:
    """For work that would take NumPy so long. They cost nothing more once Numba is loaded."""
    if not loops() and fast.worth_compiling(seconds if seconds > _SECONDS_TO_LOAD else 0):
        import_module(_MODULE)


def expect_more(seconds: float) -> None:
    """A run took NumPy so long. If the caller keeps coming back, later ones load the loops."""
    fast.worth_compiling(min(seconds, _SECONDS_TO_LOAD / 2))
