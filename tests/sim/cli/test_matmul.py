"""`qmac matmul`, as a user types it."""

from pathlib import Path

import numpy as np
import pytest

from qmac.model.lectures import matmul_example
from tests.shared import ROOT

X, W = np.int8([[1, 2], [3, -4]]), np.int8([[5, 6, 7], [8, 9, 10]])
PRODUCT = (X.astype(int) @ W).tolist()
SCALES = {"x_scale": 0.5, "w_scale": 0.5, "y_scale": 1.0}
SCALE_FLAGS = ("--x-scale", 0.5, "--w-scale", 0.5, "--y-scale", 1)


def text_operands(x, w):
    Path("x.txt").write_text(x)
    Path("w.txt").write_text(w)
    return "matmul", "x.txt", "w.txt"


def npy_operands(x, w):
    np.save("x.npy", x)
    np.save("w.npy", w)
    return "matmul", "x.npy", "w.npy"


@pytest.mark.parametrize("on", ["model", "icarus", "verilator"])
def test_two_files(qmac, on):
    np.savetxt("the x.txt", X)
    np.save("wé.npy", np.asfortranarray(W, ">i8"))
    report = qmac.json("matmul", "the x.txt", "wé.npy", "--on", on)
    assert (report["y"], report["macs"], report.get("mismatches", 0)) == (PRODUCT, 12, 0)
    assert report["seconds"] > 0 and "taken as codes" in report["remarks"][0]


def test_a_case_files_y_is_checked(qmac):
    np.savez("case.npz", x=X, w=W, y=[[5, 6, 7], [-4, -4, -5]], **SCALES)
    assert "All 6 values equal" in qmac("matmul", "case.npz").stdout
    wrong = qmac("matmul", "case.npz", "--rounding", "half-away", status=1).stdout
    assert "y[1, 1]: the file has -4, and we give -5" in wrong


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_raw_checks_the_files_y_too(qmac, dtype):
    flags = ["--raw", "--reals"][: 1 + (dtype is np.float32)]
    operands = {"x": X.astype(dtype), "w": W.astype(dtype), "x_scale": 1, "w_scale": 1}
    for error in (0, 1):
        np.savez("case.npz", y=[[5, 6, 7], [-4, -4, error - 5]], y_scale=4, **operands)
        report = qmac.json("matmul", "case.npz", *flags, status=error)
        assert (report["y"], report["expected_mismatches"]) == (PRODUCT, error)


def test_a_narrow_accumulator(qmac):
    np.savez("case.npz", x=[[100, 100, -100]], w=[[1]] * 3, acc_bits=8, profile="xnnpack")
    report = qmac.json("matmul", "case.npz")
    assert (report["y"], report["acc_bits_needed"], report["acc_bits_safe"]) == ([[27]], 9, 10)
    assert qmac.json("matmul", "case.npz", "--acc-overflow", "wrap")["y"] == [[100]]
    assert qmac.json("matmul", "case.npz", "--acc-bits", 9)["acc_overflowed"] == 0


@pytest.mark.parametrize("on", ["model", "icarus"])
def test_a_runtimes_accumulator_wraps(qmac, on):
    command = "matmul", ROOT / "tests/data/faults/bias_wraps.npz", "--on", on
    assert qmac.json(*command)["y"] == [[64]]
    assert qmac.json(*command, "--acc-overflow", "saturate", status=1)["y"] == [[192]]


def test_an_input_on_which_the_runtime_differs_is_reported(qmac):
    command = npy_operands(np.uint8([[255, 255]]), np.int8([[127], [127]]))
    assert "x64quantprecision" in qmac(*command, "--profile", "onnxruntime").stdout
    assert qmac.json(*command)["runtime_differences"] == []


