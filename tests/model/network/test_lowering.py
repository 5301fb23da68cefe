"""Layers as jobs: whatever the array, they give what the model's direct path gives."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from qmac.model.network import (
    LayerResult,
    Plan,
    Samples,
    digits,
    grouping,
    parse_network,
    run_network,
    run_plan,
)
from qmac.model.network.ops.mac_layers import Convolution
from qmac.sim.engines import Build, RtlEngine
from tests.model.network.layers import (
    as_uint8,
    batch_matmul,
    convolution,
    dense,
    random_convolution,
    transposed_convolution,
)
from tests.model.network.runtimes import random_inputs


class JobsOnTheModel:
    """Computes the jobs with no simulator. `spoil` may change each result."""

    name = "jobs"

    def __init__(self, build=None, spoil=lambda result: result):
        self.build, self.spoil, self.macs = build, spoil, 0

    def run(self, jobs):
        self.macs += sum(getattr(job, "macs", 0) for job in jobs)
        return [self.spoil(job.compute()) for job in jobs]


def require_same_as_direct(net, engine, inferences=2, **settings):
    network = parse_network(net.file())
    [x] = random_inputs(np.random.default_rng(0), network, inferences)
    direct, lowered = (run_network(network, x, engine=e, **settings) for e in (None, engine))
    np.testing.assert_array_equal(lowered.output, direct.output, strict=True)
    [ours], [theirs] = lowered.layers, direct.layers
    assert (ours.on, lowered.mismatch) == (engine.name, None)
    assert (ours.overflowed, ours.acc_overflowed) == (theirs.overflowed, theirs.acc_overflowed)
    return ours


@pytest.mark.parametrize(
    "build", [None, Build(), Build(1, 1), Build(3, 5, lanes=1), Build(4, 32)], ids=str
)
@pytest.mark.parametrize("depthwise", [False, True])
def test_any_geometry_on_any_array(build, depthwise):
    for seed in range(24):
        modes = {"acc_bits": (32, 15, 13)[seed % 3], "acc_overflow": ("saturate", "wrap")[seed % 2]}
        require_same_as_direct(random_convolution(seed, depthwise), JobsOnTheModel(build), **modes)


def test_a_dense_layer_keeps_its_weights_zero_point():
    require_same_as_direct(dense(per_channel=False, w_zero_point=-9), JobsOnTheModel())


def test_layers_made_of_several_calls():
    for seed in range(8):
        modes = {"acc_bits": (32, 14)[seed % 2]}
        require_same_as_direct(transposed_convolution(seed), JobsOnTheModel(Build()), **modes)
        net = batch_matmul((2, 1), (3,), constant=True, seed=seed, adjY=seed > 3)
        require_same_as_direct(net, JobsOnTheModel(Build()), **modes)


@pytest.mark.parametrize("depthwise", [False, True])
def test_uint8_weights_keep_their_zero_point(depthwise):
    for seed in range(6):
        net = as_uint8(random_convolution(seed, depthwise, per_channel=False))
        require_same_as_direct(net, JobsOnTheModel(Build()), acc_bits=(32, 14)[seed % 2])


def test_the_new_layers_on_the_rtl(verilator):
    for net in (
        transposed_convolution(1),
        batch_matmul(constant=True),
        as_uint8(convolution(multiplier=2, per_channel=False)),
        as_uint8(dense(per_channel=False)),
    ):
        require_same_as_direct(net, verilator)


class WholeLayers:
    """Takes convolutions whole, and computes them with no simulator."""

    name, build = "layers", Build()

    def __init__(self, **spoiled):
        self.spoiled = spoiled

    def takes(self, operator, operands):
        return isinstance(operator, Convolution)

    def run_layer(self, operator, operands):
        y, overflowed, acc_overflowed, _ = operator.compute(*operands)
        result = LayerResult(y.ravel(), overflowed, acc_overflowed, 100, operands[0].size, y.size)
        return result._replace(**{k: getattr(result, k) ^ 1 for k in self.spoiled})


def test_an_engine_may_take_whole_layers():
    layer = require_same_as_direct(convolution(), WholeLayers())
    assert (layer.cycles, layer.bytes_read, layer.bytes_written) == (100, 2 * 126, 2 * 210)
    assert run_network(dense().file(), [0] * 20, engine=WholeLayers()).layers[0].on == "model"


@pytest.mark.parametrize("part", ["y", "overflowed", "acc_overflowed"])
def test_a_whole_layer_is_compared_with_its_counts(part):
    x = np.zeros((7, 6, 3), np.int8)
    run = run_network(convolution().file(), x, engine=WholeLayers(**{part: True}))
    assert (run.mismatch.part, run.layers[0].mismatches) == (part, 210 if part == "y" else 1)


@pytest.mark.parametrize("groups", [2, 6])
def test_grouped_convolution(groups):
    net = convolution((1, 5, 4, 6), channels=12, groups=groups)
    require_same_as_direct(net, JobsOnTheModel(Build()), acc_bits=15)


def test_depthwise_cost_is_linear_in_the_channels():
    engines = {channels: JobsOnTheModel(Build()) for channels in (4, 64)}
    for channels, engine in engines.items():
        require_same_as_direct(convolution((1, 8, 8, channels), multiplier=1), engine)
    assert engines[64].macs == 16 * engines[4].macs


def test_utilization_on_the_rtl(verilator):
    depthwise = convolution((1, 16, 16, 8), multiplier=1)
    assert require_same_as_direct(depthwise, verilator, 1).utilization > 0.35
    whole = convolution((1, 16, 16, 8), channels=16)
    assert require_same_as_direct(whole, verilator, 1).utilization > 0.95


def test_narrow_accumulators_on_the_rtl():
    with RtlEngine("icarus", Build(2, 3, acc_bits=14, lanes=2)) as engine:
        for mode in ("saturate", "wrap"):
            for net in (
                convolution(channels=2),
                convolution(multiplier=2, dilation=(1, 2)),
                dense(),
            ):
                layer = require_same_as_direct(net, engine, 1, acc_bits=14, acc_overflow=mode)
                assert layer.acc_overflowed
    engine.scoreboard.require_agreement()


@pytest.mark.parametrize("part", ["y", "overflowed", "acc_overflowed"])
def test_a_mismatch_names_the_first_layer_and_element(part, monkeypatch):
    monkeypatch.setattr(grouping, "_GROUP_ELEMENTS", 1000)
    hidden_layers_seen = []

    def spoil(result):
        """Sample 1 of the second group, in the hidden layer; and the logits from the start."""
        hidden, values = result.y.shape[1:] == (32,), getattr(result, part).copy()
        hidden_layers_seen.extend([len(values)] * hidden)
        if (hidden and len(hidden_layers_seen) == 2) or result.y.shape[1:] == (10,):
            values[1, 5] = ~values[1, 5]
        return replace(result, **{part: values})

    network, samples, _ = digits()
    run = run_network(network, samples[:12], engine=JobsOnTheModel(spoil=spoil))
    found, element = run.mismatch, (hidden_layers_seen[0] + 1, 5)
    assert (found.layer, found.element, found.part) == (2, element, part)
    assert found.model != found.rtl
    assert run.layers[2].mismatches == 1
    if part == "y":
        assert run.tensors[found.tensor][element] == found.rtl


def test_the_host_scales_the_accumulators_that_litert_scales_in_float64():
    require_same_as_direct(dense(), JobsOnTheModel(), profile="litert")


@pytest.mark.parametrize("engine", [None, JobsOnTheModel()], ids=["direct", "lowered"])
def test_memory_stays_bounded_as_the_batch_grows(engine):
    network = parse_network(convolution((1, 16, 16, 32), channels=1).file())
    [x] = random_inputs(np.random.default_rng(0), network, 1000)
    plan, every_im2col_matrix = Plan(network), 9 * x.size
    tracemalloc.start()
    run = run_plan(plan, Samples(network, x), engine=engine)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < every_im2col_matrix / 2
    np.testing.assert_array_equal(run.output[-3:], run_network(network, x[-3:]).output)
