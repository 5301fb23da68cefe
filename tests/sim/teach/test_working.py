import re
import subprocess
import sys
from decimal import ROUND_HALF_EVEN, Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qmac.model import PROFILES, InputError, ModelEngine, Rounding
from qmac.model.lectures import range_examples, tensor_examples
from qmac.sim.teach import explain, explain_sum
from qmac.sim.teach.figures import figure

TWO_BIT = {"range": (-1.08, 2.12), "bits": 2}


def steps(explanation, section=1):
    return dict(explanation.sections[section].steps)


def test_the_lecture_problem_step_by_step(qmac):
    text = qmac("explain", "3.0", "--range", "-1.08", "2.12", "--bits", 2).stdout
    expected = [
        "(2.12 - (-1.08)) / 3 = 1.0667",
        "round(-0.9875) = -1",
        "1 - 2.12 / 1.0667 = -0.9875",
        "3 / 1.0667 = 2.8125",
        "round(2.8125) = 3",
        "3 + (-1) = 2",
        "saturate gives q = 1",
        "2 is 010; 2 bits keep 10, which reads as -2, so wrap gives -2 where saturate gives 1",
        "= 2.1333",
        "more than S/2 = 0.53333: clipping error",
        "1.07, q = 1 stands for 2.14, and the error is 0.86",
    ]
    assert re.search(".*".join(map(re.escape, expected)), text, re.DOTALL), text


def test_an_error_in_range_is_rounding_error():
    assert steps(explain(1.48, **TWO_BIT))["error"].endswith("within S/2 = 0.53333: rounding error")


@pytest.mark.parametrize("example", tensor_examples() + range_examples(), ids=lambda e: e.name)
def test_paper_and_hardware_give_the_printed_codes(example):
    flags = {
        key: example.printed[key] for key in ("scheme", "range", "bits") & example.printed.keys()
    }
    results = explain(example.r, **flags).results
    assert results["codes"] == results["on_paper"]["codes"] == example.printed["codes"]


def test_a_decimal_tie_shows_both_codes():
    explanation = explain(0.6, range=(-0.4, 2.4), bits=3)
    assert explanation.sections[1].title == "0.6 becomes -2 in hardware, and -1 on paper"
    assert "1.49999988" in steps(explanation)["float32"]


def test_a_tie_that_the_clamp_hides_is_still_told():
    working = steps(explain(3, range=(-0.4, 2.4), bits=3))
    assert (
        "rounds to 7, where exact decimals give 8. The code is 3 either way" in working["float32"]
    )


def test_a_value_on_a_step_has_no_error():
    working = steps(explain(-0.4, range=(-0.4, 2.4), bits=3))
    assert working["divide"].endswith("-0.4 / 0.4 = -1")
    assert working["error"].endswith("= 0: no error")


def test_a_tie_in_z_is_told_once():
    explanation = explain(np.arange(-15, 16) / 17.5, range=(-1, 1), bits=8)
    told = [
        s.title for s in explanation.sections if "float32" in dict(s.steps) or "paper" in s.title
    ]
    assert told == ["S = 0.0078431 and Z = 0 on paper, -1 in hardware"]
    assert "with Z = 0, each is 1 higher" in steps(explanation, 0)["float32"]
    assert (
        np.add(explanation.results["codes"], 1).tolist() == explanation.results["on_paper"]["codes"]
    )


def test_a_tie_shows_what_adding_z_first_does():
    assert "gets 2" in steps(explain(0.5, scale=1, zero_point=1))["order"]
    assert "gets 1" in steps(explain(0.5, scale=1, zero_point=1, profile="fbgemm"))["order"]
    assert "order" not in steps(explain(0.5, scale=1, zero_point=2))


def test_a_range_without_zero_shows_both_recipes():
    explanation = explain([10, 11, 12], scheme="zero-point")
    assert "Z = -1403" in steps(explanation, 0)["unwidened"]
    assert all("127 with Z = -128" in steps(explanation, n)["unwidened"] for n in (1, 2, 3))


def test_a_tie_in_z_shows_both_zero_points():
    explanation = explain(0.0, range=(-1, 1), bits=3)
    assert explanation.sections[0].title.endswith("Z = 0 on paper, -1 in hardware")
    assert "The hardware has Z = -1" in steps(explanation, 0)["float32"]


@given(st.integers(-999, 0), st.integers(1, 999), st.integers(-1500, 1500), st.integers(2, 8))
def test_paper_equals_decimal_arithmetic(low, high, r, bits):
    def nearest(numerator):
        return int((Decimal(numerator) / (high - low)).to_integral_value(ROUND_HALF_EVEN))

    qmin, count = -(2 ** (bits - 1)), 2**bits - 1
    z = nearest(qmin * (high - low) - low * count)
    paper = explain(r / 100, range=(low / 100, high / 100), bits=bits).results["on_paper"]
    assert paper["zero_point"] == z
    assert paper["codes"] == [min(max(nearest(r * count) + z, qmin), qmin + count)]


