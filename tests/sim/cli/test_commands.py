"""`qmac sim`, `quantize` and `matmul`, as a user types them."""

import sys
from pathlib import Path

import numpy as np
import pytest

from qmac.sim.cli.main import COMMANDS

X, W = np.int8([[1, 2], [3, -4]]), np.int8([[5, 6, 7], [8, 9, 10]])
SCALES = {"x_scale": 0.5, "w_scale": 0.5, "y_scale": 1.0}


def test_sim_shows_the_lectures_and_agrees(qmac):
    lines = [line.split() for line in qmac("sim").stdout.splitlines()]
    assert ["3.00", "1", "1", "1", "2.133"] in lines
    assert ["3.00", "-2", "-2", "-2", "-1.067"] in lines
    assert ["3915", "-5064", "5790"] * 4 in lines
    assert sum(line[-1:] == ["0.060013"] for line in lines) == 3
    assert "cocotbext-axi." in lines[-2]
    assert "NPU," in lines[-1]


@pytest.mark.parametrize("name", COMMANDS)
def test_help(qmac, name):
    assert name in qmac("--help").stdout
    assert f"{name} [OPTIONS]" in qmac(name, "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "codes"),
    [
        ("-3 1 2 4 --scheme absmax", [-95, 32, 64, 127]),
        ("−3 1 2 4 --scheme zero-point", [-128, 17, 54, 127]),
        ("[-3, 1, 2, 4]", [-95, 32, 64, 127]),
        ("1.48 -0.98 3.0 --range -1.08 2.12 --bits 2", [0, -2, 1]),
        ("3.0 --range −1.08 2.12 --bits 2 --overflow wrap --on icarus", [-2]),
        ("-1e-3 -inf nan --scale 1e-3 --zero-point -5", [-6, -128, -128]),
        ("300 -1 --scale 1 --unsigned", [255, 0]),
        ("40000 --scale 1 --bits 16 --unsigned --on icarus", [40000]),
        ("0.5 1.5 --scale 1 --profile tflite-micro --rounding floor", [0, 1]),
    ],
)
def test_quantize(qmac, arguments, codes):
    assert qmac.json("quantize", *arguments.split())["codes"] == codes


def test_quantize_a_file_by_channel(qmac):
    np.save("r.npy", np.asfortranarray([[1, -10], [2, 20]], ">f8"))
    assert "SQNR" in qmac("quantize", "r.npy", "--axis", 1, "-o", "q.csv").stdout
    assert Path("q.csv").read_text() == "64,-64\n127,127\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("matmul w.npy x.npy", "x is (2, 3) and w is (2, 2)"),
        ("matmul big.npy w.npy", "x[0, 0] = 300 is outside"),
        ("matmul x.npy w.npy --x-scale 0 --w-scale 1 --y-scale 1", "x_scale = 0.0"),
        ("matmul x.npy w.npy --x-zero-point 200", "x_zero_point = 200 is outside"),
        ("matmul x.npy w.npy --y-scale 1", "needs x_scale and w_scale"),
        ("matmul x.npy w.npy --rows 33", "rows must be from 1 to 32"),
        ("matmul x.npy w.npy --waves", "need a simulator"),
        ("matmul x.npy w.npy -o y.txt", "must end in .npy or .csv"),
        ("matmul x.npy", "one case file"),
        ("matmul case.npz --profile litert --on icarus", "53-bit multiplier"),
        ("quantize case.npz", "not a quantize case"),
        ("quantize 1 --scale nan", "scale = nan"),
        ("quantize 1 --scale 1 --zero-point 2 --bits 2", "outside -2..1"),
        ("quantize 1 --zero-point 2", "needs a scale"),
        ("quantize 1 --range 2 1", "the lower first"),
        ("quantize 1 --bits 12 --code-bits 8 --on icarus", "do not fit --code-bits 8"),
        ("quantize 1 --bits 17", "from 2 to 16"),
        ("quantize 1,5 2", "write decimals with a point"),
        ("quantize absent.csv", "not a number or a file"),
    ],
)
def test_bad_input(qmac, arguments, cause):
    for name, array in {"x": X, "w": W, "big": [[300, 1]]}.items():
        np.save(name, array)
    np.savez("case.npz", x=X, w=W, **SCALES)
    assert cause in qmac.refusal(*arguments.split())


def test_a_missing_simulator_and_the_command_that_installs_it(qmac, tmp_path, monkeypatch):
    for name in ("PATH", "QMAC_TOOLS"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert "run `qmac install icarus`" in qmac.refusal("quantize", 1, "--on", "icarus")
    assert "pip does not have it" in qmac.refusal("install", "icarus")

    conda = tmp_path / "conda"
    conda.write_text('#!/bin/sh\nPATH=/bin; mkdir -p "$5/bin"; cp "$0" "$5/bin/$9"\n')
    conda.chmod(0o755)
    assert f"icarus is at {tmp_path}/iverilog/bin/iverilog" in qmac("install", "icarus").stdout


def test_long_help_pages_have_groups(qmac):
    assert "Teach saturation and wrap:\n  explain" in qmac("--help").stdout
    assert "Arithmetic:\n  --profile" in qmac("matmul", "--help").stdout
