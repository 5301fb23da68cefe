"""Trying what may crash the process, in a copy of the process."""

import faulthandler
import os
import signal
from collections.abc import Callable

_SECONDS = 120


def crash_of(attempt: Callable[[], object]) -> str | None:
    """The signal that `attempt` dies of, if any. It changes nothing here, and may raise."""
    if not (child := os.fork()):
        try:
            faulthandler.disable()
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(_SECONDS)
            attempt()
        finally:
            os._exit(0)
    try:
        _, status = os.waitpid(child, 0)
    except BaseException:
        os.kill(child, signal.SIGKILL)
        raise
    return signal.Signals(os.WTERMSIG(status)).name if os.WIFSIGNALED(status) else None
