"""`qmac run`."""

import atexit
import gc
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import click
import numpy as np

from ....model import Engine, InputError
from ....model.arrays import Array
from ....model.network import LayerEngine, Plan, Run, Samples
from ....model.network.archive import Archive
from ....model.network.group_runner import GroupRunner
from ....model.network.grouping import end_to_end
from ...verify.network_cycles import with_cycles
from .. import options
from ..inputs.network import NetworkFiles, network_files
from ..inputs.numbers import Integer
from ..options.engine import EngineFlags, Verdict, engine_flags
from ..reports.display import progress_bar, say
from ..reports.network import VALUES_SHOWN, describe_cycles, describe_run, show_run


@click.command("run")
@network_files
@options.profile
@options.overflow
@options.acc_overflow
@engine_flags(npu=True)
@click.option(
    "--jobs", "-j", type=Integer(1, 1024), help="Share the samples among this many processes."
)
@click.option("--scheduler", metavar="ADDRESS", help="Share them among a Dask scheduler's workers.")
@options.output_file(".npz", help="Write the output and every layer's tensors to this .npz file.")
@options.as_json
def command(
    files: NetworkFiles,
    where: EngineFlags,
    jobs: int | None,
    scheduler: str | None,
    output: Path | None,
    as_json: bool,
    **modes: Any,
) -> None:
    """Run a quantized network, or with no MODEL the built-in digits classifier.

    MODEL is a .tflite file, the same as a C array, or an .onnx file. On a simulator, the layers
    that sum products and the float inputs go through the RTL. The other operators run in the
    model or, where the report says so, in the profile's own runtime.
    """
    if jobs and scheduler:
        raise InputError("--jobs sizes the local pool, so it does not go with --scheduler")
    if where.waves and (jobs or scheduler):
        raise InputError("--waves records one simulator: leave out --jobs and --scheduler")
    atexit.register(gc.freeze)  # or Python searches all that it has loaded for garbage as it ends
    settings = {name: mode for name, mode in modes.items() if mode}
    settings |= {"acc_bits": where.build().acc_bits, "keep_tensors": bool(output)}
    network = files.network()
    if files.model and not files.input_files:
        Plan(network, **settings)  # a network that cannot run is the first thing to hear of
    test_set = files.load(network)
    plan, samples = Plan(test_set.network, **settings), test_set.samples

    verdict = Verdict()
    with _archive(output, samples) as archive:
        gathered = _Gathered(plan, archive, whole_outputs=as_json and not output)
        with (
            progress_bar(f"On {where.on}") as progress,
            where.engine(verdict, lambda *_: progress(gathered.done, samples.inferences)) as engine,
            closing(_groups(plan, samples, engine, where, jobs, scheduler)) as parts,
        ):
            started = time.perf_counter()
            for part in parts:
                gathered.add(part)
                progress(gathered.done, samples.inferences)
            seconds = time.perf_counter() - started
        run, predictions = gathered.finish()
        if verdict.engine is None:
            run = with_cycles(run, where.npu_build() or where.build(), where.latency)
        report = describe_run(plan, test_set, run, predictions) | describe_cycles(where, run)
        if output and archive:
            archive.write(output)
    _judge(verdict, run)
    if jobs or scheduler:
        report["seconds"] = seconds
        if verdict.engine:
            verdict.engine.seconds = seconds
    if not as_json:
        show_run(report, run, shared_out=bool(jobs or scheduler))
        if test_set.credit:
            say(test_set.credit)
    verdict.conclude(as_json, report if output else report | _named(run.outputs))


def _groups(
    plan: Plan,
    samples: Samples,
    engine: Engine,
    where: EngineFlags,
    jobs: int | None,
    scheduler: str | None,
) -> Generator[Run]:
    """The run of each group of samples, in order. State would not carry over between workers."""
    runner = GroupRunner(plan, engine, keep_tensors=plan.settings.keep_tensors)
    if not (jobs or scheduler) or plan.stateful:
        yield from runner.runs(runner.groups(samples), samples.inferences)
        return
    from ...verify.network_workers import run_on_workers
    from ...verify.workers import Workers

    factory = where.factory() if runner.engine else None
    yield from run_on_workers(Workers(jobs, scheduler, fork=True), runner, samples, factory)


@contextmanager
def _archive(output: Path | None, samples: Samples) -> Iterator[Archive | None]:
    """Its scratch file goes on the output's disk, since the usual folder may be in memory."""
    if output is None:
        yield None
        return
    with TemporaryFile(dir=next(filter(Path.is_dir, output.resolve().parents))) as scratch:
        yield Archive(scratch, samples.inferences)


class _Gathered:
    """What the report and the output file need of each group, and no more."""

    def __init__(self, plan: Plan, archive: Archive | None, whole_outputs: bool) -> None:
        self._archive, self._whole_outputs, self._run = archive, whole_outputs, Run()
        tensors = (*plan.network.inputs, *(t for node in plan.nodes for t in node.outputs))
        self._names, self.done = {t.index: plan.network.saved_name(t) for t in tensors}, 0
        self._predictions: list[Array] = []
        self._outputs: list[list[Array]] = []
        self._values_kept = 0

    def add(self, part: Run) -> None:
        self._run.include(part)
        self.done += part.inferences
        self._predictions.append(part.predictions)
        if self._whole_outputs or self._values_kept <= VALUES_SHOWN:
            self._outputs.append(part.outputs)
            self._values_kept += part.output.size
        if self._archive:
            tensors = {self._names[index]: y for index, y in part.tensors.items()}
            self._archive.add(_named(part.outputs) | tensors, part.inferences)

    def finish(self) -> tuple[Run, Array]:
        """The run, whose outputs are whole only if asked for or small, and its predictions."""
        self._run.outputs = [end_to_end(list(each)) for each in zip(*self._outputs, strict=True)]
        return self._run, np.concatenate(self._predictions)


def _named(outputs: list[Array]) -> dict[str, Array]:
    return {f"output{position or ''}": values for position, values in enumerate(outputs)}


class _LayerFailure(NamedTuple):
    text: str
    count: int  # type: ignore[assignment]

    def __str__(self) -> str:
        return self.text


def _judge(verdict: Verdict, run: Run) -> None:
    """A scoreboard sees jobs. Whole layers, and the lowering to jobs, only the run compares."""
    if verdict.engine is None:
        return
    board: Any = verdict.engine.scoreboard
    if isinstance(verdict.engine, LayerEngine):
        board.checked += run.checked
    if run.mismatch and board.failures:
        verdict.lines.append((False, f"MISMATCH, first in {run.mismatch}."))
    elif run.mismatch:
        count = sum(layer.mismatches for layer in run.layers)
        board.failures.append(_LayerFailure(f"in {run.mismatch}.", count))
