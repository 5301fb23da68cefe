"""`qmac sweep`, held to `qmac run` and to the RTL."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest

from qmac.sim.verify.sweep import narrowest, unbeaten
from qmac.tb.npu.protocol import LATENCIES, MEMORY_LATENCY
from tests.model.network.onnx.builder import audio, cnn, quantized

FEW = ("--first", 40)


def test_each_row_is_what_run_gives(qmac):
    report = qmac.json("sweep", *FEW, "--rows", "2,8", "--cols", 3, "--acc-bits", "17:19")
    assert len(report["results"]) == 6
    for row in report["results"]:
        for mode in ("saturate", "wrap"):
            sizes = ("--rows", row["rows"], "--cols", 3, "--acc-bits", row["acc_bits"])
            run = qmac.json("run", *FEW, *sizes, "--acc-overflow", mode)
            assert row["cycles"] == run["cycles"]
            assert row["utilization"] == run["macs"] / (run["cycles"] * row["rows"] * 3)
            assert row[f"overflows_{mode}"] == run["acc_overflowed"]
            assert row[f"accuracy_{mode}"] == run["accuracy"]
    assert [row["overflows_wrap"] > 0 for row in report["widths"]] == [True, True, False]


@pytest.mark.parametrize("samples", [True, False])
def test_an_onnx_networks_cycles_are_the_rtls(qmac, tmp_path, samples):
    path, [x] = quantized(tmp_path, cnn, "QDQ", samples=3 if samples else 1)
    np.save("x.npy", x)
    given = ("--input", "x.npy")
    [row] = qmac.json("sweep", path, *given * samples, "--rows", 8, "--cols", 8)["results"]
    assert row["cycles"] == qmac.json("run", path, *given, "--on", "verilator")["cycles"]


def test_the_npus_cycles_are_marked_as_estimates(qmac):
    flags = (*FEW, "--top", "npu", "--rows", 4, "--cols", 8, "--memory-latency", 100)
    report = qmac.json("sweep", *flags)
    assert report["cycles_estimated"]
    assert report["results"][0]["cycles"] == qmac.json("run", *flags)["cycles"]
    assert "estimated" in qmac("sweep", *flags).stdout


def test_the_memorys_latency_has_the_engines_default_and_range(qmac):
    flags = ("sweep", "--first", 1, "--top", "npu", "--rows", 8, "--cols", 8)
    assert qmac.json(*flags)["memory_latency"] == MEMORY_LATENCY
    assert f"answers. [default: {MEMORY_LATENCY}]" in " ".join(
        qmac("sweep", "--help").stdout.split()
    )
    assert qmac.json(*flags, "--memory-latency", LATENCIES[-1])["memory_latency"] == LATENCIES[-1]


def test_without_samples_no_overflow_is_made_up(qmac, tmp_path):
    path, _ = quantized(tmp_path, cnn, "QDQ")
    report = qmac.json("sweep", path, "--acc-bits", "8:32")
    assert (report["samples"], report["acc_bits_needed"]) == (0, None)
    for row in report["widths"]:
        assert row["overflows_wrap"] == (0 if row["acc_bits"] >= report["acc_bits_safe"] else None)
        assert row["best_wrap"] == (row["acc_bits"] == report["acc_bits_safe"])
    assert "add --input" in qmac.refusal("sweep", quantized(tmp_path, audio, "QDQ")[0])


def test_the_csv_holds_the_jsons_rows(qmac):
    flags = (*FEW, "--acc-bits", "18,20")
    printed = qmac("sweep", *flags, "--csv").stdout
    results = qmac.json("sweep", *flags, "-o", "rows.csv")["results"]
    assert Path("rows.csv").read_text() == printed
    for line, row in zip(csv.DictReader(io.StringIO(printed)), results, strict=True):
        assert {key: line[key] for key in row} == {key: str(value) for key, value in row.items()}


def test_the_plot_names_each_size(qmac):
    qmac("sweep", *FEW, "--rows", "4,8", "--cols", 2, "--acc-bits", "18:20", "--plot", "p.svg")
    drawn = Path("p.svg").read_text()
    for text in ("4×2", "8×2", "best trade-off", "the narrowest that loses no accuracy", "wrap"):
        assert text in drawn


@pytest.mark.parametrize(
    ("text", "numbers"),
    [("4, 8,4", [4, 8]), ("2:4", [2, 3, 4]), ("2-4,9", [2, 3, 4, 9]), ("8:32:12", [8, 20, 32])],
)
def test_lists(qmac, text, numbers):
    report = qmac.json("sweep", "--first", 1, "--rows", text, "--cols", 4)
    assert [row["rows"] for row in report["sizes"]] == numbers


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--rows", "0:4"), "outside 1 to 32"),
        (("--acc-bits", "24:14"), "must go upwards"),
        (("--cols", "4;8"), "neither a number nor a range"),
        (("--rows", "1:32", "--cols", "1:32", "--lanes", "1:2"), "the limit is 1,024"),
        (("--plot", "p.gif"), "must end in"),
        (("--bus-bits", 32), "need --top npu"),
        (("--top", "npu", "--memory-latency", 10_001), "--memory-latency must be from 1 to 10000"),
        (("--csv", "--json"), "choose"),
    ],
)
def test_refusals(qmac, flags, cause):
    assert cause in qmac.refusal("sweep", *flags)


def test_a_size_is_best_unless_another_is_better_in_one_way_and_worse_in_none():
    costs = np.array([[16, 90], [32, 50], [32, 60], [64, 50], [64, 20], [64, 20]])
    assert unbeaten(costs) == [True, True, False, False, True, True]


def test_a_lucky_narrow_width_is_not_the_best():
    assert narrowest({14: True, 15: False, 16: True, 17: True}) == 16
    assert narrowest({14: True, 15: False}) is None
