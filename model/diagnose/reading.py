"""The samples that a case holds."""

import numpy as np

from ..arrays import Array, scales
from ..cases import Case
from ..errors import InputError
from ..formats import INT32
from ..jobs import MatmulJob, QuantizeJob
from .behaviour import Samples, activation_range
from .quantizing import QuantizeSamples
from .requantizing import SCALES, RequantizeSamples
from .summing import MatmulSamples, SumSamples


def samples_of(case: Case) -> Samples:
    job = case.job()
    if (y := case.expected(job.shape)) is None:
        raise InputError("the case has no y: store the observed outputs under that key")
    columns: dict[str, Array] = {"y": np.atleast_1d(y)}
    if isinstance(job, QuantizeJob):
        q = job.quantization
        columns["x"], columns["scale"] = job.x, q.spread("scale", job.shape)
        columns["zero_point"] = q.spread("zero_point", job.shape).astype(np.int64)
        return QuantizeSamples(columns, q.format, has_nan=bool(np.isnan(job.x).any()))

    if isinstance(job, MatmulJob):
        columns["acc"] = np.asarray(job.compute().accumulators)
        columns["row"], columns["column"] = np.indices(job.shape, sparse=True)
        if job.output is None:
            return SumSamples(columns | {"zero_point": np.asarray(0)}, INT32, job=job)
    else:
        columns["acc"] = job.acc
    output = job.output
    assert output
    columns["zero_point"] = np.asarray(output.zero_point)
    if "y_scale" in case.fields:
        columns |= {name: scales(name, case.fields[name]).ravel() for name in SCALES}
    else:
        columns |= {"multiplier": output.multiplier, "shift": output.shift}
    activation = activation_range(output.format, output.activation_min, output.activation_max)
    if isinstance(job, MatmulJob):
        return MatmulSamples(columns, output.format, activation, job=job)
    return RequantizeSamples(columns, output.format, activation)
