"""What a matmul costs the hardware that the flags describe."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from ....model import InputError, Job, MatmulJob, QuantizeJob, Result
from ....rtl import timing
from ....rtl.npu.build import NpuBuild
from ....rtl.ports import Build, Top
from ..options.engine import EngineFlags


def matmul_cost(
    job: Job,
    result: Result,
    quantize_jobs: Sequence[QuantizeJob],
    where: EngineFlags,
    needs: dict[str, int],
) -> dict[str, Any]:
    """Clocks and traffic: as measured on a simulator, and as worked out on the model."""
    build, npu = where.build(**needs), where.npu_build(**needs)
    cycles = result.cycles or _predicted_cycles(job, build, npu, where.latency)
    cost: dict[str, Any] = {"build": asdict(build), "cycles": cycles}
    cost["cycles_estimated"] = bool(npu) and result.cycles is None
    if isinstance(job, MatmulJob):
        cost["matmul_cycles"] = cycles
        cost["utilization"] = timing.utilization(job.macs, cycles, build)
    if not npu:
        # x and w are quantized back to back before the matmul, and y by itself after it.
        shapes = [each.shape for each in quantize_jobs]
        runs = (timing.cycles(run, Top.QUANTIZER, build) for run in (shapes[:2], shapes[2:]))
        cost["cycles"] = cycles + sum(map(sum, runs))
    if result.bytes_read is not None:
        cost |= {"bytes_read": result.bytes_read, "bytes_written": result.bytes_written}
    return cost


def _predicted_cycles(job: Job, build: Build, npu: NpuBuild | None, latency: int) -> int:
    if not isinstance(job, MatmulJob):
        if npu:
            raise InputError("the NPU runs matmuls, and this case only requantizes")
        return timing.cycles([job.shape], Top.REQUANTIZER, build)[0]
    (m, k), n = job.x.shape, job.w.shape[1]
    if not npu:
        return timing.cycles([(m, k, n)], Top.ACCELERATOR, build)[0]
    from ....tb.npu.estimate import matmul_cycles  # other matmuls start faster without it

    zero_points = bool(np.any(job.w_zero_point))
    if not (cycles := matmul_cycles(m, k, n, npu, job.output is None, latency, zero_points)):
        raise InputError(f"a {m} x {k} by {k} x {n} matmul does not fit this NPU")
    return cycles
