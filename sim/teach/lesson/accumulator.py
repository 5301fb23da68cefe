"""Section 6: one sum overflowing an 8-bit cell, under saturate and wrap, from its waveform."""

from itertools import accumulate, product
from typing import Any, NamedTuple

import numpy as np

from ....model import Format, MatmulJob, Overflow, running_sum
from ....model.arrays import Array
from ...engines import Build
from ..figures import binary, sum_text
from ..sums import additions, lessons
from .drawing import Axis, Frame, Plot
from .waveform import Wave, first_clock, record, wave

FORMAT = Format(8)
SUMS = ([100, 100, -100], [100, -100, 100], [90, 60, 50])


class _Run(NamedTuple):
    """A cell's registers, from the clock of its first product until `acc` has the last."""

    products: Array
    acc: Array


def section() -> dict[str, Any]:
    cases = list(product(SUMS, Overflow))
    jobs = [_job(terms, mode) for terms, mode in cases]
    with record(jobs, Build(1, 1, FORMAT.bits, lanes=1)) as trace:
        products, acc = trace.cell(0, 0, "product"), trace.cell(0, 0, "acc")

    runs: dict[str, dict[Overflow, _Run]] = {}
    end = 0
    for terms, mode in cases:
        start = first_clock(products, terms, end)
        end = first_clock(acc, running_sum(terms, FORMAT, mode).values, start) + len(terms)
        runs.setdefault(sum_text(terms), {})[mode] = _Run(products[start:end], acc[start:end])
    return {"format": FORMAT, "panels": [_panel(terms, runs[sum_text(terms)]) for terms in SUMS]}


def _job(terms: list[int], mode: Overflow) -> MatmulJob:
    return MatmulJob([terms], np.ones((len(terms), 1)), acc_bits=FORMAT.bits, acc_overflow=mode)


def _panel(terms: list[int], runs: dict[Overflow, _Run]) -> dict[str, Any]:
    products = runs[Overflow.SATURATE].products
    clocks, lag = range(1, len(products) + 1), len(products) - len(terms)
    exact = [*[0] * lag, *accumulate(terms)]
    plot = Plot(
        Axis(0.5, len(clocks) + 0.5, clocks), Axis(230, -160, [FORMAT.qmin, 0, FORMAT.qmax])
    )
    stories = {
        mode: [
            *["The accumulator starts at 0"] * lag,
            *(step.text for step in additions(terms, run.acc[lag:].tolist(), FORMAT, mode)),
        ]
        for mode, run in runs.items()
    }

    frames: list[Frame] = []
    for index, clock in enumerate(clocks):
        frame: Frame = {"label": clock, "cursor": f"--clock:{clock}", "x": plot.x(clock)}
        for mode, run in runs.items():
            held = int(run.acc[index])
            frame[mode] = held
            frame[f"{mode}_bits"] = binary(held, FORMAT.bits)
            frame[f"{mode}_y"] = plot.y(held)
            frame[f"{mode}_story"] = f"{stories[mode][index]}."
        frames.append(frame)
    return {
        "name": sum_text(terms),
        "plot": plot,
        "exact": plot.points(clocks, exact),
        "lines": {mode: plot.points(clocks, run.acc) for mode, run in runs.items()},
        "waves": [
            Wave("product", "bus", [(value, 1) for value in products]),
            *(wave(f"acc, {mode}", mode, run.acc) for mode, run in runs.items()),
        ],
        "totals": [sum(terms), *(run.acc[-1] for run in runs.values())],
        "lessons": lessons(terms, FORMAT),
        "start": lag + 1,
        "frames": frames,
    }
