"""A whole quantization, explained: S and Z, each value, and a student's answers."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...model import Case, Engine, InputError, ModelEngine, Overflow, QuantizeJob
from ...model.jobs import engine_or_model
from .explanation import Explanation, Section, Step
from .flags import scaling_of
from .mark_scheme import marks_section
from .marking import mark
from .paper import PaperWorking
from .problem import Problem, pose
from .scale_steps import scale_section
from .value_steps import value_section


def explain(
    values: ArrayLike | Case,
    *,
    answers: Mapping[str, object] | None = None,
    engine: Engine | None = None,
    **flags: Any,
) -> Explanation:
    """Work through the quantization of `values`, as the lecture does.

    `flags` are those of `qmac quantize`, such as `range=(-1.08, 2.12)` and `bits=2`. `answers`
    are a student's, by the names S, Z and q. The codes come from `engine`.
    """
    case = values if isinstance(values, Case) else Case({"x": values})
    problems, engine = pose(case, scaling_of(flags)), engine_or_model(engine)
    if not problems:
        raise InputError("there are no values to explain")
    if isinstance(answers, Mapping) and answers and len(problems) > 1:
        raise InputError("answers are marked against one scale, so not for several channels")
    marks = [] if answers is None else mark(problems[0], answers)

    sections, channels = [], []
    for number, problem in enumerate(problems):
        worked, results = _work(problem, engine)
        if len(problems) > 1:
            worked[0] = worked[0]._replace(title=f"Channel {number}: {worked[0].title}")
        sections += worked
        channels.append(results)
    shown, size = sum(len(problem.values) for problem in problems), np.size(case.fields["x"])
    if shown < size:
        more = Step("all", "`qmac quantize` gives every code")
        sections.append(Section(f"These are the first {shown} of {size:,} values", [more]))
    sections += marks_section(marks)
    results = channels[0] if len(channels) == 1 else {"channels": channels}
    return Explanation(sections, results | {"marks": [asdict(m) for m in marks]})


def _work(problem: Problem, engine: Engine) -> tuple[list[Section], dict[str, Any]]:
    job, paper = problem.job, PaperWorking(problem)
    jobs = [QuantizeJob(job.x, job.quantization, job.profile, mode) for mode in Overflow]
    by_mode = dict(zip(Overflow, engine.run(jobs), strict=True))
    saturated, wrapped = by_mode[Overflow.SATURATE].y, by_mode[Overflow.WRAP].y
    result = by_mode[job.overflow]

    sections = [scale_section(problem)]
    for index, code in enumerate(result.y.tolist()):
        section = value_section(problem, index, code)
        if not isinstance(engine, ModelEngine):
            text = f"the RTL gives {saturated[index]} saturating and {wrapped[index]} wrapping"
            if code != problem.float32.codes[index]:
                text += f". That is a fault: the model gives {problem.float32.codes[index]}"
            section.steps.append(Step(engine.name, text))
        sections.append(section)
    return sections, {
        "format": str(problem.format),
        "scale": job.quantization.scale.item(),
        "zero_point": job.quantization.zero_point.item(),
        "codes": result.y.tolist(),
        "saturated": saturated.tolist(),
        "wrapped": wrapped.tolist(),
        "overflowed": result.overflowed.tolist(),
        "on_paper": {
            "scale": float(paper.scale),
            "zero_point": paper.zero_point,
            "codes": [None if r is None else paper.code(r) for r in problem.values],
        },
    }
