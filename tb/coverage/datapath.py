"""Functional coverage of someone else's hardware: the bins that its `Datapath` can reach."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...model import Format, Job, MatmulJob, QuantizeJob, RequantizeJob
from ...rtl.ports import Build
from ..device.inputs import Span
from ..stimulus.datapath import Datapath
from .bins import Group
from .facts import Facts, job_facts

_ENDS = ("least", "greatest")
_OPERANDS = ("x", "w", "x_zero_point", "w_zero_point", "bias")
_SCALING = ("multiplier", "shift", "zero_point")


def datapath_bins(datapath: Datapath) -> list[str]:
    return [name for group in _groups(datapath) for name in group.names()]


def datapath_hits(datapath: Datapath, jobs: Sequence[Job]) -> Counter[str]:
    """The bins that `jobs` hit, if the hardware got them right."""
    hits: Counter[str] = Counter()
    groups, build = list(_groups(datapath)), Build(code_bits=max(datapath.format.bits, 8))
    for job in jobs:
        facts = job_facts(job, job.compute(), build) | _own_facts(datapath, job)
        for group in groups:
            hits.update(dict(group.hits(facts)))
    return hits


def _groups(datapath: Datapath) -> Iterator[Group]:
    def group(name: str, **axes: Sequence[str]) -> Group:
        return Group(name, "", axes, {})

    spans, matmul = datapath.spans, datapath.kind == "matmul"
    for name, span in _ranges(datapath).items():
        if span.low < span.high:
            yield group(name, **{f"{name} at": _ENDS})
    reach = spans["acc"]
    if matmul:
        sums, acc = _sum_range(datapath), Format(datapath.acc_bits)
        yield group("sum", **{"sum at": _ENDS})
        ways = ["products overflow down"] * (sums.low < acc.qmin)
        yield group("accumulator", sum=ways + ["products overflow up"] * (sums.high > acc.qmax))
        reach = Span(sums.low + spans["bias"].low, sums.high + spans["bias"].high) & (
            acc.qmin,
            acc.qmax,
        )
    if datapath.kind == "quantize":
        yield group("rounding", sign=_signs(datapath, Span(-1, 1)), fraction=["whole", "tie"])
        yield group("float_class", float=["zero", "subnormal", "normal", "infinite", "NaN"])
        yield group("range_end", code=["below", "at qmin", "at qmax", "above"])
    elif not (matmul and datapath.raw):
        fractions = ["whole"] + ["tie"] * _can_tie(datapath, reach)
        yield group("rounding", sign=_signs(datapath, reach), fraction=fractions)
        scale, format = spans["multiplier"].high / 2 ** spans["shift"].low, datapath.format
        below = reach.low * scale + spans["zero_point"].low < format.qmin - 1
        above = reach.high * scale + spans["zero_point"].high > format.qmax + 1
        yield group("range_end", code=["below"] * below + ["above"] * above)


def _ranges(datapath: Datapath) -> dict[str, Span]:
    """Each input that the jobs have, and each size."""
    names = {"quantize": ["zero_point"], "requantize": ["acc", *_SCALING]}.get(datapath.kind)
    names = names or [*_OPERANDS, *(() if datapath.raw else _SCALING)]
    axes = "MKN" if datapath.kind == "matmul" else ["length"]
    sizes = {axis: Span(s[0], s[-1]) for axis, s in zip(axes, datapath.sizes, strict=True)}
    return {name: datapath.spans[name] for name in names} | sizes


def _sum_range(datapath: Datapath) -> Span:
    return Span(*(datapath.sizes[1][-1] * end for end in datapath.product_range()))


def _signs(datapath: Datapath, reach: Span) -> list[str]:
    """Those of the scaled values that can give a code within the range."""
    zero_point, format = datapath.spans["zero_point"], datapath.format
    negative = reach.low < 0 and zero_point.high > format.qmin
    return ["negative"] * negative + ["positive"] * (
        reach.high > 0 and zero_point.low < format.qmax
    )


def _can_tie(datapath: Datapath, reach: Span) -> bool:
    """Whether the roundest multiplier takes some accumulator to a half that is within the range."""
    (low, high), shifts = datapath.spans["multiplier"], datapath.spans["shift"]
    zeros = max((high ^ max(low - 1, 0)).bit_length() - 1, 0)
    shift = max(shifts.low, zeros + 1)
    small = 0 < high >> zeros < datapath.format.qmax
    return small and shift <= shifts.high and 1 << shift - zeros - 1 <= max(reach.high, -reach.low)


def _own_facts(datapath: Datapath, job: Job) -> Facts:
    result, format = job.compute(), datapath.format
    values: dict[str, Any] = {"length": job.shape[0]}
    ranges = _ranges(datapath)
    if isinstance(job, MatmulJob):
        values = {name: getattr(job, name) for name in _OPERANDS}
        values |= {"M": len(job.x), "K": len(job.w), "N": job.shape[1]}
        values["sum"] = (job.x.astype(int) - job.x_zero_point) @ (
            job.w.astype(int) - job.w_zero_point
        )
        ranges["sum"] = _sum_range(datapath)
    if isinstance(job, RequantizeJob):
        values["acc"] = job.acc
    if isinstance(job, QuantizeJob):
        values["zero_point"], upward = job.quantization.zero_point, job.x > 0
    else:
        upward = np.asarray(result.accumulators) > 0
        values |= {name: getattr(job.output, name) for name in _SCALING if job.output}
    facts: Facts = {
        f"{name} at": {
            end: np.equal(value, at) for end, at in zip(_ENDS, ranges[name], strict=True)
        }
        for name, value in values.items()
    }
    out = result.overflowed
    ends = {
        "at qmin": ~out & (result.y == format.qmin),
        "at qmax": ~out & (result.y == format.qmax),
    }
    return facts | {"code": {"below": out & ~upward, "above": out & upward, **ends}}
