from fractions import Fraction

import pytest

from qmac.sim.teach import explain
from qmac.sim.teach.answers import Answer
from tests.sim.teach.typed import TYPED

TWO_BIT = {"range": (-1.08, 2.12), "bits": 2}
THREE_BIT = {"range": (-0.4, 2.4), "bits": 3}
EIGHT_BIT = {"range": (-0.5, 2.0)}
UNSIGNED = {"range": (250, 1000), "signed": False}
WRAPPING = {"scale": 1, "bits": 4, "overflow": "wrap"}
NO_ZERO = {"range": (10, 12)}


def marks(value, flags, **answers):
    return explain(value, answers=answers, **flags).results["marks"]


@pytest.mark.parametrize(
    ("value", "answer", "mistake"),
    [
        (1.48, {"S": 0.8}, "dividing by the number of codes, not of steps"),
        (1.48, {"S": 0.35}, "dropping the sign of rmin"),
        (1.48, {"S": 3.2}, "forgetting the denominator"),
        (1.48, {"Z": -3}, "subtracting the magnitude of rmin / S"),
        (1.48, {"Z": 1}, "taking qmin = 0"),
        (1.48, {"Z": 2}, "pairing rmin with qmax"),
        (1.48, {"Z": -0.99}, "not rounding Z"),
        (1.48, {"q": 1}, "not adding Z"),
        (1.48, {"q": 2}, "subtracting Z"),
        (1.48, {"q": 0.39}, "not rounding"),
        (3.0, {"q": 2}, "not clamping after adding Z"),
        (3.0, {"q": -2}, "not clamping after adding Z"),
        (0.0, {"q": -2}, "subtracting the magnitude of rmin / S"),
    ],
)
def test_the_lectures_mistakes_are_named(value, answer, mistake):
    [mark] = marks(value, TWO_BIT, **answer)
    assert not mark["correct"]
    assert mark["mistakes"][0] == mistake
    assert mistake in mark["text"]


@pytest.mark.parametrize(
    ("value", "flags", "answers"),
    [
        *((3, TWO_BIT, {"S": s}) for s in (1.07, 1.1, 1.066, 1.0666666, "3.2 / 3", 0.9375)),
        ([1.48, -0.98, 3], TWO_BIT, {"S": 1.07, "Z": "-1.0", "q": [0, -2, 1]}),
        (0.73, EIGHT_BIT, {"S": "9.8e-3", "Z": -77, "q": -3}),
        (0.73, EIGHT_BIT, {"S": 0.01, "Z": -78, "q": -5}),  # worked on with a rounded S
        (0.6, THREE_BIT, {"q": -1}),  # on paper
        (0.6, THREE_BIT, {"q": -2}),  # in float32
        (0.5, {"scale": 1, "zero_point": 1}, {"q": 1}),
        (0.5, {"scale": 1, "zero_point": 1, "profile": "lecture"}, {"q": 2}),  # Z added first
        (2.5, {"scale": 1}, {"q": 3}),  # nobody said how ties round
        (0.3, {"range": (-1.1, 0.3), "bits": 3, "profile": "lecture"}, {"Z": 1, "q": 3}),
        (0.0, {"range": (-0.1, 1.3), "bits": 3, "rounding": "half-away"}, {"Z": -4}),
        (0.0, {"range": (-0.3, 1.1), "bits": 3, "rounding": "half-away"}, {"Z": -3}),
        (11, NO_ZERO, {"S": "12/255", "Z": -128, "q": 106}),
        (10, NO_ZERO, {"S": "2/255", "Z": -1403, "q": -128}),
        (10, NO_ZERO, {"S": 0.00784, "Z": -128, "q": 127}),
        (3, TWO_BIT | {"overflow": "wrap"}, {"q": -2}),
        (float("nan"), TWO_BIT, {"q": -2}),
    ],
)
def test_a_correct_student_is_right(value, flags, answers):
    assert all(mark["correct"] for mark in marks(value, flags, **answers))


