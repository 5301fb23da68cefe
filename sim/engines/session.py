"""One running simulator with a player in it, which takes any number of playbacks."""

import os
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from math import ceil, inf
from pathlib import Path
from typing import IO

from ...tb.streams.playback import Playback, ProtocolError
from ...tb.streams.protocol import Play, Reply, read_numbers
from ..tools.errors import SimulationError
from ..tools.launch import Launch, require_files_read
from ..tools.programs import Child, tail

# A player notices RTL that stops moving beats. These catch RTL that stops time itself.
_START_SECONDS = 120
_BASE_SECONDS = 30
_SECONDS_PER_BYTE_IN = 0.002
_SECONDS_PER_BEAT_OUT = 0.04
_TICK_SECONDS = 0.1


class Session:
    """The simulator ends when its requests do."""

    def __init__(self, launch: Launch) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="qmac-")
        self.folder = Path(self._scratch.name)
        launch = launch.writing_to(self.folder)
        (its_input, requests), (replies, its_output) = os.pipe(), os.pipe()
        with (self.folder / "log").open("wb") as log:
            self._process = Child(
                launch.command,
                cwd=launch.home,
                env=launch.env | {"QMAC_PIPES": f"{its_input} {its_output}"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=(its_input, its_output),
            )
        os.close(its_input)
        os.close(its_output)
        self._requests, self._replies = os.fdopen(requests, "wb"), os.fdopen(replies, "rb")
        self._watchdog = _Watchdog(self._process)
        pipes = self._requests, self._replies
        self._stop = weakref.finalize(self, _stop, self._process, self._watchdog, *pipes)
        try:
            with self._watched(_START_SECONDS):
                read_numbers(self._replies, 1)
        except BaseException:
            self._process.kill()
            self.close()
            raise
        self._reads_files = launch.home != self.folder

    def play(self, playback: Playback, progress: Callable[[int], object]) -> None:
        """Run the playback, telling `progress` how many output beats there have been."""
        ports, due = playback.ports, None
        slowdown = 1 / (1 - playback.traffic.stall)

        def collect(request: Play) -> None:
            seconds = _SECONDS_PER_BYTE_IN * sum(map(len, request.blocks))
            seconds += _SECONDS_PER_BEAT_OUT * playback.beats_out
            with self._watched(_BASE_SECONDS + seconds * slowdown):
                reply = Reply.read(self._replies, len(ports.inputs) + 1, len(ports.counters))
            playback.receive(reply)
            progress(reply.streams[-1].beats)

        try:
            # Each request is packed while the simulator works on the one before it.
            for request in playback.requests():
                if due:
                    collect(due)
                with self._watched():
                    request.write(self._requests)
                    self._requests.flush()
                due = request if isinstance(request, Play) else None
            assert due
            collect(due)
        except ProtocolError:
            self._require_files_read()
            raise
        except BaseException:
            self._process.kill()  # it may be in the middle of a request
            self._stop()
            raise
        self._require_files_read()

    @property
    def alive(self) -> bool:
        return self._stop.alive and self._process.poll() is None

    def stop(self) -> None:
        """End the simulator. What it wrote stays in `folder` until `close`."""
        self._stop()

    def close(self) -> None:
        self._stop()
        self._scratch.cleanup()

    def _log(self) -> str:
        return (self.folder / "log").read_text("utf-8", "replace")

    def _require_files_read(self) -> None:
        if self._reads_files:
            require_files_read(self._log())

    @contextmanager
    def _watched(self, seconds: float = _BASE_SECONDS) -> Iterator[None]:
        self._watchdog.ticks_left = ceil(seconds / _TICK_SECONDS)
        try:
            yield
        except EOFError, BrokenPipeError:
            self._stop()
            if self._watchdog.fired:
                raise SimulationError(f"the simulator hung: no answer in {seconds:.0f} s") from None
            log = tail(self._log())
            status = self._process.returncode
            raise SimulationError(f"the simulator ended early (status {status}):\n{log}") from None
        finally:
            self._watchdog.ticks_left = inf


class _Watchdog:
    """Kills a process when its ticks run out. Ticks stop in a pause, as by Ctrl-Z."""

    def __init__(self, process: Child) -> None:
        self.ticks_left, self.fired, self.ended = inf, False, threading.Event()
        threading.Thread(target=self._watch, args=(process,), daemon=True).start()

    def _watch(self, process: Child) -> None:
        while not self.ended.wait(_TICK_SECONDS):
            self.ticks_left -= 1
            if self.ticks_left < 0:
                self.fired = True
                process.kill()


def _stop(process: Child, watchdog: _Watchdog, *pipes: IO[bytes]) -> None:
    watchdog.ended.set()
    for pipe in pipes:
        with suppress(BrokenPipeError):
            pipe.close()
    with process, suppress(subprocess.TimeoutExpired):
        process.wait(10)
