"""Finding S and Z, step by step."""

from dataclasses import replace

from ...model import Overflow, Scheme
from .explanation import Section, Step
from .figures import in_full
from .paper import PaperWorking
from .problem import Problem
from .wording import limits, phrase, step


def scale_section(problem: Problem) -> Section:
    paper, q = PaperWorking(problem), problem.job.quantization
    steps = [step("scale.codes", format=q.format, **limits(q.format)), *_recipe(paper)]
    if problem.has_unwidened_recipe:
        steps.append(_unwidened(paper))
    scale = paper.scale if problem.scheme else in_full(paper.scale)
    on_paper, in_hardware = paper.zero_point, int(q.zero_point)
    if in_hardware == on_paper:
        return Section(phrase("scale.title", S=scale, Z=on_paper), steps)
    tie = step(
        "scale.float32",
        S=float(q.scale),
        Z=on_paper,
        hardware=in_hardware,
        unrounded=paper.unrounded_zero_point,
        by=abs(on_paper - in_hardware),
        direction="higher" if on_paper > in_hardware else "lower",
    )
    title = phrase("scale.title_with_tie", S=scale, Z=on_paper, hardware=in_hardware)
    return Section(title, [*steps, tie])


def _recipe(paper: PaperWorking) -> list[Step]:
    problem = paper.problem
    if problem.scheme is None:
        names = ["given"]
    elif not paper.span:
        names = ["only_zero"]
    elif problem.scheme is Scheme.ABSMAX:
        names = ["absmax", "absmax_zero_point", "absmax_check"]
    else:
        names = ["widen"] * problem.leaves_out_zero + ["scale", "zero_point", "check"]
    values = {
        **limits(problem.format),
        "rmin": problem.low,
        "rmax": problem.high,
        "low": paper.low,
        "high": paper.high,
        "span": paper.span,
        "steps": paper.steps,
        "unrounded": paper.unrounded_zero_point,
    }
    return [step(f"scale.{name}", S=paper.scale, Z=paper.zero_point, **values) for name in names]


def _unwidened(paper: PaperWorking) -> Step:
    lecture = replace(paper, widens=False, clamps_zero_point=False)
    kept = lecture.fit(lecture.zero_point, Overflow.SATURATE)
    clamped = phrase("scale.clamped", Z=kept) if kept != lecture.zero_point else ""
    return step("scale.unwidened", S=lecture.scale, Z=lecture.zero_point, clamped=clamped)
