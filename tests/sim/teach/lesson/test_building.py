import re
from fractions import Fraction
from functools import cache

import pytest

from qmac.model import Format
from qmac.rtl.quantize.quantizer import Quantizer
from qmac.sim.teach.answers import Answer
from qmac.sim.teach.lesson import circuits, exercises, own_example, scale


def test_the_page_is_one_small_file(qmac, tmp_path):
    report = qmac.json("lesson", "-o", "a b/leçon.html", "--range", -2, 6, "--bits", 4, 1.3)
    page = (tmp_path / report["output"]).read_text("utf-8")
    assert report["bytes"] == len(page.encode()) < 2_000_000
    assert len(re.findall("<section", page)) == 8
    assert 'name="low" value="-2"' in page
    assert not re.search(r'https?:|\b(src|href)="(?!#|data:)|@import|url\(', page)
    assert [path.name for path in tmp_path.rglob("*.*")] == ["leçon.html"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--bits", 4], "needs --range"),
        ([1.5], "needs --range"),
        (["--range", 2, 1], "the lower first"),
        (["--range", 0, 1, "--bits", 17], "from 2 to 16"),
        (["--range", 0, 1, "nan"], "not a finite float32"),
        (["-o", "lesson.pdf"], "must end in .html"),
    ],
)
def test_bad_input_writes_nothing(qmac, tmp_path, arguments, cause):
    assert cause in qmac.refusal("lesson", *arguments)
    assert not list(tmp_path.iterdir())


def test_a_signal_that_the_design_has_lost_stops_the_build(qmac, tmp_path, monkeypatch):
    monkeypatch.setitem(circuits._PROBES, Quantizer, ["renamed"])
    assert "the signal renamed, which Quantizer lacks" in qmac.refusal("lesson")
    assert not list(tmp_path.iterdir())


def test_a_lecturers_example_comes_first_under_its_own_name():
    names = [example.name for example in scale.examples(own_example(-2, 6, Format(4, False)))]
    assert names[:2] == ["-2 to 6 in uint4", "-1.08 to 2.12 in int2"]


@cache
def drawn(seed):
    return [exercise for group in exercises.section(seed)["sets"] for exercise in group]


def solved(question):
    """The answer, from the words of the question alone."""
    if match := re.match(r"Reals from (\S+) to (\S+) go in (\d) (un)?signed", question):
        low, high, turn = Fraction(match[1]), Fraction(match[2]), 2 ** int(match[3])
        qmin, step = 0 if match[4] else -turn // 2, (high - low) / (turn - 1)
        if "What is S" in question:
            return step
        if "What is Z" in question:
            return round(qmin - low / step)
        whole = round(Fraction(question.split()[-1][:-1]) / step) + round(qmin - low / step)
        return fitted(whole, qmin, turn, "wrap" in question)
    if match := re.search(r"adds (\d+) products, each as large as (\d+) \* (\d+)", question):
        terms = [int(match[2]) * int(match[3])] * int(match[1])
    else:
        terms = re.findall(r"-?\d+", re.search("adds (.*), in", question)[1].replace("- ", "-"))
    if match := re.search(r"of (\d+) signed bits", question):
        held, turn = 0, 2 ** int(match[1])
        for term in terms:
            held = fitted(held + int(term), -turn // 2, turn, "wraps" in question)
        return held
    partial = [sum(map(int, terms[: k + 1])) for k in range(len(terms))]
    return next(n for n in range(2, 33) if all(-(2**n) <= 2 * s < 2**n for s in partial))


def fitted(whole, qmin, turn, wraps):
    return (whole - qmin) % turn + qmin if wraps else min(max(whole, qmin), qmin + turn - 1)


@pytest.mark.parametrize("seed", [1, 2])
def test_each_exercise_has_one_right_answer_and_names_mistakes(seed):
    for exercise in drawn(seed):
        scheme, right = exercise.scheme, solved(exercise.question)
        assert scheme.mark(Answer.read(str(right))).text == "Right.", exercise.question
        outcomes = [outcome for group in scheme.groups for outcome in group]
        assert len({o.gives for o in outcomes if o.mistake} - {right}) >= 2
        if scheme.quantity != "S":
            assert {o.gives for o in outcomes if o.correct} == {right}


def test_no_kind_of_exercise_can_be_guessed():
    for kind in range(len(drawn(1)) // exercises.SETS):
        answers = [e.scheme.right for seed in (1, 2) for e in drawn(seed)[kind::8]]
        assert max(map(answers.count, answers)) <= len(answers) / 2


def test_a_seed_decides_the_exercises():
    first, again, other = (
        [e.question for e in x] for x in (drawn(1), drawn.__wrapped__(1), drawn(2))
    )
    assert first == again
    assert len(set(first) & set(other)) <= 1
