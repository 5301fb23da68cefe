from pathlib import Path

import numpy as np
import pytest

from tests.shared import ROOT

CAPTURE = ROOT / "docs/examples/capture.csv"
ROWS = np.loadtxt(CAPTURE, int, delimiter=",", skiprows=1)


def table(heading, rows, delimiter=","):
    np.savetxt("t.csv", rows, "%d", delimiter, header=heading, comments="")
    return "t.csv"


def test_a_table_is_diagnosed_against_a_profile(qmac):
    report = qmac.json("diagnose", CAPTURE, "--profile", "tflite-micro", status=1)
    assert report["profiles"] == ["tosa"] and report["mismatches"] == 3
    assert {"method", "rounding", "overflow", "scale", "faults", "profiles"} == {
        key for match in report["matches"] for key in match
    }
    assert qmac.json("diagnose", CAPTURE, "--profile", "tosa")["example"] is None


def test_columns_go_by_heading_or_else_by_order(qmac):
    def diagnosed(*arguments):
        return qmac.json("diagnose", *arguments) | {"read": None}

    expected = diagnosed(CAPTURE)
    assert diagnosed(table("", ROWS)) == expected
    assert diagnosed(table("From the board", ROWS)) == expected
    assert diagnosed(table("Observed;N;M;Acc", ROWS[:, ::-1], ";")) == expected
    exponents = table("", ROWS * [1, 1, -1, 1] + [0, 0, 31, 0])
    assert diagnosed(exponents, "--shift-means", "31-s") == expected


def test_flags_stand_in_for_columns(qmac):
    acc = np.arange(-900, 900)
    rows = np.transpose([acc, np.clip((acc >> 2) + 130, 0, 255)])
    flags = ["--multiplier", 1, "--shift", 2, "--zero-point", 130]
    report = qmac.json("diagnose", table("acc,y", rows), *flags)
    assert report["format"] == "uint8"
    assert {match["rounding"] for match in report["matches"]} == {"floor"}


def test_a_case_file_lists_what_it_cannot_tell_apart(qmac):
    np.savez("c.npz", x=np.float32([0.5, 1.5, 2.5]), scale=1, zero_point=1, y=[2, 2, 4])
    text = qmac("diagnose", "c.npz").stdout
    assert "fbgemm" in text and "cannot tell these 2 behaviours apart" in text
    assert "input 1: x = " in text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3\n", "it has 3 columns"),
        ("acc,m,time,n,y\n1,2,3,4,5\n", "'time' is unknown"),
        ("y,m,n,whatever\n1,2,3,4\n", "'whatever' is unknown"),
        ("acc,m,y\n1,2,3\n", "no column for shift"),
        ("acc,m,n,y,out\n1,2,3,4,5\n", "two columns for y"),
        ("1,2,-3,4\n", "--shift-means"),
        ("1,0.5,3,4\n", "not a whole number"),
        ("1,2,3,400\n", "--bits"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(qmac, text, message):
    Path("t.csv").write_text(text)
    assert message in qmac.refusal("diagnose", "t.csv")


def test_pair_sums_are_named_on_one_screen(qmac):
    lines = qmac("diagnose", ROOT / "tests/data/faults/pair_sums.npz").stdout.splitlines()
    assert "pair sums saturate" in lines[0] and "clamps" not in "".join(lines)
    assert len(lines) <= 36 and max(map(len, lines[1:])) <= 120


def test_the_legacy_scale_rule_is_recognized(qmac):
    report = qmac.json("diagnose", ROOT / "tests/data/faults/float32_product.npz")
    assert report["matches"][0]["profiles"] == ["tflite-legacy"]


def test_a_profile_fits_only_if_its_accumulator_does(qmac):
    profiles = qmac.json("diagnose", ROOT / "tests/data/faults/bias_wraps.npz")["profiles"]
    assert "onnxruntime" in profiles and "lecture" not in profiles
