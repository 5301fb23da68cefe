"""The NPU on Verilator: ResNet-8 once it is built, and how near the estimate of cycles comes."""

import numpy as np

from qmac.model.network import Plan, Samples, run_plan
from qmac.rtl.ports import Build
from qmac.sim.engines.npu import NpuBuild, NpuEngine
from qmac.sim.verify.regression.npu import NPU_TARGETS
from tests.bench.measure import Comparison, side_by_side
from tests.npu_layers import estimate_errors
from tests.shared import SHARED

BUILDS = (
    *(target.build for target in NPU_TARGETS),
    NpuBuild(Build(20, 3, lanes=3), bus_bits=128, buffer_kib=24),
    NpuBuild(Build(4, 16, lanes=8), bus_bits=32, buffer_kib=512),
)
SEED, LAYERS = 100, 120


def comparisons():
    yield from resnet()
    yield from estimates()


def estimates():
    errors = []
    for index, build in enumerate(BUILDS):
        with NpuEngine("verilator", build) as engine:
            errors += estimate_errors(engine, np.random.default_rng([SEED, index]), LAYERS)
    sizes = np.abs(errors)
    within = ", ".join(f"{np.mean(sizes <= n / 100):.1%} within {n}%" for n in (1, 5))
    measure, worst = f"the estimates of {len(sizes)} layers", sizes.max()
    yield Comparison(measure, within, "", f"at worst {worst:.1%}", "within 5%", worst <= 0.05)


def resnet():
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
