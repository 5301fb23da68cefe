import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, FallingEdge

from qmac.tb import Datapath, Scoreboard

NO_ZERO_POINTS = dict.fromkeys(["x_zero_point", "w_zero_point", "zero_point"], (0, 0))
DATAPATH = Datapath("tosa", limits={**NO_ZERO_POINTS, "bias": (-(2**23), 2**23 - 1)})


@cocotb.test()
async def matmul(dut):
    Clock(dut.clk, 10, "ns").start()
    dut.rst.value, dut.valid.value = 1, 0
    await ClockCycles(dut.clk, 2, FallingEdge)
    dut.rst.value, dut.valid.value = 0, 1
    rng, scoreboard = np.random.default_rng(0), Scoreboard()
    for _ in range(40):
        job = DATAPATH.matmul_job(rng, shape=(2, 5, 8))
        y = np.zeros(job.shape, int)
        for i, j in np.ndindex(job.shape):
            dut.bias.value, dut.shift.value = int(job.bias[j]), int(job.output.shift[j])
            dut.multiplier.value = int(job.output.multiplier[j])
            for k, (x, w) in enumerate(zip(job.x[i], job.w[:, j], strict=True), 1):
                dut.x.value, dut.w.value, dut.last.value = int(x), int(w), k == len(job.w)
                await FallingEdge(dut.clk)
            y[i, j] = dut.y.value.to_signed()
        scoreboard.compare(job, y)
    scoreboard.require_agreement()
