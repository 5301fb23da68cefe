import pytest

from qmac.sim.teach import explain_sum


def test_order_matters_only_when_saturating(qmac):
    text = qmac("explain", 100, 100, -100, "--sum", "--acc-bits", 8).stdout
    assert "Saturate gives 27" in text
    assert "Wrap gives 100" in text
    assert "8 bits keep 11001000, which reads as -56" in text
    assert "As 100 - 100 + 100, saturate gives 100" in text


def test_a_width_alone_asks_for_a_sum(qmac):
    assert qmac.json("explain", 100, -100, 100, "--acc-bits", 8)["saturated"] == [100, 0, 100]


def test_a_total_that_does_not_fit_is_wrong_both_ways():
    lessons = dict(explain_sum([90, 60, 50], 8).sections[-1].steps)
    assert lessons["saturate"].startswith("Off by 73")
    assert lessons["wrap"].startswith("Off by 256")
    assert "order" not in lessons


@pytest.mark.parametrize(
    ("terms", "bits"), [([0], 2), ([127], 8), ([-128], 8), ([64, 64, -100], 9), ([16129] * 64, 21)]
)
def test_the_width_holds_every_partial_sum(terms, bits):
    assert explain_sum(terms).results["bits_needed"] == bits


@pytest.mark.parametrize(
    ("answer", "mistake"),
    [
        ("saturate=27", None),
        ("saturate=127", "saturating once, at the end"),
        ("saturate=200", "ignoring the overflow"),
        ("saturate=−56", "wrapping"),
        ("saturate=28", "stopping at 128"),
        ("wrap=−56", None),
        ("wrap=27", "saturating"),
        ("bits=10", None),
        ("bits=9", "forgetting the sign bit"),
        ("bits=8", "sizing for one term"),
        ("bits=12", "adding a bit for each term"),
    ],
)
def test_answers_about_a_sum_are_marked(qmac, answer, mistake):
    problem = ("explain", 100, 100, 100, -100, "--acc-bits", 8, "--answer", answer)
    [mark] = qmac.json(*problem, status=int(bool(mistake)))["marks"]
    assert (mark["correct"], mark["mistakes"]) == (not mistake, [mistake] * bool(mistake))


def test_every_partial_sum_comes_from_the_rtl(qmac):
    small = ("--rows", 1, "--cols", 1, "--lanes", 1, "--on", "icarus")
    report = qmac.json("explain", 100, 100, -100, -1000, 0, "--acc-bits", 8, *small)
    assert report["saturated"] == [100, 127, 27, -128, -128]
    assert report["wrapped"] == [100, -56, 100, 124, 124]
    assert (report["mismatches"], report["checked"]) == (0, 10)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([1.5], "not a whole number"),
        ([2**31], "is outside"),
        ([1] * 257, "1 to 256 terms"),
        ([1, "--acc-bits", 7], "from 8 to 32"),
        ([1, "--bits", 4], "--acc-bits"),
        ([1, "--answer", "S=1"], "saturate, wrap or bits"),
        ([257, "--on", "icarus"], "not a uint8 times an int8"),
    ],
)
def test_bad_sums_are_refused(qmac, arguments, cause):
    assert cause in qmac.refusal("explain", "--sum", *arguments)
