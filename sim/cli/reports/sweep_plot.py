"""A sweep's two trade-offs as a figure: cycles against cells, and results against width."""

from itertools import groupby
from math import log
from operator import itemgetter

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter, PercentFormatter

from ....model import Overflow
from .display import plain
from .sweep import Row, best_width_means, title_of

_BEST, _OTHER, _GUIDE = "#0072b2", "#8c8c8c", "#444444"
_MODE_STYLES = {Overflow.SATURATE: ("#0072b2", "o", "-"), Overflow.WRAP: ("#d55e00", "s", "--")}
_MOST_LABELS = 30
_LABEL_HEIGHT = 0.042  # as a share of the axis


def draw(report: Row) -> Figure:
    both = report["samples"] and len(report["widths"]) > 1
    figure = Figure(figsize=(11.5 if both else 6.5, 5.2), layout="constrained")
    figure.suptitle(plain(title_of(report)), fontweight="bold", parse_math=False)
    panels = figure.subplots(1, 2 if both else 1, squeeze=False)[0]
    _draw_sizes(panels[0], report)
    if both:
        _draw_widths(panels[1], report)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#e8e8e8")
        axes.set_axisbelow(True)
    return figure


def _draw_sizes(axes: Axes, report: Row) -> None:
    place = itemgetter("cells", "cycles_per_sample")
    sizes = sorted((row for row in report["sizes"] if row["cycles"]), key=place)
    best, others = (
        [row for row in sizes if row["best_size"] == is_best] for is_best in (True, False)
    )
    estimated = "Estimated NPU cycles" if report["cycles_estimated"] else "Cycles"
    axes.set(title="Array size", xlabel="Cells (rows × columns)", ylabel=f"{estimated} a sample")
    if not sizes:
        return
    for lanes in {row["lanes"] for row in best}:
        front = [place(row) for row in best if row["lanes"] == lanes]
        axes.plot(*zip(*front, strict=True), color=_BEST, linewidth=1, alpha=0.4)
    for rows, label, color, marker, area in (
        (others, "beaten by another size", _OTHER, "o", 22),
        (best, "best trade-off", _BEST, "*", 130),
    ):
        if rows:
            x, y = zip(*map(place, rows), strict=True)
            axes.scatter(x, y, area, color, marker=marker, label=label, zorder=3)
    axes.set_xscale("log", base=2)
    axes.set_yscale("log")
    axes.margins(0.17, 0.1)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5, 7)))
    axes.yaxis.set_major_formatter(EngFormatter())
    axes.yaxis.set_minor_formatter(NullFormatter())
    _legend(axes)
    labelled = sizes if len(sizes) <= _MOST_LABELS else best[:: 1 + len(best) // _MOST_LABELS]
    _label(axes, labelled, with_lanes=len({row["lanes"] for row in sizes}) > 1)


def _label(axes: Axes, sizes: list[Row], with_lanes: bool) -> None:
    """Each size's name beside its point, or just above the last name for as many cells."""
    low, high = axes.get_ylim()
    for cells, column in groupby(sizes, itemgetter("cells")):
        height = -1.0
        for row in column:
            cycles = row["cycles_per_sample"]
            height = max(log(cycles / low, high / low), height + _LABEL_HEIGHT)
            axes.annotate(
                f"{row['rows']}×{row['cols']}" + f" /{row['lanes']}" * with_lanes,
                (cells, cycles),
                (9, height),
                textcoords=("offset points", "axes fraction"),
                color=_BEST if row["best_size"] else _OTHER,
                fontsize=9,
                verticalalignment="center",
            )
    if with_lanes:
        axes.set_title("Array size, as rows×columns /lanes")


def _draw_widths(axes: Axes, report: Row) -> None:
    widths, labelled = report["widths"], report["accuracy"] is not None
    measure, bits = "accuracy" if labelled else "overflows", [row["acc_bits"] for row in widths]
    for mode, (color, marker, line) in _MODE_STYLES.items():
        values = [row[f"{measure}_{mode}"] for row in widths]
        axes.plot(
            bits, values, color=color, marker=marker, linestyle=line, markersize=4, label=mode
        )
        for row in filter(itemgetter(f"best_{mode}"), widths):
            area = 300 if mode is Overflow.SATURATE else 110  # the two may fall on one point
            axes.scatter(
                row["acc_bits"], row[f"{measure}_{mode}"], area, color, marker="*", zorder=3
            )
    axes.scatter([], [], 130, _GUIDE, marker="*", label=best_width_means(report))
    for key, meaning, line in (
        ("needed", "needed here", ":"),
        ("safe", "safe for any input", "-."),
    ):
        if bits[0] <= (limit := report[f"acc_bits_{key}"] or 0) <= bits[-1]:
            axes.axvline(limit, color=_GUIDE, linestyle=line, linewidth=1, label=meaning)
    axes.set(title="Accumulator width", xlabel="Bits")
    axes.xaxis.set_major_locator(MaxNLocator(14, integer=True))
    if labelled:
        axes.set(ylabel="Accuracy", ylim=(0, 1.05))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    else:
        axes.set_ylabel("Sums that overflowed")
        axes.set_yscale("symlog", linthresh=1)
        axes.yaxis.set_major_formatter(EngFormatter())
        most = max(row[f"overflows_{mode}"] for row in widths for mode in Overflow)
        axes.set_ylim(-0.4, 3 * max(most, 1))
    _legend(axes)


def _legend(axes: Axes) -> None:
    """Under the axes, where it hides no point."""
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=3, frameon=False, fontsize=9)
