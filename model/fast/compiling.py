"""When to load the compiled loops. They give what NumPy gives, so only time is at stake."""

import sys

_SECONDS_TO_LOAD = 0.4  # Numba, and a loop from its cache
_seconds_in_numpy = 0.0


def worth_compiling(seconds: float, patience: float = 0.01) -> bool:
    """Whether to use a compiled loop for work that would take NumPy about `seconds`.

    One small job never pays for loading Numba. A caller that keeps coming back does, once its
    earlier jobs add up to `patience` seconds, since more are likely to follow.
    """
    global _seconds_in_numpy
    loaded = f"{__package__}.kernels" in sys.modules
    if loaded or seconds > _SECONDS_TO_LOAD or _seconds_in_numpy > patience:
        return True
    _seconds_in_numpy += seconds
    return False
