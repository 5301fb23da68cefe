"""`qmac regress`."""

import re
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from ....model import InputError
from ....rtl.ports import Build, Top
from ...engines import Hardware, SimulationError
from ...tools.launch import SIMULATORS
from ...tools.programs import locate
from ...verify.regression.campaign import Campaign
from ...verify.regression.interruption import interruptible
from ...verify.regression.junit import write_junit
from ...verify.regression.npu import NpuTarget
from ...verify.regression.own_tops import CASES_PER_TARGET, TOPS, default_cases, own_schedule
from ...verify.regression.schedule import DEFAULT_CASES, DRIVER_CASES, Schedule
from ...verify.regression.target import Simulation
from ...verify.regression.tasks import Regression
from ...verify.workers import Workers
from .. import options
from ..inputs.numbers import Integer
from ..options import device as device_options
from ..options.workers import jobs
from ..reports.display import print_json, progress_bar, say
from ..reports.regression import replay_command, show, summary

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}
_INTERRUPTED = 130
_NPU_SIZES = ("bus_bits", "buffer_kib")
_OTHER_MODULES = "For a module with other ports, use `qmac check`, or `qmac regress --driver`."


def _seconds(ctx: click.Context, param: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d*\.?\d+)([smh]?)", text)) or not float(match[1]):
        raise click.BadParameter(f"{text} is not a duration such as 90s, 10m or 8h")
    return float(match[1]) * _UNITS[match[2]]


@click.command("regress")
@click.option(
    "--cases",
    type=Integer(1),
    help=f"How many to run.  [default: {CASES_PER_TARGET} for each build and at least "
    f"{DEFAULT_CASES}; {DRIVER_CASES} with --driver]",
)
@click.option(
    "--time", "seconds", callback=_seconds, metavar="DURATION", help="Run for 90s, 10m, 8h..."
)
@options.seed
@click.option("--first", type=Integer(0), default=0, help="The number of the first case.")
@click.option("--max-failures", type=Integer(1), help="Stop once this many cases have failed.")
@click.option(
    "--on",
    type=options.choice(SIMULATORS),
    help="[default: the fastest installed; icarus with --driver]",
)
@click.option(
    "--top",
    "tops",
    multiple=True,
    metavar="NAME",
    help=f"Any of {', '.join(TOPS)}; with --driver, your module.  [default: all]",
)
@click.option(
    "--driver",
    type=options.INPUT_FILE,
    help="A Python file with a Datapath and a coroutine that runs a job on your --rtl.",
)
@device_options.flags
@options.sizes
@options.npu_sizes
@options.rtl
@jobs
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
@click.option("--toggle", is_flag=True, help="Measure Verilator's toggle coverage too.")
@click.option(
    "--junit", type=click.Path(dir_okay=False, path_type=Path), help="Write JUnit XML here."
)
@click.option(
    "--failures",
    "folder",
    type=options.OUTPUT_FOLDER,
    default="qmac-failures",
    show_default=True,
    help="Where failing cases are saved.",
)
@options.as_json
def command(
    cases: int | None,
    seconds: float | None,
    seed: int,
    first: int,
    max_failures: int | None,
    on: str | None,
    tops: tuple[str, ...],
    driver: Path | None,
    rtl: tuple[Path, ...],
    jobs: int | None,
    scheduler: str | None,
    toggle: bool,
    junit: Path | None,
    folder: Path,
    as_json: bool,
    **flags: Any,
) -> None:
    """Run random jobs, stalls and resets through the RTL, against the model, with coverage.

    It covers several sizes of the hardware, unless a size flag or --rtl pins one. With
    --driver it takes any module of yours, whatever its ports.
    """
    on = on or ("verilator" if toggle or (locate("verilator") and not driver) else "icarus")
    if toggle and on != "verilator":
        raise InputError("--toggle needs --on verilator")
    if jobs and scheduler:
        raise InputError("--jobs sizes the local pool, so it does not go with --scheduler")
    if driver and toggle:
        raise InputError("--toggle measures qmac's own tops, so it does not go with --driver")
    npu_sizes = {name: size for name in _NPU_SIZES if (size := flags.pop(name)) is not None}
    if npu_sizes and (driver or NpuTarget.top not in tops):
        raise InputError("--bus-bits and --buffer-kib size the NPU, so they need --top npu")
    if toggle and tops == (NpuTarget.top,):
        raise InputError("--toggle measures the stream tops, not the NPU")
    if driver:
        schedule = _driver_schedule(driver, tops, rtl, on, seed, flags)
    else:
        schedule = _own_schedule(tops, rtl, seed, flags, npu_sizes)
    regression = Regression(schedule, Simulation(on, tuple(f.absolute() for f in rtl), toggle))
    campaign = Campaign(regression, Workers(jobs, scheduler), folder)
    if junit:  # so that a bad path is refused now, and an earlier run's verdict does not linger
        write_junit(junit, campaign, replay_command)

    usual = DRIVER_CASES if driver else default_cases(schedule)
    stopped, cases = None, cases or (None if seconds else usual)
    try:
        with interruptible():
            _run(campaign, first, cases, seconds, max_failures)
            with progress_bar("Shrinking"):
                campaign.shrink()
    except KeyboardInterrupt:
        stopped = "interrupted"
    except SimulationError as error:
        stopped = str(error)
    finally:
        if junit:
            write_junit(junit, campaign, replay_command)

    if as_json:
        print_json(summary(campaign, stopped))
    else:
        show(campaign)
    if stopped:
        say(f"Stopped early: {stopped}.", "red", err=True)
    if campaign.failures or stopped:
        interrupted = stopped == "interrupted" and not campaign.failures
        click.get_current_context().exit(_INTERRUPTED if interrupted else 1)


