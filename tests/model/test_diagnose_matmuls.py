"""MAC units written in Python's integers, each with one fault, must have that fault named."""

import numpy as np
import pytest

from qmac.model import Case, Format, InputError
from qmac.model.diagnose import ObservedMatmul, diagnose, diagnose_matmuls


def wrap(value, bits):
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def clamp(value, bits):
    return max(-(2 ** (bits - 1)), min(2 ** (bits - 1) - 1, value))


def products(xs, ws):
    return [x * w for x, w in zip(xs, ws, strict=True)]


def dot(xs, ws):
    return sum(products(xs, ws))


def pairs(terms):
    return sum(clamp(sum(terms[k : k + 2]), 16) for k in range(0, len(terms), 2))


def operands(shapes, bits=8):
    rng, top = np.random.default_rng(0), 2 ** (bits - 1)
    return [
        (rng.integers(-top, top, (m, k)), rng.integers(-top, top, (k, n))) for m, k, n in shapes
    ]


def run(cell, x, w):
    """`cell` gets a row of x, a column of w, and their numbers."""
    rows, columns = enumerate(x.tolist()), list(enumerate(w.T.tolist()))
    return np.array([[cell(xs, ws, i, j) for j, ws in columns] for i, xs in rows])


def named(diagnosis):
    assert diagnosis.matches and not diagnosis.guess
    return " & ".join(fault.text for fault in diagnosis.nearest.faults)


def of_device(cell, shapes=((4, 3, 4), (4, 9, 4), (3, 50, 2), (4, 200, 4)), cells=(4, 4)):
    matmuls = [ObservedMatmul(x, w, run(cell, x, w)) for x, w in operands(shapes)]
    return diagnose_matmuls(matmuls, cells)


def of_recording(cell, shape=(12, 40, 8), requantized=False):
    [(x, w)] = operands([shape])
    y = run(cell, x, w)
    if requantized:
        return diagnose(
            Case({"x": x, "w": w, "multiplier": 1, "shift": 11, "y": (y >> 11).clip(-128, 127)})
        )
    return diagnose(Case({"x": x, "w": w, "y": y}))


FAULTY = {
    "each product is cut to 14 bits": lambda x, w, *_: sum(wrap(p, 14) for p in products(x, w)),
    "each product is cut to 16 bits, read as unsigned": lambda x, w, *_: sum(
        p % 65536 for p in products(x, w)
    ),
    "each product loses its low bit": lambda x, w, *_: sum(p & ~1 for p in products(x, w)),
    "x is read as unsigned": lambda x, w, *_: dot([v % 256 for v in x], w),
    "x and w are read as unsigned": lambda x, w, *_: dot(
        [v % 256 for v in x], [v % 256 for v in w]
    ),
    "the accumulator wraps at 16 bits": lambda x, w, *_: wrap(dot(x, w), 16),
    "the sum of each 8 products wraps at 16 bits": lambda x, w, *_: sum(
        wrap(dot(x[k : k + 8], w[k : k + 8]), 16) for k in range(0, len(x), 8)
    ),
    "the first term is dropped": lambda x, w, *_: dot(x[1:], w[1:]),
    "the last term is added twice": lambda x, w, *_: dot(x, w) + x[-1] * w[-1],
    "the term at k = 35 is dropped": lambda x, w, *_: dot(x, w) - dot(x[35:36], w[35:36]),
    "the last term of every 8 is dropped": lambda x, w, *_: dot(x, w) - dot(x[7::8], w[7::8]),
    "each of the first 4 terms is dropped": lambda x, w, *_: dot(x[4:], w[4:]),
    "terms after the first 16 are dropped": lambda x, w, *_: dot(x[:16], w[:16]),
    "pair sums saturate at 16 bits, as on x86 with x moved up by 128": lambda x, w, *_: (
        pairs(products([v + 128 for v in x], w)) - 128 * sum(w)
    ),
}


@pytest.mark.parametrize("observe", [of_device, of_recording])
@pytest.mark.parametrize("fault", FAULTY)
def test_a_fault_in_every_cell(fault, observe):
    assert named(observe(FAULTY[fault])) == fault


def test_a_right_device_has_no_fault():
    diagnosis = of_device(lambda x, w, *_: dot(x, w))
    assert named(diagnosis) == "" and not diagnosis.mismatches.size


def in_cell(faulty):
    return lambda x, w, i, j: faulty(x, w) if (i % 4, j % 4) == (1, 2) else dot(x, w)


def test_one_bad_cell():
    text = "only the cell at row 1, column 2 is wrong"
    assert named(of_device(in_cell(lambda x, w: dot(x, w) ^ 0x55), [(4, 9, 4)] * 5)) == text
    cut = in_cell(FAULTY["each product is cut to 14 bits"])
    assert named(of_device(cut, [(4, 9, 4)] * 5)) == f"{text}: each product is cut to 14 bits"


@pytest.mark.parametrize("requantized", [False, True])
def test_a_recording_shows_the_size_of_the_array_that_has_a_bad_cell(requantized):
    diagnosis = of_recording(in_cell(lambda x, w: 7 * x[0] - dot(x, w)), requantized=requantized)
    assert named(diagnosis) == "only the cell at row 1 of every 4, column 2 of every 4 is wrong"


def test_a_bad_cell_that_holds_a_weight_spoils_a_column():
    diagnosis = of_device(lambda x, w, i, j: dot(x, w) - (j == 3) * x[2] * w[2], [(4, 4, 4)] * 3)
    assert named(diagnosis) == "only column 3 is wrong: the term at k = 2 is dropped"


def test_stray_errors_are_not_blamed_on_a_cell():
    assert of_recording(lambda x, w, i, j: dot(x, w) + 77 * ((i, j) == (5, 5))).guess
    scattered = [(0, 0), (2, 4), (6, 2), (7, 1)]
    assert not of_recording(lambda x, w, i, j: dot(x, w) + 77 * ((i, j) in scattered)).matches


def uncleared(rows, columns):
    held = np.zeros((rows, columns), int)

    def cell(x, w, i, j):
        held[i % rows, j % columns] += dot(x, w)
        return held[i % rows, j % columns]

    return cell


def test_a_sum_that_is_not_cleared():
    text = "the sum is not cleared"
    assert named(of_device(uncleared(4, 4))) == text
    assert named(of_device(uncleared(4, 4), [(6, 5, 7), (9, 2, 3)])) == text
    assert named(of_recording(uncleared(1, 1))) == f"{text} between tiles of 1 x 1"
    assert (
        named(of_recording(uncleared(4, 2), requantized=True)) == f"{text} between tiles of 4 x 2"
    )


def test_wide_lanes_and_a_wide_accumulator():
    [(x, w)] = operands([(6, 900, 6)], bits=16)
    y = run(lambda x, w, *_: wrap(dot(x, w), 34), x, w)
    diagnosis = diagnose_matmuls([ObservedMatmul(x, w, y, "int16", "int16", Format(48))])
    assert named(diagnosis) == "the accumulator wraps at 34 bits"


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: diagnose_matmuls([]), "no matmuls"),
        (lambda: diagnose_matmuls([1]), "must be an ObservedMatmul"),
        (lambda: diagnose_matmuls([ObservedMatmul([[1]], [[1]], [[1]])], (4,)), "rows and columns"),
        (lambda: ObservedMatmul([[1]], [[1]], [1, 2]), "y has shape"),
        (lambda: ObservedMatmul([[200]], [[1]], [[1]]), "outside -128..127"),
        (lambda: diagnose("case.npz"), "Case.load"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
