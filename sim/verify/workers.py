"""Spreading tasks over this machine's cores or a Dask cluster, through one executor interface."""

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    wait,
)
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

from ...model import InputError
from ..tools.errors import MissingToolError, SimulationError

_RESTARTS = 3
_CONNECT_SECONDS = 10


class WorkerPool(NamedTuple):
    executor: Executor
    width: Callable[[], int]
    """How many tasks it can run at once. A cluster may grow."""


class Workers(NamedTuple):
    """Where tasks run: in `jobs` processes here, or on the Dask `scheduler`."""

    jobs: int | None = None
    scheduler: str | None = None
    fork: bool = False
    """On Linux, have local workers start as copies of this process, with nothing to import."""

    def run[Task, Answer](
        self, work: Callable[[Task], Answer], tasks: Iterable[Task]
    ) -> Generator[tuple[Task, Answer]]:
        """Each task with its outcome, as they finish. Closing the iterator stops the workers.

        Tasks are drawn only as they are needed, so there may be no end to them. If a worker dies,
        the unfinished ones run again in a new pool.
        """
        fresh, waiting, deaths = iter(tasks), deque[Task](), 0
        while deaths <= _RESTARTS:
            running: dict[Future[Answer], Task] = {}
            with self._pool() as pool, suppress(BrokenExecutor):
                while True:
                    while len(running) <= pool.width():
                        if not waiting:
                            try:
                                waiting.append(next(fresh))
                            except StopIteration:
                                break
                        running[pool.executor.submit(work, waiting[0])] = waiting[0]
                        waiting.popleft()
                    if not running:
                        return
                    done = wait(running, return_when=FIRST_COMPLETED).done
                    for future in sorted(done, key=lambda future: bool(future.exception())):
                        outcome, deaths = future.result(), 0
                        yield running.pop(future), outcome
            waiting.extendleft(reversed(running.values()))
            deaths += 1
        raise SimulationError(f"a worker died {deaths} times running: is memory short?")

    def _pool(self) -> AbstractContextManager[WorkerPool]:
        if self.scheduler:
            return _cluster(self.scheduler)
        return _local(self.jobs or cores(), self.fork and sys.platform == "linux")


def cores() -> int:
    """Those that this process may use, which in a container or a batch job is not all."""
    return os.process_cpu_count() or 1


@contextmanager
def _local(jobs: int, fork: bool) -> Iterator[WorkerPool]:
    context = multiprocessing.get_context("fork") if fork else multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory(prefix="qmac-", ignore_cleanup_errors=True) as scratch:
        executor = ProcessPoolExecutor(jobs, context, _start_worker, (scratch, jobs))
        try:
            yield WorkerPool(executor, lambda: jobs)
        finally:
            for worker in Path(scratch).iterdir():
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(int(worker.name), signal.SIGKILL)
            executor.shutdown(cancel_futures=True)


def _start_worker(scratch: str, jobs: int) -> None:
    """Lead a process group, so that the worker's simulators and compilers can end with it.

    Its scratch folder has its name, which tells the pool what groups there are.
    """
    os.setpgrp()
    tempfile.tempdir = os.environ["TMPDIR"] = str(Path(scratch, str(os.getpid())))
    Path(tempfile.tempdir).mkdir()
    # Or each worker's BLAS would start a thread for every core, to spin in the others' way.
    for library in ThreadpoolController().lib_controllers:
        library.set_num_threads(max(1, min(library.num_threads, cores() // jobs)))

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=follow_parent, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[WorkerPool]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise MissingToolError("--scheduler needs Dask: install qmac's `dask` extra") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        try:
            executor = client.get_executor(pure=False)  # type: ignore[no-untyped-call]
            yield WorkerPool(executor, lambda: sum(client.nthreads().values()))  # type: ignore[no-untyped-call]
        except KilledWorker as error:  # Dask has already tried other workers
            raise SimulationError(str(error)) from error
