"""Where a command computes (`--on` and the flags that go with it), and how it reports on that."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ....model import Engine, InputError, ModelEngine
from ....model.arrays import Array
from ....model.comparison import first_mismatch
from ....rtl.ports import Build
from ...tools.errors import SimulationError
from .. import options
from ..reports.display import print_json, progress_bar, say, this_command

if TYPE_CHECKING:
    from ...engines import RtlEngine

WAVES_FOLDER = Path("waves")


@dataclass(frozen=True)
class EngineFlags:
    """The flags as given. A size that was not given is None."""

    on: str
    rows: int | None = None
    cols: int | None = None
    acc_bits: int | None = None
    lanes: int | None = None
    code_bits: int | None = None
    rtl: tuple[Path, ...] = ()
    waves: bool = False

    def build(self, **defaults: int) -> Build:
        given = {f.name: size for f in fields(Build) if (size := getattr(self, f.name)) is not None}
        needed = defaults.get("code_bits", 0)
        build = Build(**defaults | {"code_bits": max(needed, Build.code_bits)} | given)
        if build.code_bits < needed:
            raise InputError(f"{needed}-bit codes do not fit --code-bits {build.code_bits}")
        return build

    @contextmanager
    def engine(self, verdict: "Verdict", **needs: int) -> Iterator[Engine]:
        """The engine, whose findings go into `verdict`. `needs` are the job's own sizes."""
        if self.on != "model":
            with self.rtl_engine(verdict, cocotb=False, **needs) as engine:
                yield engine
            return
        if self.rtl or self.waves:
            raise InputError("--rtl and --waves need a simulator: add --on icarus")
        self.build(**needs)
        yield ModelEngine()

    @contextmanager
    def rtl_engine(
        self, verdict: "Verdict", *, cocotb: bool = False, **needs: int
    ) -> Iterator["RtlEngine"]:
        from ...engines import RtlEngine  # the model's commands start faster without it

        waves = WAVES_FOLDER if self.waves else None
        with progress_bar(f"On {self.on}") as progress:
            engine = RtlEngine(
                self.on,
                self.build(**needs),
                rtl=self.rtl,
                waves=waves,
                cocotb=cocotb,
                progress=progress,
            )
            try:
                with engine:
                    yield engine
            except SimulationError as error:
                raise SimulationError(f"{error}\n{_waves_advice(engine)}") from error
        own = engine.hardware.own_tops
        if own and not engine.tops_run.intersection(own):
            needed = " or ".join(top.module for top in sorted(engine.tops_run))
            raise InputError(f"this job runs on {needed}, which the --rtl files do not define")
        verdict.engine = engine


def engine_flags(
    default: str = "model", engines: tuple[str, ...] = ("model", "icarus", "verilator")
) -> options.Decorator:
    """Gives the command its `EngineFlags` as `where`."""
    on = click.option(
        "--on",
        type=options.choice(engines),
        default=default,
        show_default=True,
        help="Where to compute.",
    )
    return options.gathered("where", EngineFlags, on, options.sizes, options.rtl, options.waves)


@dataclass
class Verdict:
    """What a command's comparisons found: the RTL against the model, and against a file's `y`."""

    engine: "RtlEngine | None" = None
    expected_mismatches: int | None = None
    lines: list[tuple[bool, str]] = field(default_factory=list)
    """What to tell the user, each with whether it is good news."""

    def expect(self, expected: Array | None, y: Array) -> None:
        if expected is None:
            return
        mismatch = first_mismatch(expected, y)
        self.expected_mismatches = mismatch.total if mismatch else 0
        text = f"All {y.size:,} values equal the file's y."
        if mismatch:
            text = (
                f"MISMATCH: {mismatch.total:,} of {y.size:,} values differ from the file's y. The "
                f"first is y{list(mismatch.at)}: the file has {mismatch.expected}, and we give "
                f"{mismatch.observed}. `qmac diagnose` can tell which arithmetic made the file."
            )
        self.lines.append((not mismatch, text))

    def conclude(self, as_json: bool, report: dict[str, Any]) -> None:
        """Print the findings, or `report` with them, and exit with 1 if any is bad."""
        found: dict[str, Any] = {}
        if self.expected_mismatches is not None:
            found = dict.fromkeys(("mismatches", "expected_mismatches"), self.expected_mismatches)
        if engine := self.engine:
            self.lines.insert(0, _describe(engine))
            found |= {
                "on": engine.name,
                "build": asdict(engine.build),
                "checked": engine.scoreboard.checked,
                "mismatches": engine.scoreboard.mismatches + (self.expected_mismatches or 0),
                "cycles": engine.cycles,
                "seconds": engine.seconds,
                "waves": list(map(str, engine.wave_files)),
            }
        passed = all(good for good, _ in self.lines)
        for good, text in self.lines:
            if not (as_json and good):
                say(text, "green" if good else "red", err=as_json)
        if as_json:
            print_json({"on": "model"} | report | found | {"passed": passed})
        if not passed:
            click.get_current_context().exit(1)


def _describe(engine: "RtlEngine") -> tuple[bool, str]:
    board = engine.scoreboard
    if board.failures:
        heading = (
            f"MISMATCH: {board.mismatches:,} of {board.checked:,} elements differ from the model."
        )
        return False, f"{heading} The first is\n{board.failures[0]}\n{_waves_advice(engine)}"
    if not board.checked:
        return False, "FAILED: nothing was compared."
    text = (
        f"The RTL equals the model, bit for bit: {board.checked:,} elements "
        f"in {engine.cycles:,} cycles on {engine.name}."
    )
    return True, f"{text}\n{_waves_advice(engine)}" if engine.wave_files else text


def _waves_advice(engine: "RtlEngine") -> str:
    if engine.wave_files:
        view = shlex.quote(str(engine.wave_files[0].with_suffix(".gtkw")))
        return f"Waves: {', '.join(map(str, engine.wave_files))}. To look: gtkwave {view}"
    return f"Replay it with waves: {this_command('--waves')}"
