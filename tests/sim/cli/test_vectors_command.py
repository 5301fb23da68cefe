import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from qmac.model import Case, Format
from qmac.sim.tools.programs import require
from tests.shared import ROOT

EXAMPLES = ROOT / "docs/examples"


def read_hex(folder, kind):
    """The arrays of one set, going by the manifest alone."""
    arrays = {}
    for file in json.loads(Path(folder, "manifest.json").read_text())["sets"][kind]["files"]:
        lines, bits = Path(folder, file["file"]).read_text().splitlines(), file["bits"]
        assert len(lines) == file["words"] and set(map(len, lines)) == {(bits + 3) // 4}
        words = np.array([int(line, 16) for line in lines]).reshape(file["shape"])
        if file["encoding"] == "signed":
            words -= words >> bits - 1 << bits
        is_float = file["encoding"] == "float32"
        arrays[file["name"]] = words.astype(np.uint32).view(np.float32) if is_float else words
    return arrays


@pytest.mark.parametrize(("profile", "agrees"), [("tosa", True), ("tflite-micro", False)])
def test_a_plain_verilog_bench_reads_the_files(qmac, profile, agrees):
    qmac("vectors", "-o", "v", "--kind", "requantize", "--profile", profile)
    sources = [EXAMPLES / "vectors_bench.sv", EXAMPLES / "requant.sv"]
    subprocess.run([require("iverilog"), "-g2012", "-o", "b.vvp", *sources], cwd="v", check=True)
    done = subprocess.run([require("vvp"), "b.vvp"], cwd="v", capture_output=True, text=True)
    assert (done.returncode == 0, "all 4096 agree" in done.stdout) == (agrees, agrees)


def test_the_matmul_and_quantize_files_hold_what_the_manifest_says(qmac):
    flags = "--profile tosa --bits 6 --unsigned --unsigned-x --shape 3 5 4 --acc-overflow wrap"
    qmac("vectors", "-o", "v", *flags.split(), "--acc-bits", 18, "--limit", "shift=9:40")
    f = read_hex("v", "matmul")
    x, w = f["x"] - f["x_zero_point"][:, None, None], f["w"] - f["w_zero_point"][:, None]
    acc = (x @ w + f["bias"][:, None] + 2**17) % 2**18 - 2**17
    m, n = f["multiplier"][:, None], f["shift"][:, None]
    whole = (acc * m + (1 << n - 1) >> n) + f["zero_point"][:, None, None]
    assert (acc == f["acc"]).all() and n.min() >= 9 and n.max() <= 40
    assert (whole.clip(0, 63) == f["y"]).all() and ((whole != f["y"]) == f["overflowed"]).all()

    f = read_hex("v", "quantize")
    with np.errstate(all="ignore"):
        codes = np.nan_to_num(np.rint(f["x"] / f["scale"]) + f["zero_point"]).clip(0, 63)
    assert (codes == f["y"]).all()


@pytest.mark.parametrize("profile", ["litert", "fbgemm"])
def test_case_files_hold_the_same_vectors(qmac, profile):
    flags = ["--profile", profile, "--cases", 2, "--bits", 12, "--seed", 7]
    qmac("vectors", "-o", "hex", *flags)
    manifest = qmac.json("vectors", "-o", "case", "--format", "case", *flags)
    for kind, described in manifest["sets"].items():
        for y, file in zip(read_hex("hex", kind)["y"], described["files"], strict=True):
            case = Case.load(Path("case", file["file"]))
            assert case.format() == Format(12)
            assert (case.fields["y"] == y).all() and (case.job().compute().y == y).all()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--cases 0", "cases must be"),
        ("--size 99999999", "the limit is"),
        ("--shape 1 0 1", "1 or more"),
        ("--bits 17", "bits must be"),
        ("--limit gain=0:1", "no 'gain' to limit"),
        ("--limit shift=70:80", "no shift"),
    ],
)
def test_bad_flags_write_nothing(qmac, flags, message):
    assert message in qmac.refusal("vectors", "-o", "v", *flags.split())
    assert not Path("v").exists()


def test_the_first_matmuls_have_the_largest_and_smallest_sums(qmac):
    zeros = [f"--limit={name}=0:0" for name in ("x_zero_point", "w_zero_point", "bias")]
    flags = ["--kind", "matmul", "--raw", "--shape", 1, 64, 1, "--cases", 2, *zeros]
    qmac("vectors", "-o", "out", *flags)
    words = [int(word, 16) for word in Path("out/matmul_acc.hex").read_text().split()]
    assert words == [64 * 128 * 128, 2**32 - 64 * 128 * 127]


@pytest.mark.parametrize("name", ["manifest.json", "quantize_y.hex", "qmac_vectors.svh"])
def test_someone_elses_file_is_not_replaced(qmac, name):
    Path("out").mkdir()
    Path("out", name).write_text('{"version": 1}')
    assert "did not write it" in qmac.refusal("vectors", "-o", "out", "--cases", 1)
    assert [(f.name, f.read_text()) for f in Path("out").iterdir()] == [(name, '{"version": 1}')]


def test_its_own_files_are_replaced_whichever_run_wrote_them(qmac):
    for flags in ([], ["--kind", "quantize"], ["--format", "case"], []):
        qmac("vectors", "-o", "out", "--cases", 1, *flags)
    manifest = json.loads(Path("out/manifest.json").read_text())
    assert len(manifest["sets"]) == 3 and "matmul_0000.npz" in manifest["leftovers"]
