"""Where a command computes (`--on` and the flags that go with it), and how it reports on that."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ....model import Engine, InputError, ModelEngine
from ....model.arguments import whole_number
from ....model.arrays import Array
from ....model.comparison import first_mismatch
from ....rtl.npu.build import NpuBuild
from ....rtl.ports import Build
from ...tools.errors import SimulationError
from .. import options
from ..reports.display import print_json, progress_bar, say, this_command

if TYPE_CHECKING:
    from ...engines import RtlEngine
    from ...engines.npu import NpuEngine

    Simulated = RtlEngine | NpuEngine

WAVES_FOLDER = Path("waves")
Progress = Callable[[int, int], object]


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
    top: str = "accelerator"
    bus_bits: int | None = None
    buffer_kib: int | None = None
    memory_latency: int | None = None

    def __post_init__(self) -> None:
        _ = self.latency  # a bad one is refused before any work

    def build(self, **needs: int) -> Build:
        """The array's sizes. `needs` are the job's own, which stand where no flag is given."""
        npu = self.npu_build(**needs)
        return npu.array if npu else self._array(**needs)

    def npu_build(self, **needs: int) -> NpuBuild | None:
        """The NPU's sizes, with `--top npu`."""
        sizes = {"bus_bits": self.bus_bits, "buffer_kib": self.buffer_kib}
        given = {name: size for name, size in sizes.items() if size is not None}
        if self.top == "npu":
            if self.rtl:
                raise InputError("--rtl replaces the stream tops, so it cannot go with --top npu")
            return NpuBuild(self._array(**needs), **given)
        if given or self.memory_latency is not None:
            raise InputError("--bus-bits, --buffer-kib and --memory-latency need --top npu")
        return None

    @property
    def latency(self) -> int:
        """Of the NPU's memory. The stream tops have none."""
        if self.top != "npu":
            return 0
        from ....tb.npu.protocol import LATENCIES, MEMORY_LATENCY  # others start faster without

        given = MEMORY_LATENCY if self.memory_latency is None else self.memory_latency
        return whole_number("--memory-latency", given, LATENCIES)

    def _array(self, **needs: int) -> Build:
        given = {f.name: size for f in fields(Build) if (size := getattr(self, f.name)) is not None}
        needed = needs.get("code_bits", 0)
        build = Build(**needs | {"code_bits": max(needed, Build.code_bits)} | given)
        if build.code_bits < needed:
            raise InputError(f"{needed}-bit codes do not fit --code-bits {build.code_bits}")
        return build

    def factory(self, **needs: int) -> Callable[..., Simulated]:
        """What makes the simulator's engine. It can be sent to another process."""
        waves = WAVES_FOLDER if self.waves else None
        # The model's commands start faster without these imports.
        if npu := self.npu_build(**needs):
            from ...engines.npu import NpuEngine

            return partial(NpuEngine, self.on, npu, memory_latency=self.latency, waves=waves)
        from ...engines import RtlEngine

        rtl = [file.absolute() for file in self.rtl]
        return partial(RtlEngine, self.on, self.build(**needs), rtl=rtl, waves=waves)

    @contextmanager
    def engine(
        self, verdict: Verdict, progress: Progress | None = None, **needs: int
    ) -> Iterator[Engine]:
        """The engine, whose findings go into `verdict`. With no `progress`, it draws a bar."""
        if self.on != "model":
            with self.simulated(verdict, self.factory(**needs), progress) as engine:
                yield engine
            return
        if self.rtl or self.waves:
            raise InputError("--rtl and --waves need a simulator: add --on icarus")
        self.build(**needs)
        yield ModelEngine()

    @contextmanager
    def simulated(
        self, verdict: Verdict, factory: Callable[..., Any], progress: Progress | None = None
    ) -> Iterator[Any]:
        with nullcontext(progress) if progress else progress_bar(f"On {self.on}") as report:
            engine = factory(progress=report)
            try:
                with engine:
                    yield engine
            except SimulationError as error:
                raise SimulationError(f"{error}\n{_waves_advice(engine)}") from error
        if self.rtl and not engine.tops_run.intersection(engine.hardware.own_tops):
            needed = " or ".join(top.module for top in sorted(engine.tops_run))
            raise InputError(f"this job runs on {needed}, which the --rtl files do not define")
        verdict.engine = engine


def engine_flags(
    default: str = "model",
    engines: tuple[str, ...] = ("model", "icarus", "verilator"),
    npu: bool = False,
) -> options.Decorator:
    """Gives the command its `EngineFlags` as `where`. With `npu`, it can choose that top."""
    on = click.option(
        "--on",
        type=options.choice(engines),
        default=default,
        show_default=True,
        help="Where to compute.",
    )
    flags = [on, options.sizes, *[options.npu_top] * npu, options.rtl, options.waves]
    return options.gathered("where", EngineFlags, *flags)


@dataclass
class Verdict:
    """What a command's comparisons found: the RTL against the model, and against a file's `y`."""

    engine: Simulated | None = None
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


def _describe(engine: Simulated) -> tuple[bool, str]:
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


def _waves_advice(engine: Simulated) -> str:
    if engine.wave_files:
        view = shlex.quote(str(engine.wave_files[0].with_suffix(".gtkw")))
        return f"Waves: {', '.join(map(str, engine.wave_files))}. To look: gtkwave {view}"
    return f"Replay it with waves: {this_command('--waves')}"
