"""Finding S and Z, step by step."""

from dataclasses import replace

from ...model import Overflow, Scheme
from .explanation import Section, Step
from .figures import figure, in_full, term
from .pencil import Pencil
from .problem import Problem


def scale_section(problem: Problem) -> Section:
    pencil, format = Pencil(problem), problem.format
    steps = [Step("codes", f"{format} runs from qmin = {format.qmin} to qmax = {format.qmax}")]
    if problem.scheme is None:
        steps.append(Step("given", "a code q stands for the real S (q - Z)"))
    elif not pencil.span:
        steps.append(Step("scale", "the range holds only 0, so any step would do: S = 1"))
    elif problem.scheme is Scheme.ABSMAX:
        steps += _absmax(pencil)
    else:
        steps += _zero_point(pencil)
    scale = figure(pencil.scale) if problem.scheme else in_full(pencil.scale)
    title = f"S = {scale} and Z = {pencil.zero_point}"
    if (in_hardware := problem.job.quantization.zero_point) != pencil.zero_point:
        title += f" on paper, {in_hardware} in hardware"
    return Section(title, steps + _differences(pencil))


def _absmax(pencil: Pencil) -> list[Step]:
    largest, scale, qmax = in_full(pencil.span), figure(pencil.scale), pencil.steps
    return [
        Step("scale", f"S = max |r| / qmax = {largest} / {qmax} = {scale}"),
        Step("zero point", "Z = 0, because absmax is symmetric"),
        Step("check", f"max |r| / S = {largest} / {scale} = {qmax}, which is qmax"),
    ]


def _zero_point(pencil: Pencil) -> list[Step]:
    problem, format = pencil.problem, pencil.problem.format
    low, high, scale = in_full(pencil.low), in_full(pencil.high), figure(pencil.scale)
    from_the_top = format.qmax - pencil.high / pencil.scale
    steps = [
        Step(
            "scale",
            "S = (rmax - rmin) / (qmax - qmin) "
            f"= ({high} - {term(low)}) / {pencil.steps} = {scale}",
        ),
        Step(
            "zero point",
            f"Z = round(qmin - rmin / S) = round({format.qmin} - {term(low)} / {scale}) "
            f"= round({figure(pencil.unrounded_zero_point)}) = {pencil.zero_point}",
        ),
        Step(
            "check",
            f"from the other end, qmax - rmax / S = {format.qmax} - {high} / {scale} "
            f"= {figure(from_the_top)}, which also rounds to {pencil.nearest(from_the_top)}",
        ),
    ]
    if problem.leaves_out_zero:
        given = f"{in_full(problem.low)} to {in_full(problem.high)}"
        steps.insert(0, Step("widen", f"real 0 needs a code, so {given} becomes {low} to {high}"))
    return steps


def _differences(pencil: Pencil) -> list[Step]:
    problem, q, steps = pencil.problem, pencil.problem.job.quantization, []
    if problem.leaves_out_zero and problem.low != problem.high:
        lecture = replace(pencil, widens=False, clamps_zero_point=False)
        nearest_code = lecture.fit(lecture.zero_point, Overflow.SATURATE)
        clamped = f", or {nearest_code} if it is kept among the codes"
        text = (
            f"The lectures do not widen the range. They get S = {figure(lecture.scale)} and Z = "
            f"{lecture.zero_point}{clamped * (nearest_code != lecture.zero_point)}. "
            "Either working is right."
        )
        steps.append(Step("unwidened", text))
    if q.zero_point != pencil.zero_point:
        text = (
            f"The hardware has Z = {q.zero_point}. In float32, S is {figure(float(q.scale), 9)}, "
            f"which tips {figure(pencil.unrounded_zero_point)} the other way. Both are right."
        )
        steps.append(Step("float32", text))
    return steps
