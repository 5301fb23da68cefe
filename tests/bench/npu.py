"""ResNet-8 through the NPU on Verilator, once it is built."""

import numpy as np

from qmac.model.network import Plan, Samples, run_plan
from qmac.sim.engines.npu import NpuEngine
from tests.bench.measure import Comparison, side_by_side
from tests.shared import SHARED


def comparisons():
    if not SHARED.is_dir():
        yield Comparison("ResNet-8 on the NPU", "not run: there is no ../shared", "", "", "", None)
        return
    plan = Plan(SHARED / "networks/ic_resnet8.tflite")
    samples = Samples(plan.network, np.load(SHARED / "networks/ic_resnet8.input.npy")[:1])
    with NpuEngine("verilator") as engine:
        [seconds] = side_by_side(lambda: run_plan(plan, samples, engine=engine), rounds=2)
    yield Comparison(
        "ResNet-8 on the NPU", f"{seconds:.2f} s", "", "", "under 1.5 s", seconds < 1.5
    )
