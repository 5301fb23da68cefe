"""Ctrl-C and SIGTERM, so that a run can stop with its results in order."""

import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any


@contextmanager
def _handled_by(handler: Callable[[int, Any], object]) -> Iterator[None]:
    before = {stop: signal.signal(stop, handler) for stop in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for stop, previous in before.items():
            signal.signal(stop, previous)


def interruptible() -> AbstractContextManager[None]:
    """Either raises `KeyboardInterrupt`, even in a shell's background job, which ignores SIGINT."""
    return _handled_by(signal.default_int_handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Either waits for the end of the block."""
    held: list[int] = []
    with _handled_by(lambda stop, frame: held.append(stop)):
        yield
    if held:
        signal.raise_signal(held[0])
