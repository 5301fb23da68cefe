"""A user's driver: a `Datapath`, and a cocotb coroutine that runs one job on their hardware."""

import inspect
import runpy
import sys
import traceback
from collections.abc import Awaitable, Callable, Iterator, Sequence
from copy import copy
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple, cast

import cocotb
import numpy as np
from cocotb import _test_manager
from cocotb.simtime import get_sim_time
from cocotb.triggers import SimTimeoutError, with_timeout

from ...model import InputError, Job, MatmulJob, QuantizeJob
from ...model.arrays import set_fields
from ..stimulus.datapath import Datapath
from ..streams.traffic import Traffic
from .pins import PERIOD_NS, DevicePins

DRIVEN = "driver"
"""The role of all the inputs that are left to the driver. They are 0 during a reset."""
_POWER_UP_CLOCKS = 16
_RESET_CLOCKS = 2


class Driver(NamedTuple):
    datapath: Datapath
    run: Callable[..., Awaitable[Any]]

    @property
    def stalls(self) -> bool:
        """Whether `run` takes a third argument, which says on which clocks to stall."""
        return len(inspect.signature(self.run).parameters) > 2


class Driven(NamedTuple):
    """What a driver made of some jobs."""

    results: list[Any]
    clocks: int
    stalls: int = 0
    was_cut_short: bool = False
    error: str | None = None
    """Its first line is the same for errors of one kind."""
    timed_out: bool = False


def load_driver(path: Path) -> Driver:
    """Run the file, as Python would, and take its one `Datapath` and its coroutine `run`."""
    sys.path.append(str(path.parent))
    try:
        names = runpy.run_path(str(path), run_name=path.stem)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load the driver {path}:\n{_located(error, path)}") from error
    datapaths = {id(v): v for v in names.values() if isinstance(v, Datapath)}
    if len(datapaths) != 1:
        raise InputError(f"the driver {path} must have one Datapath, and has {len(datapaths)}")
    own = [
        v for v in names.values() if inspect.iscoroutinefunction(v) and v.__module__ == path.stem
    ]
    run = names.get("run", own[0] if len(own) == 1 else None)
    if not inspect.iscoroutinefunction(run) or len(inspect.signature(run).parameters) not in (2, 3):
        raise InputError(f"the driver {path} must have a coroutine `async def run(dut, job)`")
    return Driver(datapaths.popitem()[1], run)


_load_once = cache(load_driver)  # in each simulator


def clocks_allowed(job: Job) -> int:
    """Far more than even a bit-serial device needs."""
    return 5000 + 40 * (job.macs if isinstance(job, MatmulJob) else 4 * job.shape[0])


async def drive(pins: DevicePins, path: Path, jobs: Sequence[Job], traffic: Traffic) -> Driven:
    """Reset and run the jobs. With `reset_after`, a first try at them is cut short by a reset."""
    driver, results, stalled = _load_once(path), list[Any](), list[bool]()

    def stalls() -> Iterator[bool]:
        for stall in cycle(traffic.pattern(["any"])):
            stalled.append(bool(stall))
            yield bool(stall)

    async def run_all() -> None:
        extra = [stalls()] * driver.stalls
        for job in jobs:
            running = cocotb.start_soon(driver.run(pins.dut, _by_column(job), *extra))
            results.append(await with_timeout(running, clocks_allowed(job) * PERIOD_NS, "ns"))
            _end_tasks(but=[*ours, cocotb.task.current_task()])

    ours, start, cut_short = _tasks(), get_sim_time("ns"), False
    error, timed_out = None, False
    try:
        await _reset(pins, _POWER_UP_CLOCKS)
        if traffic.reset_after is not None and "reset" in pins.wiring:
            first_try = cocotb.start_soon(_quietly(run_all))
            for _ in range(traffic.reset_after):
                await pins.cycle
                if first_try.done():
                    break
            cut_short = not first_try.done()
            _end_tasks(but=ours)
            results.clear()
            await _reset(pins, _RESET_CLOCKS)
        await run_all()
    except SimTimeoutError:
        allowed = clocks_allowed(jobs[len(results)])
        error, timed_out = (
            f"the job timed out\nThe driver still waited after {allowed:,} clocks.",
            True,
        )
    except Exception as raised:
        error = f"the driver raised {type(raised).__name__}\n{_located(raised, path)}"
    _end_tasks(but=ours)
    clocks = round((get_sim_time("ns") - start) / PERIOD_NS) if pins.wiring.clock else 0
    return Driven(results, clocks, sum(stalled), cut_short, error, timed_out)


def _by_column(job: Job) -> Job:
    """A job keeps one value where all columns agree. A driver can always index them by column."""

    def spread(settings: Any, *names: str) -> Any:
        settings = copy(settings)
        set_fields(settings, **{n: np.resize(getattr(settings, n), job.shape[-1]) for n in names})
        return settings

    if isinstance(job, QuantizeJob):
        return job
    own = spread(job, "bias", "w_zero_point") if isinstance(job, MatmulJob) else spread(job)
    set_fields(own, output=job.output and spread(job.output, "multiplier", "shift"))
    return cast(Job, own)


async def _quietly(run: Callable[[], Awaitable[None]]) -> None:
    """What goes wrong in a try that is abandoned shows again in the next."""
    try:
        await run()
    except Exception:
        return


async def _reset(pins: DevicePins, clocks: int) -> None:
    await pins.cycle  # the driver may have ended where nothing can be written
    for level in (*[1] * clocks, 0):
        pins.drive({"reset": level}, again=True)
        await pins.cycle


def _tasks() -> list[Any]:
    assert _test_manager._current_test
    return list(_test_manager._current_test._tasks)  # cocotb has no public list


def _end_tasks(but: Sequence[Any]) -> None:
    """Clocks and monitors that a job started end with it, as they would with a test."""
    for task in _tasks():
        if task not in but:
            task.cancel()


def _located(error: BaseException, path: Path) -> str:
    """The error, after the driver's own lines that led to it."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
    return "".join(
        [*traceback.format_list(frames), *traceback.format_exception_only(error)]
    ).rstrip()
