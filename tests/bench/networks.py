"""Whole networks: the model against LiteRT's reference kernels, and the RTL on Verilator."""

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
TARGETS = {1: 2, 16: 3}


def comparisons():
    if not FOLDER.is_dir():
        yield Comparison("skipped: the MLPerf Tiny models are not in ../shared", *[""] * 4, None)
        return
    for name in NAMES:
        for batch, target in TARGETS.items():
            yield against_litert(name, batch, target)
    with RtlEngine("verilator") as engine:
        yield from on_verilator(engine)
    engine.scoreboard.require_agreement()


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
    return speedup(f"{NAMES[name]}, batch {batch}", ours, peer, "LiteRT reference", target, 15)


def on_verilator(engine):
    _, infer = prepared("ic_resnet8", 1, engine)
    [seconds] = side_by_side(infer, rounds=5)
    yield Comparison("ResNet-8 on Verilator", f"{seconds:.3f} s", "", "", "0.3 s", seconds <= 0.3)
    yield utilization("ic_resnet8", 1, "CONV_2D", engine, 0.9)
    for name in ("kws_ds_cnn", "vww_mobilenet"):
        for batch in (1, 4):
            yield utilization(name, batch, "DEPTHWISE_CONV_2D", engine)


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
