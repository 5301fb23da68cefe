"""Whole networks: the model against LiteRT's reference kernels, and the RTL on Verilator."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from qmac.model.network import Plan, Samples, load_network, run_plan
from qmac.sim.engines import RtlEngine
from tests.bench.measure import Comparison, side_by_side, speedup
from tests.model.network.runtimes import reference_kernels
from tests.shared import SHARED

FOLDER = SHARED / "networks"
NAMES = {
    "ic_resnet8": "ResNet-8",
    "kws_ds_cnn": "keyword spotting",
    "vww_mobilenet": "visual wake words",
}
TARGETS = {1: 3, 16: 6}
SMALL_JOBS = NAMES | {"sww_streaming": "streaming wake word"}


def comparisons():
    if not FOLDER.is_dir():
        yield Comparison("skipped: the MLPerf Tiny models are not in ../shared", *[""] * 4, None)
        return
    for name in NAMES:
        for batch, target in TARGETS.items():
            yield against_litert(name, batch, target)
    with RtlEngine("verilator") as engine:
        yield from on_verilator(engine)
        yield from clock_rates(engine)
    engine.scoreboard.require_agreement()
    yield from two_workers()


def prepared(name, batch, engine=None):
    """The samples, and a function that runs them."""
    network, x = load_network(FOLDER / f"{name}.tflite"), np.load(FOLDER / f"{name}.input.npy")
    x, plan = np.resize(x, (batch, *x.shape[1:])), Plan(network)

    def infer():
        samples = Samples(network, x)
        return run_plan(plan, samples, engine=engine, keep_tensors=False, find_acc_bits=False)

    return x, infer


def against_litert(name, batch, target):
    x, ours = prepared(name, batch)
    interpreter = reference_kernels((FOLDER / f"{name}.tflite").read_bytes())
    [given], [taken] = interpreter.get_input_details(), interpreter.get_output_details()

    def invoke(sample):
        interpreter.set_tensor(given["index"], sample[None])
        interpreter.invoke()
        return interpreter.get_tensor(taken["index"])

    def peer():
        return np.concatenate([invoke(sample) for sample in x])

    np.testing.assert_array_equal(ours().output, peer())
    import qmac.model.fast.layers  # noqa: F401 (as in any process that runs more than a few samples)

    return speedup(f"{NAMES[name]}, batch {batch}", ours, peer, "LiteRT reference", target, 15)


def on_verilator(engine):
    _, infer = prepared("ic_resnet8", 1, engine)
    [seconds] = side_by_side(infer, rounds=5)
    yield Comparison("ResNet-8 on Verilator", f"{seconds:.3f} s", "", "", "0.3 s", seconds <= 0.3)
    yield utilization("ic_resnet8", 1, "CONV_2D", engine, 0.9)
    for name in ("kws_ds_cnn", "vww_mobilenet"):
        for batch in (1, 4):
            yield utilization(name, batch, "DEPTHWISE_CONV_2D", engine)


def clock_rates(engine):
    """Simulated clocks a second through a whole run of one sample, against ResNet-8's."""
    runs = [prepared(name, 1, engine)[1] for name in SMALL_JOBS]
    cycles = [sum(layer.cycles or 0 for layer in infer().layers) for infer in runs]
    resnet, *others = np.divide(cycles, side_by_side(*runs, rounds=9))
    for name, rate in zip(list(SMALL_JOBS.values())[1:], others, strict=True):
        figures = f"{rate:,.0f} clocks/s", f"ResNet-8: {resnet:,.0f}", f"{rate / resnet:.0%}"
        yield Comparison(f"{name} on Verilator", *figures, "50%", rate >= resnet / 2)


def two_workers():
    """The whole command from its start, and the time that it reports for the samples."""
    with TemporaryDirectory() as folder:
        samples = Path(folder, "x.npy")
        np.save(samples, prepared("ic_resnet8", 16)[0])
        run = [Path(sys.executable).with_name("qmac"), "run", FOLDER / "ic_resnet8.tflite"]
        run += ["--input", samples, "--on", "verilator", "--json", "--jobs"]
        reported = {"2": [], "1": []}

        def command(jobs):
            printed = subprocess.run([*run, jobs], check=True, capture_output=True).stdout
            reported[jobs].append(json.loads(printed)["seconds"])

        measure, both = "16 samples of ResNet-8, 2 workers", [partial(command, j) for j in reported]
        yield speedup(f"{measure}: the whole command", *both, "1 worker", 1.7, rounds=3)
    two, one = map(min, reported.values())
    figures = f"{two:.2f} s", f"1 worker: {one:.2f} s", f"{one / two:.2f}x"
    yield Comparison(f"{measure}: after starting", *figures, "1.7x", one / two >= 1.7)


def utilization(name, batch, operator, engine, target=None):
    _, infer = prepared(name, batch, engine)
    layers = [layer for layer in infer().layers if layer.operator == operator]
    cycles = sum(layer.cycles for layer in layers)
    share = sum(layer.macs for layer in layers) / (cycles * engine.build.rows * engine.build.cols)
    return Comparison(
        f"{NAMES[name]}, batch {batch}: utilization in {operator}",
        f"{cycles:,} cycles",
        "",
        f"{share:.1%}",
        f"{target:.0%}" if target else "",
        share >= target if target else None,
    )
