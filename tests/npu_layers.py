"""Layers for the NPU, and how far the estimate of their cycles is from the RTL's count."""

import numpy as np

from qmac.model import Requantization
from qmac.model.network.operators import Call
from qmac.model.network.ops.elementwise import Add, Aligned
from qmac.model.network.ops.mac_layers import Convolution, Depthwise, MatMul
from qmac.model.network.ops.pooling import AveragePool, MaxPool, Mean
from qmac.model.network.windows import Slide, Window
from qmac.model.network.workloads import workload
from qmac.tb.npu import estimate
from qmac.tb.npu.packing import pack
from qmac.tb.npu.protocol import MEMORY_LATENCY
from qmac.tb.npu.rough_cycles import rough_cycles
from qmac.tb.npu.stimulus import random_call
from qmac.tb.stimulus.random_jobs import pick

CODES = Requantization(1 << 30, 40, method="double", rounding="half-away")
LONG = range(10_000, 200_000)


def zeros(*shape):
    return np.zeros(shape, np.int8)


def usual_call(rng, build):
    """A layer of a shape that real networks have, which takes a `LONG` time."""

    def size(least, most):
        return int(least * (most / least) ** rng.random())

    def channels(most):
        return pick(rng, [size(2, most), 8 * size(1, most / 8)])

    def window(x, dilation=1):
        slide = Slide(pick(rng, [1, 2, 3, 3, 5]), pick(rng, [1, 1, 2]), dilation)
        return Window(slide.same(x.shape[1]), slide.same(x.shape[2]))

    while True:
        x = zeros(1, size(4, 120), size(4, 120), channels(1200))
        (down, across) = sliding = window(x, pick(rng, [1, 1, 1, 2]))
        taps = down.taps, across.taps, x.shape[3]
        mac = {"output": pick(rng, [CODES, CODES, None]), "acc_bits": build.array.acc_bits}
        match int(rng.integers(10)):
            case 0 | 1 | 2:
                call = Call(Convolution(w=zeros(*taps, channels(300)), window=sliding, **mac), (x,))
            case 3 | 4:
                call = Call(Depthwise(w=zeros(*taps), window=sliding, **mac), (x,))
            case 5 | 6:
                rows = zeros(size(1, 2000), size(2, 8000))
                call = Call(MatMul(w=zeros(rows.shape[1], channels(1000)), **mac), (rows,))
            case 7:
                call = Call(pick(rng, [AveragePool, MaxPool])(window(x), -128, 127), (x,))
            case 8:
                call = Call(Mean((0, 1), True, 0, CODES), (x,))
            case _:
                call = Call(Add(*[Aligned(0, 1 << 30, 31)] * 2, CODES), (x, x))
        plan = pack(call, build, scratch=True).plan
        if sum(rough_cycles(loops, build) for loops in plan.each_image) in LONG:
            return call


def estimate_errors(engine, rng, count):
    """As shares of the count. A third of the layers are usual ones, and the rest are odd."""
    build, errors = engine.npu, []
    for index in range(count):
        call = random_call(rng, build, 30_000) if index % 3 else usual_call(rng, build)
        latencies = [MEMORY_LATENCY, int(2 ** rng.uniform(0, 9))]
        engine.memory_latency = latency = pick(rng, latencies)
        estimated = estimate.cycles(workload(call), build, latency)
        errors.append(estimated / engine.run_layer(*call).cycles - 1)
    return errors
