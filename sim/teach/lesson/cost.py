"""Section 7: the built-in classifier's accuracy against the width of its accumulators."""

from typing import Any

import numpy as np

from ....model import Format, MatmulJob, Overflow, running_sum
from ....model.arrays import Array
from ....model.network import Classifier, Plan, Run, digits, run_network
from ....model.network.classifier import CREDIT
from ....model.network.lowering import lower
from ....model.network.ops.mac_layers import MacLayer
from ...engines import Build
from .plots import points

WIDTHS = range(8, 23)
_DIGITS_SHOWN = 6


def section() -> dict[str, Any]:
    classifier = network, samples, labels = digits()
    wide = run_network(network, samples)
    runs = {
        bits: {m: run_network(network, samples, acc_bits=bits, acc_overflow=m) for m in Overflow}
        for bits in WIDTHS
    }
    accuracy = {m: [_accuracy(runs[bits][m], labels) for bits in WIDTHS] for m in Overflow}
    lost = {b: {m: _lost(run, wide, classifier) for m, run in runs[b].items()} for b in WIDTHS}
    # The widest accumulator at which wrap costs a digit has the fewest overflows to follow.
    start = max(bits for bits in WIDTHS if lost[bits][Overflow.WRAP]["count"])
    return {
        "credit": CREDIT,
        "samples": len(labels),
        "accuracy": _accuracy(wide, labels),
        "bits_needed": max(layer.acc_bits_needed or 0 for layer in wide.layers),
        "lost": lost,
        "plots": {bits: _accuracy_plot(accuracy, bits) for bits in WIDTHS},
        "start": start,
        "neuron": _one_overflow(classifier, start, wide, runs[start]),
    }


def _accuracy_plot(accuracy: dict[Overflow, list[float]], bits: int) -> dict[str, Any]:
    lines = {mode: points(WIDTHS, accuracy[mode]) for mode in Overflow}
    return {
        "label": "Accuracy against accumulator width",
        "x": (WIDTHS[0] - 0.5, WIDTHS[-1] + 0.5, list(WIDTHS[::2])),
        "y": (105, -3, [0, 50, 100]),
        "xTitle": "accumulator bits",
        "unit": "%",
        "lines": lines,
        "marks": {mode: [line[WIDTHS.index(bits)]] for mode, line in lines.items()},
    }


def _accuracy(run: Run, labels: Array) -> float:
    return round(100 * float(np.mean(run.predictions == labels)), 1)


def _newly_wrong(run: Run, wide: Run, labels: Array) -> Array:
    return np.flatnonzero((run.predictions != labels) & (wide.predictions == labels))


def _lost(run: Run, wide: Run, classifier: Classifier) -> dict[str, Any]:
    """The digits that a wide accumulator reads rightly and this one does not."""
    wrong = _newly_wrong(run, wide, classifier.labels)
    return {
        "accuracy": _accuracy(run, classifier.labels),
        "count": len(wrong),
        "lucky": len(_newly_wrong(wide, run, classifier.labels)),
        "digits": [
            (_strokes(classifier.samples[i]), classifier.labels[i], run.predictions[i])
            for i in wrong[:_DIGITS_SHOWN]
        ],
    }


def _strokes(image: Array) -> list[tuple[float, str]]:
    """For each shade of ink, its opacity and an SVG path through its pixels."""
    return [
        (
            round(float(ink / image.max()), 2),
            "".join(f"M{x} {y}h1v1H{x}" for y, x in np.argwhere(image == ink)),
        )
        for ink in np.unique(image[image > 0])
    ]


def _one_overflow(
    classifier: Classifier, bits: int, wide: Run, runs: dict[Overflow, Run]
) -> dict[str, Any]:
    """A clear digit that wrap misreads by changing few neurons, and the running sum of one."""
    node = next(n for n in Plan(classifier.network).nodes if isinstance(n.operator, MacLayer))
    assert isinstance(node.operator, MacLayer)
    hidden, wrapping = node.outputs[0].index, runs[Overflow.WRAP]
    change = np.abs(wrapping.tensors[hidden].astype(int) - wide.tensors[hidden])
    changed = np.count_nonzero(change, axis=1)
    wrong = _newly_wrong(wrapping, wide, classifier.labels)
    sample = min(wrong[changed[wrong] > 0], key=lambda i: (-int(wide.output[i].max()), changed[i]))
    neuron = int(change[sample].argmax())

    lowered = lower(node.operator, wide.tensors[node.inputs[0].index][sample], Build())
    job = lowered.job if lowered else None
    assert isinstance(job, MatmulJob)
    x, w = job.x[0].astype(int) - job.x_zero_point, job.w.astype(int) - job.w_zero_point
    terms, format = np.append(x * w[:, neuron], job.bias[neuron]), Format(bits)
    sums = {"exact": terms.cumsum()} | {m: running_sum(terms, format, m).values for m in Overflow}
    reach, counts = 1.4 * np.abs(sums["exact"]).max(), range(1, len(terms) + 1)
    return {
        "format": format,
        "strokes": _strokes(classifier.samples[sample]),
        "label": classifier.labels[sample],
        "changed": changed[sample],
        "neurons": change.shape[1],
        "terms": len(terms),
        "first_overflow": int(np.argmax(sums["exact"] != sums[Overflow.WRAP])) + 1,
        "plot": {
            "label": "The neuron's running sum",
            "x": (0, len(terms), list(range(0, len(terms), 16))),
            "y": (reach, -reach, [format.qmin, format.qmax, 0]),
            "xTitle": "terms added",
            "lines": {name: points(counts, values) for name, values in sums.items()},
            "limits": (format.qmin, format.qmax),
        },
        "outcomes": [
            (name, sums[name][-1], run.tensors[hidden][sample, neuron], run.predictions[sample])
            for name, run in ({"exact": wide} | runs).items()
        ],
    }