@pytest.mark.parametrize(
    ("value", "flags", "answer"),
    [
        *((3, TWO_BIT, {"S": s}) for s in (1, 1.08, 1.0, 0, -1.07)),
        (0.73, EIGHT_BIT, {"S": 0.00977}),
        (0.73, EIGHT_BIT, {"Z": -78}),
        (0.73, EIGHT_BIT, {"q": -2}),
        (0.73, EIGHT_BIT, {"q": -2.9}),
        (0.6, THREE_BIT, {"q": 0}),
        (2.5, {"scale": 1, "rounding": "half-even"}, {"q": 3}),
        ([1, 4], {}, {"Z": 1}),
    ],
)
def test_a_near_miss_is_wrong(value, flags, answer):
    assert not marks(value, flags, **answer)[0]["correct"]


@pytest.mark.parametrize(
    ("value", "flags", "answer", "mistake"),
    [
        (500, UNSIGNED, {"Z": -213}, "using the signed qmin for unsigned codes"),
        (500, UNSIGNED, {"Z": -128}, "using the signed qmin for unsigned codes"),
        (2.7, {"scale": 1}, {"q": 2}, "dropping the fraction instead of rounding"),
        (9, WRAPPING, {"q": 7}, "saturating"),
        (25, WRAPPING, {"q": 25}, "not wrapping"),
        (25, WRAPPING, {"q": 9}, "reading the bits that stay as unsigned"),
        (25, WRAPPING | {"signed": False}, {"q": -7}, "reading the bits that stay as signed"),
    ],
)
def test_other_mistakes_are_named(value, flags, answer, mistake):
    assert marks(value, flags, **answer)[0]["mistakes"] == [mistake]


@pytest.mark.parametrize(("text", "value"), TYPED.items())
def test_a_number_is_read_as_students_type_it(text, value):
    assert Answer.read(text, is_scale=True).value == Fraction(value)


@pytest.mark.parametrize("codes", ["0,-2,1", "0, − 2, 1", "0 -2 1", "0; −2; 1", "[0, -2, 1]"])
def test_the_command_takes_answers_as_they_are_typed(qmac, codes):
    problem = ("explain", 1.48, -0.98, 3, "--range", -1.08, 2.12, "--bits", 2)
    typed = ("--answer", "S = 1,067", "--answer", "Z = − 1", "--answer", f"q={codes}")
    assert [mark["correct"] for mark in qmac.json(*problem, *typed)["marks"]] == [True] * 5


def test_one_slip_is_blamed_once():
    scale, zero_point, code = marks(1.48, TWO_BIT, S=3.2, Z=-2, q=-2)
    assert scale["mistakes"] == ["forgetting the denominator"]
    assert "only because of your S:" in zero_point["text"]
    assert "only because of your S and Z:" in code["text"]


def test_the_exit_status_tells_a_wrong_answer(qmac):
    problem = ("explain", 1.48, 3, "--range", "−1.08", 2.12, "--bits", 2)
    assert qmac.json(*problem, "--answer", "z=−1", "--answer", "q=0", "--answer", "q=1")["passed"]
    report = qmac.json(*problem, "--answer", "q=0,2", status=1)
    assert [mark["correct"] for mark in report["marks"]] == [True, False]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("0.8", "say what '0.8' answers"),
        ("R=1", "for S, Z or q"),
        ("S=", "not a number"),
        ("S=1 07", "not a number"),
        ("S=1,0,7", "not a number"),
        ("S=1½", "not a number"),
        ("S=" + "1" * 10_000, "not a number"),
        ("Z=-1,403", "could be -1403 or -1.403"),
        ("S=big", "not a number"),
        ("S=1/0", "not a number"),
        ("S=1e999999999", "not a number"),
        ("q=1;2", "a code for each value"),
    ],
    ids=lambda text: text[:20],
)
def test_an_unreadable_answer_is_refused(qmac, answer, cause):
    assert cause in qmac.refusal("explain", 3, "--answer", answer)