def test_codes_or_reals_is_not_guessed_from_the_values(qmac):
    command = (*text_operands("1.0 2.0", "3.0\n4.0"), *SCALE_FLAGS)
    assert "add --codes or --reals" in qmac.refusal(*command)
    assert qmac.json(*command, "--codes")["y"] == [[3]]
    assert qmac.json(*command, "--reals")["y"] == [[11]]
    assert qmac.json(*text_operands("1.0 2.5", "3.0\n4.0"), *SCALE_FLAGS)["y"] == [[13]]
    assert "2.5 is not a whole number" in qmac.refusal(*command, "--codes")
    assert qmac.json(*text_operands("1 2", "3\n4"), *SCALE_FLAGS)["y"] == [[3]]


def test_the_type_of_the_output_is_not_guessed_from_the_values(qmac):
    scales = "--x-scale", 1, "--w-scale", 1, "--y-scale", 4
    assert qmac.json(*text_operands("100 1", "-1\n-1"), *scales)["y"] == [[-25]]
    command = (*text_operands("200 1", "-1\n-1"), *scales)
    assert "--signed or --unsigned" in qmac.refusal(*command)
    assert qmac.json(*command, "--signed")["y"] == [[-50]]
    assert qmac.json(*command, "--y-zero-point", 128)["y"] == [[78]]
    np.savez("case.npz", x=[[200, 1]], w=[[-1], [-1]], x_scale=1, w_scale=1, y_scale=4)
    assert "The codes out are unsigned" in qmac("matmul", "case.npz").stdout


def test_floats(qmac):
    example = matmul_example()
    command, reals = npy_operands(example.x, example.w), np.array(example.printed["dequantized"])
    assert qmac.json(*command, "--raw")["y"] == example.printed["accumulators"]
    assert qmac.json(*command, "--y-scale", 4)["y"] == np.rint(reals / 4).tolist()
    qmac(*command, "--on", "icarus", "-o", "y.npy")
    assert np.load("y.npy") == pytest.approx(reals, rel=1e-3)


@pytest.mark.parametrize(
    "flags", ["--codes", "", "--per-token --per-channel --outliers 40 --y-scale 99"]
)
def test_the_model_gives_the_result_and_the_cycles_of_the_rtl(qmac, flags):
    rng = np.random.default_rng(0)
    operands = npy_operands(*(rng.normal(0, 20, shape).round() for shape in ((5, 7), (7, 5))))
    command = *operands, *flags.split(), "--rows", 2, "--cols", 2
    model, rtl = qmac.json(*command), qmac.json(*command, "--on", "icarus")
    for key in ("y", "cycles", "utilization"):
        assert model[key] == rtl[key]


def test_the_comparison_of_schemes(qmac):
    example = matmul_example()
    command = npy_operands(example.x, example.w)
    table = qmac.json(*command, "--compare")["compare"]
    flags = [[], ["--per-channel"], ["--per-token"], ["--outliers", 6]]
    for count, row in enumerate(table.values(), 1):
        alone = qmac.json(*command, *(flag for some in flags[:count] for flag in some))
        assert row["mse"] == alone["mse"]
    assert table["outliers"]["mse"] < table["per-tensor"]["mse"] / 100
    assert "per-token" in qmac(*command, "--compare").stdout
    assert "takes no x_scale" in qmac.refusal(*command, "--compare", "--x-scale", 1)


def test_many_scales_are_summed_up(qmac):
    x = np.random.default_rng(0).normal(size=(200, 200))
    text = qmac(*npy_operands(x, x), "--per-token", "--per-channel", "--outliers", 3).stdout
    assert "for its 200 rows" in text and " more." in text and len(text) < 2000


def test_the_npus_cycles_are_an_estimate_on_the_model(qmac):
    command = *npy_operands(X, W), "--top", "npu"
    assert qmac.json(*command)["cycles_estimated"] and "About " in qmac(*command).stdout
    assert not qmac.json(*command[:3])["cycles_estimated"]


@pytest.mark.slow
def test_reals_on_the_npu(qmac):
    command = *npy_operands(X / 3, W / 3), "--per-token"
    report = qmac.json(*command, "--top", "npu", "--on", "verilator")
    assert report["y"] == qmac.json(*command)["y"] and not report["cycles_estimated"]
    assert report["bytes_read"] >= X.size + W.size and report["bytes_written"] >= 4 * 6
