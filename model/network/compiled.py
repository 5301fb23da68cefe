"""The compiled loops of a network's layers. They take longer to load than a few samples to run."""

import sys
from importlib import import_module
from typing import Any

from .. import fast

_MODULE = f"{fast.__name__}.layers"


def loops() -> Any:
    """The module `fast.layers` if it is loaded, and otherwise None."""
    return sys.modules.get(_MODULE)


def load_if_worth(seconds: float) -> None:
    """For work that would take NumPy so long."""
    if not loops() and fast.worth_compiling(seconds):
        import_module(_MODULE)
