"""Layers whose windows exceed the input buffer run in slices of their channels."""

import numpy as np
import pytest

from qmac.model.network.operators import Call
from qmac.model.network.ops.mac_layers import Depthwise
from qmac.model.network.ops.pooling import AveragePool, MaxPool, Mean
from qmac.model.network.windows import Slide, Window
from qmac.model.network.workloads import Workload
from qmac.sim.engines.npu import NpuBuild, NpuEngine
from qmac.sim.verify.regression.npu import NPU_TARGETS
from qmac.tb import random_matmul_job
from qmac.tb.npu.estimate import plan_cycles
from qmac.tb.npu.packing import pack
from qmac.tb.npu.planning import plan_layer
from tests.npu_layers import CODES

DEFAULT, NARROW = NpuBuild(), NPU_TARGETS[1].build
SAME = Window(*[Slide(3, before=1, after=1)] * 2)


@pytest.mark.parametrize(
    ("workload", "terms_a_clock"),
    [
        (Workload(Depthwise, (1, 112, 112, 128), 128, SAME), 32),
        (Workload(Depthwise, (1, 60, 640, 32), 32, SAME), 32),
        (Workload(MaxPool, (1, 112, 112, 128), 128, SAME), 4),
        (Workload(Mean, (1, 49, 1, 1280), 1280), 4),
    ],
)
def test_slices_keep_such_a_layer_within_four_times_its_work(workload, terms_a_clock):
    plan = plan_layer(workload, DEFAULT)
    work = plan.loops.output_bytes * plan.loops.depth / terms_a_clock
    assert plan_cycles(plan, DEFAULT, 32) < 4 * work
    assert 0 < plan.scratch_bytes < plan.loops.input_bytes
    assert not plan_layer(workload, DEFAULT, scratch=False).scratch_bytes


def test_a_layer_that_fits_needs_no_scratch_memory():
    assert not plan_layer(Workload(Depthwise, (1, 56, 56, 128), 128, SAME), DEFAULT).slices


def depthwise(rng, channels, raw):
    job = random_matmul_job(rng, (2, 9, channels), NARROW.array.acc_bits, raw=raw)
    fields = {name: getattr(job, name) for name in ("bias", "output", "acc_bits", "acc_overflow")}
    w = job.w.reshape(3, 3, channels)
    return Depthwise(w=w, w_zero_point=w[0, 0], x_zero_point=5, window=SAME, **fields)


@pytest.mark.slow
def test_slices_give_the_models_results():
    rng = np.random.default_rng(0)
    layers = [
        (depthwise(rng, 100, raw=False), (2, 4, 20, 100)),  # whole blocks, and a part of one
        (depthwise(rng, 40, raw=True), (1, 4, 120, 40)),  # several slices in each block
        (depthwise(rng, 8, raw=False), (1, 4, 200, 8)),  # whole, it has pixels side by side
        (AveragePool(SAME, -100, 100), (1, 4, 30, 70)),
        (MaxPool(SAME, -128, 127), (1, 4, 30, 70)),
        (Mean((0, 1), True, 3, CODES), (2, 7, 7, 130)),
    ]
    with NpuEngine("verilator", NARROW) as engine:
        for operator, shape in layers:
            x = rng.integers(-128, 128, shape, np.int8)
            assert pack(Call(operator, (x,)), NARROW, scratch=True).plan.slices
            result, expected = engine.run_layer(operator, [x]), operator.compute(x)
            assert (result.y == expected.values.ravel()).all()
            assert result.overflowed == expected.overflowed
            assert result.acc_overflowed == expected.acc_overflowed