def _own_schedule(
    named: tuple[str, ...],
    rtl: tuple[Path, ...],
    seed: int,
    flags: dict[str, Any],
    npu_sizes: dict[str, int],
) -> Schedule:
    wiring = [flags.pop(name) for name in device_options.NAMES]
    if any(wiring):
        raise InputError(f"the flags that wire or compile a module need --driver. {_OTHER_MODULES}")
    if unknown := [top for top in named if top not in TOPS]:
        raise InputError(
            f"qmac has no top {unknown[0]}: choose from {', '.join(TOPS)}. {_OTHER_MODULES}"
        )
    available = Hardware(rtl=rtl).own_tops or TOPS
    if missing := [f"qmac_{top}" for top in named if top not in available]:
        raise InputError(f"the --rtl files do not define {missing[0]}. {_OTHER_MODULES}")
    sizes = {name: size for name, size in flags.items() if size is not None}
    # The NPU has sizes of its own, so those of a pinned build apply to it only if it is named.
    wanted = named or (tuple(Top) if sizes else available)
    build = Build(**sizes) if sizes or npu_sizes or rtl else None
    return own_schedule([top for top in available if top in wanted], build, seed, **npu_sizes)


def _driver_schedule(
    driver: Path,
    tops: tuple[str, ...],
    rtl: tuple[Path, ...],
    on: str,
    seed: int,
    flags: dict[str, Any],
) -> Schedule:
    from ...verify.regression.drivers import DriverTarget  # it imports cocotb

    if not rtl or len(tops) != 1:
        raise InputError("--driver needs --rtl FILES and one --top NAME")
    rig = device_options.take_rig(tuple(file.absolute() for file in rtl), tops[0], flags)
    if sizes := [name for name, size in flags.items() if size is not None]:
        flag = sizes[0].replace("_", "-")
        raise InputError(f"--{flag} sizes qmac's own tops; a driver's Datapath has its own sizes")
    return Schedule(seed, [DriverTarget.of(rig, driver, on)])


def _run(
    campaign: Campaign, first: int, cases: int | None, seconds: float | None, most: int | None
) -> None:
    started = time.monotonic()
    with (
        progress_bar(f"On {campaign.regression.simulation.simulator}") as progress,
        closing(campaign.run(first, cases, seconds)) as batches,
    ):
        for _ in batches:
            by_cases = len(campaign.outcomes) / cases if cases else 0
            by_time = (time.monotonic() - started) / seconds if seconds else 0
            progress(int(1000 * max(by_cases, by_time)), 1000)
            if most and campaign.failures >= most:
                break
