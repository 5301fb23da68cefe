"""The lectures' worked examples on an engine, beside the model's results and the printed ones."""

from dataclasses import dataclass

import numpy as np

from ...model import Engine, Overflow, RealMatmul, real_matmul
from ...model.arrays import Array
from ...model.lectures import QuantizeExample, matmul_example, range_examples, tensor_examples


@dataclass(frozen=True, eq=False)
class WorkedQuantization:
    example: QuantizeExample
    overflow: Overflow
    lecture: list[int]
    model: Array
    rtl: Array


@dataclass(frozen=True, eq=False)
class WorkedLectures:
    quantizations: list[WorkedQuantization]
    model_matmul: RealMatmul
    rtl_matmul: RealMatmul
    wrong: list[str]
    """The examples in which the engine does not give what the lecture prints."""


def work_lectures(engine: Engine, acc_bits: int = 32) -> WorkedLectures:
    """Run every example. The matmul is the lecture's only if its sums fit in `acc_bits`."""
    printed_as = {Overflow.SATURATE: "codes", Overflow.WRAP: "codes_if_wrapped"}
    runs = [
        (example, overflow, example.printed[key])
        for example in range_examples() + tensor_examples()
        for overflow, key in printed_as.items()
        if key in example.printed
    ]
    jobs = [example.job(overflow) for example, overflow, _ in runs]
    quantizations = [
        WorkedQuantization(*run, job.compute().y, result.y)
        for run, job, result in zip(runs, jobs, engine.run(jobs), strict=True)
    ]
    wrong = [q.example.name for q in quantizations if q.rtl.tolist() != q.lecture]

    example = matmul_example()
    model, rtl = (
        real_matmul(example.x, example.w, acc_bits=acc_bits, engine=e) for e in (None, engine)
    )
    stages = {"x_codes": rtl.job.x, "w_codes": rtl.job.w}
    if not model.result.acc_overflowed.any():
        stages["accumulators"] = rtl.result.y
    wrong += [key for key, got in stages.items() if not np.array_equal(got, example.printed[key])]
    return WorkedLectures(quantizations, model, rtl, wrong)
