"""The estimate of the NPU's cycles: against the RTL, and against itself with no gaps."""

import numpy as np
import pytest
from amaranth.hdl import Fragment

from qmac.model.network.ops.elementwise import Add
from qmac.model.network.ops.mac_layers import Convolution, Depthwise, MatMul
from qmac.model.network.ops.pooling import MaxPool, Mean
from qmac.model.network.windows import Slide, Window
from qmac.model.network.workloads import Workload
from qmac.rtl.npu.arithmetic import Arithmetic
from qmac.rtl.npu.buffer import Buffer
from qmac.rtl.npu.loader import SLOTS
from qmac.rtl.ports import Build
from qmac.sim.engines.npu import NpuBuild, NpuEngine
from qmac.sim.verify.regression.npu import NPU_TARGETS
from qmac.tb.npu import estimate
from qmac.tb.npu.estimate import delays
from qmac.tb.npu.estimate.pipeline import TimedLayer
from tests.npu_layers import estimate_errors

DEFAULT, NARROW = NpuBuild(), NPU_TARGETS[1].build
SAME = Slide(3, before=1, after=1)


def test_the_delays_are_those_that_the_rtl_declares():
    arithmetic = Arithmetic(DEFAULT)
    Fragment.get(arithmetic, None)  # or Amaranth warns that it was never used
    declared = Buffer.latency, arithmetic.latency, SLOTS
    assert declared == (delays.BUFFER, delays.ARITHMETIC, delays.SLOTS)


@pytest.mark.parametrize(
    ("workload", "build", "latency"),
    [
        (Workload(Convolution, (1, 20, 20, 16), 16, Window(SAME, SAME)), DEFAULT, 32),
        # Its pieces of output start on words only if the gaps keep them in step.
        (Workload(Add, (50_000,)), NARROW, 32),
        # The writer is a little slower than the array.
        (Workload(Depthwise, (1, 776, 6, 1), 1, Window(Slide(1), SAME)), NARROW, 32),
        # The input's lead grows along a row, and pays for the rows that the stride skips.
        (Workload(MaxPool, (1, 4, 5000, 2), 2, Window(Slide(1, 2), Slide(3))), DEFAULT, 32),
        (Workload(Mean, (1, 30_000, 1, 1), 1), DEFAULT, 32),
        (Workload(MatMul, (1, 3000), 64), DEFAULT, 500),
    ],
)
def test_leaving_out_turns_changes_little(workload, build, latency, monkeypatch):
    with_gaps = estimate.cycles(workload, build, latency)
    monkeypatch.setattr(TimedLayer, "_long_enough", lambda self, began: False)
    assert with_gaps == pytest.approx(estimate.cycles(workload, build, latency), rel=0.02)


def test_a_layer_far_too_long_to_follow_whole():
    m, k, n = 100_000, 512, 2048
    assert estimate.matmul_cycles(m, k, n, DEFAULT) == pytest.approx(m * k * n / 64, rel=0.01)


def test_a_slow_memory_costs_its_latency_for_each_trip():
    tall = NpuBuild(Build(32, 4))  # its chunks outlast the wait after which time is moved on
    near, far = (estimate.matmul_cycles(2, 128, 4, tall, False, n) for n in (1000, 10_000))
    assert far - near == 3 * 9000  # the command, the operands, and the last write


@pytest.mark.slow
@pytest.mark.parametrize("target", NPU_TARGETS, ids=str)
def test_random_layers_take_what_was_estimated(target):
    with NpuEngine("verilator", target.build) as engine:
        errors = np.abs(estimate_errors(engine, np.random.default_rng(0), 30))
    assert errors.max() <= 0.05
    assert np.median(errors) <= 0.002  # or a fixed delay has changed