@given(
    st.floats(),
    st.floats(1e-30, 1e30),
    st.sampled_from(list(PROFILES)),
    st.sampled_from(Rounding),
    st.sampled_from(["saturate", "wrap"]),
)
def test_any_value_is_explained_and_differences_are_told(r, scale, profile, rounding, overflow):
    flags = {"profile": profile, "rounding": rounding, "overflow": overflow}
    explanation = explain(r, scale=scale, zero_point=3, bits=4, **flags)
    [code], [on_paper] = explanation.results["codes"], explanation.results["on_paper"]["codes"]
    told = steps(explanation).get("float32", "")
    assert ("Both are right" in told) == (on_paper not in (code, None))


def test_a_figure_never_hides_its_side_of_a_tie():
    assert figure(Fraction("1.4999999")) == "1.4999999"
    assert figure(Fraction("1.3875001")) == "1.3875"
    assert figure(1200) == "1200"


def test_a_big_tensor_calibrates_whole_and_shows_its_start(qmac):
    np.save("x.npy", np.arange(255.0))
    report = qmac.json("explain", "x.npy")
    assert (report["scale"], len(report["codes"])) == (2, 32)
    assert report["working"][-1]["title"] == "These are the first 32 of 255 values"


def test_each_channel_has_its_own_scale(qmac):
    np.save("x.npy", [[127, -254], [1, 2]])
    channels = qmac.json("explain", "x.npy", "--axis", 1)["channels"]
    assert [(c["scale"], c["codes"]) for c in channels] == [(1, [127, 1]), (2, [-127, 1])]


def test_codes_come_from_the_rtl(qmac):
    report = qmac.json("explain", 3, 1.48, "--range", -1.08, 2.12, "--bits", 2, "--on", "icarus")
    assert (report["saturated"], report["wrapped"]) == ([1, 0], [-2, 0])
    assert (report["mismatches"], report["checked"]) == (0, 4)


def test_a_faulty_engine_is_not_excused():
    class OffByOne:
        name = "broken"

        def run(self, jobs):
            results = [job.compute() for job in jobs]
            for result in results:
                result.y[...] -= 1
            return results

    explanation = explain(1.48, engine=OffByOne(), **TWO_BIT)
    assert explanation.results["codes"] == [-1]
    assert "a fault: the model gives 0" in steps(explanation)["broken"]
    assert "Both are right" not in str(explanation)


@pytest.mark.parametrize(
    ("values", "arguments"),
    [
        *((values, {}) for values in ("3", None, [], [[1], [1, 2]], {"x": 1}, [1j], [True])),
        *((3, {"range": ends}) for ends in (5, "01", (0, 1, 2), ("0", "1"), (0, None))),
        *(
            (3, {"answers": answers})
            for answers in ("S=1", [1], {1: 1}, {"S": None}, {"S": [1, 2]})
        ),
        *((3, {"engine": engine}) for engine in ("icarus", ModelEngine, 0)),
        *((3, {"bits": bits}) for bits in ("2", 2.5, True)),
        *((3, {"scale": scale}) for scale in ("1", [1, 2])),
        *(
            (3, {name: 1})
            for name in ("scheme", "profile", "method", "rounding", "overflow", "rang")
        ),
        (3, {"signed": "unsigned"}),
        (3, {"scale": 1, "zero_point": 0.5}),
        ([[1, 2]], {"axis": 1.0}),
    ],
    ids=str,
)
def test_a_wrong_type_is_bad_input(values, arguments):
    with pytest.raises(InputError):
        explain(values, **arguments)


@pytest.mark.parametrize(
    "arguments", [("12",), (None,), ([1.5],), ([1], "8"), ([1], 8.0), ([1], 8, "icarus")], ids=str
)
def test_a_wrong_type_in_a_sum_is_bad_input(arguments):
    with pytest.raises(InputError):
        explain_sum(*arguments)


def test_a_range_may_be_an_array():
    assert explain(3, range=np.array([-1.08, 2.12]), bits=np.int8(2)).results["wrapped"] == [-2]


def test_a_notebook_shows_the_same_steps():
    explanation = explain(3.0, **TWO_BIT)
    cells = re.findall(r"<td[^>]*>(.*?)</td>", explanation._repr_html_())
    assert cells == [part for s in explanation.sections for step in s.steps for part in step]


def test_explaining_on_the_model_loads_nothing_slow():
    script = (
        "import sys; from qmac.sim.cli.main import main;"
        "main(['explain', '3'], standalone_mode=False);"
        "sys.exit(any(m in sys.modules for m in 'jinja2 rich pywellen amaranth cocotb'.split()))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0
