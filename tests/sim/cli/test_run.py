"""`qmac run`."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from qmac.model.network import digits, grouping, parse_network, run_network
from qmac.model.network.formats.tflite.runtimes import Litert
from tests.model.network.builder import Builder
from tests.model.network.layers import convolution, delay_line, dense, svdf
from tests.model.network.runtimes import RUNTIMES, random_codes
from tests.wrong_rtl import SMALL_FLAGS, wrong_rtl

OWN = ("a model.tflite", "--input", "x.npy")


@pytest.fixture
def x(qmac):
    """The samples in x.npy, for the dense layer that is beside it."""
    Path(OWN[0]).write_bytes(dense().file())
    codes = random_codes(np.random.default_rng(0), (5, 20))
    np.save("x.npy", codes)
    return codes


def test_the_built_in_classifier_reports_each_layer(qmac):
    text, report = qmac("run").stdout, qmac.json("run")
    assert f"Accuracy: {report['accuracy']:.1%}" in text
    assert "Alpaydin" in text
    assert report["accuracy"] > 0.95
    assert report["macs"] == 360 * (64 * 32 + 32 * 10)
    assert report["seconds"] > 0
    assert [layer["operator"] for layer in report["layers"]][1:3] == ["RESHAPE", "FULLY_CONNECTED"]


def test_the_bits_needed_are_what_the_accumulator_needs(qmac):
    bits = qmac.json("run")["acc_bits_needed"]
    assert not qmac.json("run", "--acc-bits", bits)["acc_overflowed"]
    assert qmac.json("run", "--acc-bits", bits - 1)["acc_overflowed"]


@pytest.mark.parametrize(
    "flags", [("--acc-bits", 18, "--acc-overflow", "wrap"), ("--overflow", "wrap")]
)
def test_wrapping_costs_accuracy(qmac, flags):
    assert qmac.json("run", *flags)["accuracy"] < 0.9


@pytest.mark.parametrize("simulator", ["icarus", "verilator"])
def test_float_inputs_and_dense_layers_go_through_the_rtl(qmac, simulator):
    report = qmac.json("run", "--on", simulator, "--first", 8)
    layers = report["layers"]
    assert [layer["on"] for layer in layers] == [simulator, "model", simulator, simulator, "model"]
    assert (report["mismatches"], report["checked"]) == (0, 8 * (64 + 32 + 10))
    assert report["cycles"] == sum(layer["cycles"] or 0 for layer in layers)
    assert report["output"] == qmac.json("run")["output"][:8]


def test_a_wrong_rtl_is_caught_and_its_own_results_are_given(qmac, x, tmp_path):
    rtl = wrong_rtl(tmp_path, m_axis_y_tdata="good_m_axis_y_tdata ^ 1")
    flags = ("run", *OWN, "--on", "icarus", "--rtl", rtl, *SMALL_FLAGS)
    assert "layer 0 (FULLY_CONNECTED), element t3[0, 0]" in qmac(*flags, status=1).stdout
    report = qmac.json(*flags, status=1)
    assert report["mismatches"] == 55
    assert report["first_mismatch"]["element"] == [0, 0]
    assert (np.array(report["output"]) ^ 1).tolist() == qmac.json("run", *OWN)["output"]


@pytest.mark.parametrize("profile", RUNTIMES)
def test_the_output_file_holds_every_tensor(qmac, x, profile):
    qmac("run", *OWN, "--profile", profile, "-o", "out/y.npz")
    expected = np.concatenate([y for [y] in RUNTIMES[profile](dense().file(), x[:, None, None])])
    with np.load("out/y.npz") as saved:
        assert list(saved) == ["output", "t3"]
        for values in saved.values():
            np.testing.assert_array_equal(values, expected, strict=True)


def test_several_inputs_and_outputs(qmac):
    net = Builder()
    operands = [net.input((1, 2), 1), net.input((1, 2), 1)]
    outputs = [net.operator(kind, operands, net.tensor((1, 2), 1)) for kind in ("SUB", "MUL")]
    Path("two.tflite").write_bytes(net.file(*outputs))
    Path("a.csv").write_text("5,6\n7,8\n")
    np.save("b.npy", np.int8([[1, 2], [3, -4]]))
    report = qmac.json("run", "two.tflite", "--input", "a.csv", "--input", "b.npy")
    assert (report["output"], report["output1"]) == ([[4, 4], [4, 12]], [[5, 12], [21, -32]])
    assert "one --input for each" in qmac.refusal("run", "two.tflite", "--input", "b.npy")


def test_reals_are_quantized_only_when_asked(qmac, x):
    [tensor] = parse_network(dense().file()).inputs
    expected = qmac.json("run", *OWN)["output"]
    np.save("x.npy", (x - tensor.zero_point) * tensor.scale)
    assert "is float64, but tensor 0 ('t0') is int8; --reals" in qmac.refusal("run", *OWN)
    report = qmac.json("run", *OWN, "--reals", "--on", "verilator")
    assert report["output"] == expected
    assert (report["layers"][0]["operator"], report["layers"][0]["on"]) == ("QUANTIZE", "verilator")


def test_labels_give_accuracy(qmac, x):
    labels = run_network(parse_network(dense().file()), x).output.argmax(axis=1)
    labels[0] = (labels[0] + 1) % 11
    np.savetxt("labels.txt", labels)
    np.save("hot.npy", np.eye(11)[labels])
    for file in ("labels.txt", "hot.npy"):
        assert qmac.json("run", *OWN, "--labels", file)["accuracy"] == 0.8
    assert qmac.json("run", *OWN, "--labels", "hot.npy", "--first", 2)["accuracy"] == 0.5
    np.save("few.npy", labels[:4])
    assert "5 samples need 5 labels" in qmac.refusal("run", *OWN, "--labels", "few.npy")
    np.save("large.npy", labels + 11)
    assert "outside 0..10" in qmac.refusal("run", *OWN, "--labels", "large.npy")


def test_the_built_in_classifier_takes_ones_own_images(qmac):
    _, samples, labels = digits()
    np.save("image.npy", samples[0])
    report = qmac.json("run", "--input", "image.npy")
    assert report["predictions"] == [labels[0]]
    assert "accuracy" not in report


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (OWN[:1], "needs one --input"),
        (("x.npy", "--input", "x.npy"), "not a .tflite file"),
        (("--input", "x.npy"), "is int8, but tensor 0 ('pixels') is float32"),
        ((*OWN, "--profile", "xnnpack"), "cannot run a network"),
        ((*OWN, "--jobs", 2, "--scheduler", "a"), "does not go with --scheduler"),
        ((*OWN, "--jobs", 2, "--on", "icarus", "--waves"), "one simulator"),
        ((*OWN, "--acc-bits", 33), "from 8 to 32"),
    ],
)
def test_a_refusal_leaves_the_output_file_alone(qmac, x, flags, cause):
    Path("y.npz").write_text("earlier")
    assert cause in qmac.refusal("run", *flags, "-o", "y.npz")
    assert Path("y.npz").read_text() == "earlier"


def test_names_in_a_model_stay_plain_text(qmac, x):
    net = dense()
    net.graph.tensors[0].name = "\x1b[2J[red]"
    Path("[bold]m.tflite").write_bytes(net.file())
    assert "[bold]m.tflite" in qmac("run", "[bold]m.tflite", "--input", "x.npy").stdout
    assert r"\x1b[2J[red]" in qmac.refusal("run", "[bold]m.tflite")


def without_times(report):
    return {key: value for key, value in report.items() if key != "seconds"}


@pytest.mark.parametrize("on", ["model", "verilator"])
def test_workers_give_the_same_report_and_tensors(qmac, on, monkeypatch):
    monkeypatch.setattr(grouping, "_GROUP_ELEMENTS", 2000)
    flags = ("run", "--on", on, "--first", 29, "--acc-bits", 32 if on != "model" else 17)
    alone, shared = qmac.json(*flags, "-o", "1.npz"), qmac.json(*flags, "-j", 2, "-o", "2.npz")
    assert without_times(shared) == without_times(alone)
    expected = run_network(digits().network, digits().samples[:29], acc_bits=flags[-1])
    for file in ("1.npz", "2.npz"):
        with np.load(file) as saved:
            for index, values in expected.tensors.items():
                np.testing.assert_array_equal(saved[f"t{index}"], values, strict=True)


def test_workers_report_a_wrong_rtl(qmac, x, tmp_path, monkeypatch):
    monkeypatch.setattr(grouping, "_GROUP_ELEMENTS", 130)
    rtl = wrong_rtl(tmp_path, m_axis_y_tdata="good_m_axis_y_tdata ^ 1")
    flags = ("run", *OWN, "--on", "icarus", "--rtl", rtl, *SMALL_FLAGS, "--jobs", 2)
    report = qmac.json(*flags, status=1)
    assert (report["mismatches"], report["first_mismatch"]["element"]) == (55, [0, 0])


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_report(qmac, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr(grouping, "_GROUP_ELEMENTS", 2000)
    flags = ("run", "--on", "verilator", "--first", 29)
    quiet = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 2}
    listen = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=1, **quiet, **listen) as cluster:
        shared = qmac.json(*flags, "--scheduler", cluster.scheduler_address)
    assert without_times(shared) == without_times(qmac.json(*flags))


def test_state_keeps_a_run_in_one_process(qmac):
    Path("delay.tflite").write_bytes(delay_line())
    Path("x.csv").write_text("1,2\n3,4\n5,6\n")
    flags = ("run", "delay.tflite", "--input", "x.csv", "--jobs", 2)
    assert qmac.json(*flags)["output"] == [[7, 8, 1, 2], [1, 2, 3, 4], [3, 4, 5, 6]]
    assert "one process ran them all" in qmac(*flags).stdout


def test_the_report_says_what_a_runtime_computed(qmac):
    Path("svdf.tflite").write_bytes(svdf())
    np.save("x.npy", np.ones((2, 4), np.float32))
    flags = ("run", "svdf.tflite", "--input", "x.npy", "--profile", "litert")
    report = qmac.json(*flags)
    [theirs] = report["runtime_layers"]
    assert (report["layers"][0]["on"], report["macs"], theirs["has_macs"]) == ("litert", 0, True)
    assert "1 layer ran in litert, not in qmac" in qmac(*flags).stdout
    assert "nothing was compared" in qmac(*flags, "--on", "icarus", status=1).stdout


def test_a_runtime_that_crashes_is_a_refusal(qmac, monkeypatch):
    Path("svdf.tflite").write_bytes(svdf())
    monkeypatch.setattr(Litert, "invoke", lambda *_: os.abort())
    refusal = qmac.refusal("run", "svdf.tflite", "--profile", "litert")
    assert "layer 0 (SVDF): litert crashes on it (SIGABRT)" in refusal


def test_runtime_differences_are_shown(qmac):
    np.save("x.npy", np.full((1, 8, 8), np.nan, np.float32))
    [line] = qmac.json("run", "--input", "x.npy")["runtime_differences"]
    assert "NaN" in line
    assert line in qmac("run", "--input", "x.npy").stdout


def test_the_model_gives_cycles_for_the_size_flags(qmac):
    flags = ("run", "--first", 8)
    usual, small = qmac.json(*flags), qmac.json(*flags, "--rows", 2, "--cols", 2)
    assert usual["cycles"] == qmac.json(*flags, "--on", "verilator")["cycles"] < small["cycles"]
    assert not usual["cycles_estimated"]
    assert qmac.json(*flags, "--top", "npu")["cycles_estimated"]
    assert "an estimated" in qmac(*flags, "--top", "npu").stdout


@pytest.mark.slow
def test_memory_does_not_grow_with_the_samples(tmp_path):
    (tmp_path / "m.tflite").write_bytes(convolution((1, 64, 64, 16), (1, 1), channels=8).file())
    measured = (
        "import atexit, re; from qmac.sim.cli.main import main; import qmac.model.fast.layers;"
        "atexit.register(lambda: print(re.search(r'VmHWM:\\s*(\\d+)', "
        "open('/proc/self/status').read())[1])); main()"
    )
    peaks = []
    for samples in (200, 200, 2200):  # the first run may have to compile
        np.save(tmp_path / "x.npy", np.ones((samples, 64, 64, 16), np.int8))
        command = [
            sys.executable,
            "-c",
            measured,
            "run",
            "m.tflite",
            "--input",
            "x.npy",
            "-o",
            "y.npz",
        ]
        printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        peaks.append(int(printed.stdout.split()[-1]) << 10)
    assert peaks[2] - peaks[1] < (tmp_path / "x.npy").stat().st_size / 10
