"""Each way in which a run can be wrong is noticed, and a layer survives being saved."""

import numpy as np
import pytest

from qmac.rtl.npu.build import NpuBuild
from qmac.rtl.npu.registers import Cause
from qmac.tb.npu.layer_jobs import OPERATORS, LayerJob, lay_out
from qmac.tb.npu.protocol import Ending
from qmac.tb.npu.stimulus import random_call
from qmac.tb.npu.verdict import judge

BUILD = NpuBuild()


def job(seed):
    return LayerJob(random_call(np.random.default_rng(seed), BUILD, 2000), gap=3, base=4096)


@pytest.mark.parametrize(
    ("flipped", "registers", "cause"),
    [
        (None, {}, ""),
        (0, {}, "y differs"),
        (-1, {}, "wrote outside"),
        (None, {"cause": Cause.READ_ERROR}, "wrong cause"),
        (None, {"completed": 9}, "completed"),
        (None, {"overflows": -1}, "register overflows"),
        (None, {"acc_overflows": -1}, "acc_overflows"),
    ],
)
def test_the_verdict(flipped, registers, cause):
    jobs = [job(0)]
    image, expected = lay_out(jobs, BUILD), jobs[0].expected
    values, counts = expected.values, (expected.overflowed, expected.acc_overflowed)
    memory, start = bytearray(image.memory), image.outputs[0].address - image.base
    memory[start : start + values.nbytes] = values.tobytes()
    if flipped is not None:
        memory[start + flipped] ^= 1
    end = Ending(Cause.NONE, image.count, 1, *counts, 0, 0, bytes(memory))
    verdict = judge(jobs, image, end._replace(**registers))
    assert cause in verdict.cause
    assert bool(verdict.cause) == bool(cause)


def test_a_saved_layer_lays_out_the_same_memory():
    jobs = [job(seed) for seed in range(50)]
    assert {type(job.call.operator) for job in jobs} == set(OPERATORS.values())
    restored = [LayerJob.from_arrays(job.arrays()) for job in jobs]
    assert lay_out(restored, BUILD).memory == lay_out(jobs, BUILD).memory
