"""Section 5: the lecture's matmul on the array, clock by clock, from its waveform."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ....model import real_matmul
from ....model.arrays import Array
from ....model.lectures import matmul_example
from ...engines import Build
from .drawing import Frame
from .waveform import CELL_SIGNALS, Trace, Wave, first_clock, record, wave

ACC_BITS = 16


@dataclass(frozen=True)
class _Timing:
    """The clocks on which each thing happens, as found in the waveform."""

    beats_in: list[int]
    operands: range
    products: range
    finished: int
    beats_out: list[int]


def section() -> dict[str, Any]:
    example = matmul_example()
    matmul = real_matmul(example.x, example.w, acc_bits=ACC_BITS)
    x, w, sums = matmul.job.x.astype(int), matmul.job.w.astype(int), matmul.result.y
    (rows, cols), depth = sums.shape, len(w)
    # With a lane for each row, a beat out is a column of the result.
    build = Build(rows, cols, ACC_BITS, lanes=rows)
    with record([matmul.job], build) as trace:
        cells = {signal: _all_cells(trace, signal, build) for signal in CELL_SIGNALS}
        operands = first_clock(cells["x"][:, :, 0], x.T)
        products = first_clock(cells["product"], x.T[:, :, None] * w[:, None, :], operands)
        timing = _Timing(
            trace.beats("s_axis_x"),
            range(operands, operands + depth),
            range(products, products + depth),
            first_clock(cells["sum"], [sums], products),
            trace.beats("m_axis_y"),
        )
        shown = slice(timing.beats_in[0], timing.beats_out[-1] + 1)
        waves = {(r, c): _waves(trace, cells, r, c, shown) for r, c in np.ndindex(rows, cols)}

    clocks = range(shown.start, shown.stop)
    largest = tuple(map(int, np.unravel_index(np.abs(sums).argmax(), sums.shape)))
    return {
        "x": x.tolist(),
        "w": w.tolist(),
        "build": build,
        "waves": waves,
        "widths": [_width(clock, timing) for clock in clocks],
        "largest": largest,
        "largest_sum": sums[largest],
        "largest_real": f"{matmul.dequantized[largest]:.1f}",
        "largest_exact": f"{(example.x.astype(float) @ example.w)[largest]:.1f}",
        "start": timing.operands[-1] - shown.start,
        "frames": [_frame(clock, timing, cells) for clock in clocks],
    }


def _all_cells(trace: Trace, signal: str, build: Build) -> Array:
    """One signal of every cell, indexed by clock, row and column."""
    grid = [[trace.cell(r, c, signal) for c in range(build.cols)] for r in range(build.rows)]
    return np.moveaxis(np.array(grid), -1, 0)


def _waves(trace: Trace, cells: dict[str, Array], row: int, col: int, shown: slice) -> list[Wave]:
    return [
        wave("in valid", "bit", trace.port("s_axis_x_tvalid")[shown]),
        *(
            wave(signal, "bit" if signal == "first" else "bus", samples[shown, row, col])
            for signal, samples in cells.items()
        ),
        wave("out valid", "bit", trace.port("m_axis_y_tvalid")[shown]),
        wave(f"out row {row}", "bus", trace.port("m_axis_y_tdata", row)[shown]),
    ]


def _width(clock: int, timing: _Timing) -> int:
    """A clock's share of the waveform, by how long its numbers are."""
    if timing.products[0] <= clock < timing.finished or clock in timing.beats_out:
        return 7
    return 5 if clock in timing.operands else 3


def _frame(clock: int, timing: _Timing, cells: dict[str, Array]) -> Frame:
    number = clock - timing.beats_in[0] + 1
    frame: Frame = {"label": number, "cursor": f"--clock:{number}", "story": _story(clock, timing)}
    for k, operand_clock in enumerate(timing.operands):
        frame[f"k{k}"] = "lit" if clock == operand_clock else "idle"
    for row, col in np.ndindex(cells["acc"].shape[1:]):
        state, note = "idle", ""
        if clock in timing.products:
            product = cells["product"][clock, row, col]
            state, note = "lit" if product else "idle", f"{product:+}"
        elif clock == timing.beats_out[col]:
            state, note = "leaving", "out"
        elif clock >= timing.finished:
            state, note = "done", "sum"
        held = cells["sum" if clock >= timing.finished else "acc"][clock, row, col]
        frame |= {f"state{row}_{col}": state, f"note{row}_{col}": note, f"acc{row}_{col}": held}
    return frame


def _story(clock: int, timing: _Timing) -> str:
    events = []
    if clock in timing.beats_in:
        k = timing.beats_in.index(clock)
        events.append(f"Column {k} of x and row {k} of w enter the array.")
    if clock in timing.operands:
        events.append(f"Every cell multiplies its pair for k = {timing.operands.index(clock)}.")
    if clock in timing.products:
        k, last = timing.products.index(clock), clock == timing.products[-1]
        events.append(f"The product for k = {k}{', the last,' * last} is added to acc.")
    if timing.products[-1] < clock < timing.finished:
        events.append("Every acc now holds its finished sum.")
    if clock == timing.finished:
        events.append("Each finished sum has moved aside, which frees acc for the next matmul.")
    if clock in timing.beats_out:
        events.append(f"Column {timing.beats_out.index(clock)} of the result leaves the array.")
    if events:
        return " ".join(events)
    if clock > timing.finished:
        return "The sums are on their way out, through the adder for the bias."
    return "The numbers move on by one register."
