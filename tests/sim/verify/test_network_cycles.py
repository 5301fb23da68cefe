"""The cycles that the model gives a network are those that the RTL takes."""

import numpy as np

from qmac.model.network import digits, grouping, parse_network, run_network
from qmac.sim.engines import Build, RtlEngine
from qmac.sim.verify.network_cycles import with_cycles
from tests.model.network import layers
from tests.model.network.runtimes import random_inputs


def require_same_cycles(engine, network, inputs):
    counted = run_network(network, inputs, engine=engine)
    modelled = with_cycles(run_network(network, inputs), engine.build)
    assert any(layer.cycles for layer in counted.layers)
    for ours, theirs in zip(modelled.layers, counted.layers, strict=True):
        assert (ours.cycles, ours.utilization) == (theirs.cycles, theirs.utilization)


def layers_of_each_kind(seed):
    for net in (
        layers.random_convolution(seed, depthwise=False),
        layers.random_convolution(seed, depthwise=True),
        layers.convolution((1, 4, 4, 6), channels=6, groups=2),
        layers.transposed_convolution(seed),
        layers.batch_matmul((3,), (1,), seed=seed),
        layers.dense(),
    ):
        network = parse_network(net.file())
        inputs = random_inputs(np.random.default_rng(seed), network, 1 + seed % 4)
        yield network, inputs if len(inputs) > 1 else inputs[0]


def test_on_the_default_array_with_samples_in_several_groups(verilator, monkeypatch):
    monkeypatch.setattr(grouping, "_GROUP_ELEMENTS", 1000)
    network, samples, _ = digits()
    require_same_cycles(verilator, network, samples[:11])
    for seed in range(8):
        for network, inputs in layers_of_each_kind(seed):
            require_same_cycles(verilator, network, inputs)


def test_on_an_odd_array():
    with RtlEngine("icarus", Build(2, 3, lanes=1)) as engine:
        for network, inputs in layers_of_each_kind(4):
            require_same_cycles(engine, network, inputs)
