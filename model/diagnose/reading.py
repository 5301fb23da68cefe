"""The samples that a case, or a run of matmuls, holds."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ..arguments import instance, items, whole_number
from ..arrays import Array, scales
from ..cases import Case
from ..errors import InputError
from ..formats import INT32
from ..jobs import MatmulJob, QuantizeJob
from .behaviour import ObservedSamples, activation_range
from .matmuls import ObservedMatmul
from .quantizing import QuantizeSamples
from .requantizing import SCALES, RequantizeSamples
from .summing import MatmulSamples, SumSamples


def samples_of(case: Case) -> ObservedSamples:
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
        matmuls, result = (ObservedMatmul.of(job, y),), job.compute()
        columns |= _places(0, 0, job.shape) | {"acc": np.asarray(result.accumulators)}
        if job.output is None:
            return SumSamples(columns | {"zero_point": np.asarray(0)}, INT32, matmuls=matmuls)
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
        overflows = job.acc_bits == INT32.bits and bool(result.acc_overflowed.any())
        return MatmulSamples(
            columns, output.format, activation, matmuls=matmuls, overflows_int32=overflows
        )
    return RequantizeSamples(columns, output.format, activation)


def samples_of_matmuls(
    observed: Iterable[ObservedMatmul], cells: tuple[int, int] | None
) -> SumSamples:
    matmuls = tuple(instance("a matmul", m, ObservedMatmul) for m in items("matmuls", observed))
    if not matmuls:
        raise InputError("there are no matmuls to diagnose")
    if len({(m.x_format, m.w_format, m.acc_format, m.acc_overflow) for m in matmuls}) > 1:
        raise InputError("the matmuls must all have the same formats and the same accumulator")
    if cells is not None:
        sides = [whole_number("cells", side, range(1, 1 << 16)) for side in items("cells", cells)]
        if len(sides) != 2:
            raise InputError(f"cells must be the array's rows and columns, not {cells}")
        cells = sides[0], sides[1]
    starts = np.cumsum([0, *(matmul.y.size for matmul in matmuls)])
    each = [_places(i, starts[i], m.y.shape) | {"y": m.y} for i, m in enumerate(matmuls)]
    columns = {
        name: np.concatenate(
            [np.broadcast_to(part[name], part["y"].shape).ravel() for part in each]
        )
        for name in each[0]
    }
    columns["zero_point"] = np.asarray(0)
    samples = SumSamples(columns, matmuls[0].acc_format, matmuls=matmuls, cells=cells)
    return replace(samples, columns=columns | {"acc": samples.sums(lambda _, t: t.total())})


def _places(matmul: int, start: int, shape: tuple[int, ...]) -> dict[str, Array]:
    """Where each output of a matmul is. `index` counts the outputs of all the matmuls."""
    row, column = np.indices(shape, sparse=True)
    index = start + row * shape[1] + column
    return {"matmul": np.asarray(matmul), "row": row, "column": column, "index": index}
