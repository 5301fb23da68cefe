import numpy as np
from cocotb.triggers import FallingEdge

from qmac.tb import Datapath

LIMITS = {"x_zero_point": 0, "w_zero_point": 0, "zero_point": 0, "bias": (-(2**23), 2**23 - 1)}
DATAPATH = Datapath("tosa", limits=LIMITS, shape=((1, 2), (1, 256), (1, 4)))


async def run(dut, job):
    y = np.zeros(job.shape, int)
    await FallingEdge(dut.clk)
    for i, j in np.ndindex(job.shape):
        dut.bias.value, dut.shift.value = int(job.bias[j]), int(job.output.shift[j])
        dut.multiplier.value, dut.valid.value = int(job.output.multiplier[j]), 1
        for k, (x, w) in enumerate(zip(job.x[i], job.w[:, j], strict=True), 1):
            dut.x.value, dut.w.value, dut.last.value = int(x), int(w), k == len(job.w)
            await FallingEdge(dut.clk)
        y[i, j] = dut.y.value.to_signed()
    dut.valid.value = 0
    return y
