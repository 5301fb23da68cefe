import os
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16
from safetensors.numpy import save_file

from qmac.model import InputError
from qmac.sim.cli.inputs.tensors import read_table, read_tensor, write_tensor

CLEAN = [[1.5, -2, 3], [4, 5.25, -6]]
SAME = {
    "commas": "1.5,-2,3\n4,5.25,-6\n",
    "no last newline, spaces": " 1.5,  -2, +3 \n4 , 5.25, -6",
    "tabs": "1.5\t-2\t3\n4\t5.25\t-6\n",
    "aligned": "  1.5  -2     3\n  4     5.25 -6\n",
    "semicolons": "1.5;-2;3\n4;5.25;-6\n",
    "decimal commas": "1,5;-2;3\n4;5,25;-6\n",
    "quoted decimal commas": '"1,5","-2","3"\n"4","5,25","-6"\n',
    "Excel": "\ufeffsep=,\r\nLayer 1 weights,,\r\n,,\r\na,b,c\r\n1.5,-2,3\r\n,,\r\n4,5.25,-6\r\n",
    "old Mac": "1.5,-2,3\r4,5.25,-6\r",
    "margins": ",1.5,-2,3,\n,4,5.25,-6,\n",
    "a title with a date": "Exported on May 3, 2024\nc0,c1,c2\n1.5,-2,3\n4,5.25,-6\n",
    "savetxt": "# 2 by 3\n1.500e+00 -2.000e+00 3.000e+00\n4.0e+00 5.250e+00 -6.0E+00 # last\n",
    "from lecture notes": "1.5 −2 3\n\n4\xa05.25 −6\n",
    "a Python list": "[[1.5, -2, 3], [4, 5.25, -6]]",
    "Python's csv on Windows": "1.5,-2,3\r\r\n4,5.25,-6\r\r\n",
    "NumPy's repr": "array([[ 1.5 , -2.  ,  3.  ],\n       [ 4.  ,  5.25, -6.  ]], dtype=float32)",
    "PyTorch's repr": "w = tensor([[ 1.5, -2.,  3.],\n [ 4.,  5.25, -6.]])\n",
    "a list on each line": "[1.5, -2, 3]\n[4, 5.25, -6]\n",
    "some hexadecimal": "1.5 -0x2 0x03\n4 5.25 -6\n",
    "a $display log": "VCD info: dumpfile d.vcd opened for output.\n 1.5 -2 3\n"
    "VCD warning: ignoring signals\n 4 5.25 -6\ntb.v:9: $finish called at 20 (1s)\n",
    "as NumPy prints": "[[ 1.5  -2.\n   3.  ]\n [ 4.    5.25 -6.  ]]\n",
}
REFUSED = {
    "1,2,3\n4,5\n": "line 2: it has 2 values",
    "1,,3\n4,5,6\n": "line 1: a cell is empty",
    "a,b,c\n1,2,\n3,4,\n": "line 2: the cell under 'c' is empty",
    "1,2,x\n4,5,6\n": "line 1: 'x' is not a number",
    "x 2 3\n4 5 6\n": "line 1: 'x' is not a number",
    "O.5\n1\n": "line 1: 'O.5' is not a number",
    "1.5.2\n1\n": "line 1",
    "#DIV/0!\n1\n": "line 1",
    "N/A\n1\n": "line 1",
    "1\n#N/A\n2\n": "line 2",
    "1,2\nTotal,3\n": "line 2: 'Total'",
    "1\n1_0\n": "not a number",
    "1,234;5\n": "decimals or thousands",
    "1,5;2.5\n": "decimal points too",
    "0,05\n1,5\n": "one number",
    "1,5 2,5\n": "not a number",
    ",a,b\n0,1.5,2\n1,3,4\n": "row numbers",
    "0,1\n1.5,2.5\n": "column numbers",
    "[1, 2, ..., 9]": "left out",
    "[[1, 2], [3]]": "rows of one length",
    "[[1, 2], [3, 4], 5]": "rows of one length",
    "[1, , 2]": "a cell is empty",
    "[1, 2] 3": "follows the last bracket",
    "0,1,2\n5,6,7\n": "--heading or --no-heading",
    "0,1,2\n1e-05,2e-05,3e-05\n": "column numbers",
    "0\n0.5\n1.25\n": "column numbers",
    ",0,1\n0,5,6\n1,7,8\n": "column numbers",
    ",a,b\n7,1.5,2\n3,3,4\n": "row numbers",
    "   a  b\n0  5  6\n1  7  8\n": "row numbers",
    "Gewicht\n0,5\n1,25\n": "line 2: is 0,5 one number.*--comma",
    "1,234\n12,345\n": "--comma",
    "1,234,005\n": "--comma",
    "ff\nfe\n10\n20\n": "line 1: 'ff'.*--radix 16",
    "10 ff\n20 30\n": "line 1: 'ff'.*--radix 16",
    "x\nx\n12\n": "line 1: 'x'.*unknown bits",
    "x\n12\n": "line 1: 'x'.*--heading",
    "1x\n12\n": "line 1: '1x'",
    "12\nz\n": "line 2: 'z'",
    "// 0x00000000\n00000010\n": "--radix 16",
    "// 0x00000000\n10\n20\n": "--radix 16",
    "10\n07\n": "line 2: '07' could be decimal or hexadecimal",
    "1\n\n3\n": "line 2: a cell is empty",
    'a1 weights\n1.5\n""\n3.0\n': "line 3",
    '""\n3.0\n': "line 1: a cell is empty",
    '3.0\n""\n': "line 2",
    "1\t\t3\n4\t5\t6\n": "line 1: a cell is empty",
    "1\t2\n\t5\t6\n": "line 2",
    "const int8_t w[2] = {\n1, 2,\n};": "a C array",
    "version https://git-lfs.github.com/spec/v1\noid sha256:4d\nsize 12\n": "Git LFS pointer",
    "only words\n": "no line is all numbers",
    ",2,3\n4,5,6\n": "line 1: a cell is empty",
    "": "no numbers",
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it(name, tmp_path):
    (tmp_path / "é x.csv").write_bytes(SAME[name].encode())
    assert read_tensor(tmp_path / "é x.csv").tolist() == CLEAN


@pytest.mark.parametrize("text", REFUSED)
def test_a_doubtful_file_is_refused(text, tmp_path):
    (tmp_path / "x.csv").write_text(text)
    with pytest.raises(InputError, match=REFUSED[text]):
        read_tensor(tmp_path / "x.csv")


def test_utf_16_is_refused(tmp_path):
    (tmp_path / "x.txt").write_text("1\t2\n", "utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        read_tensor(tmp_path / "x.txt")


def test_what_is_written_reads_back_exactly(tmp_path):
    values = np.random.default_rng(0).normal(size=(300, 300)).astype(np.float32)
    write_tensor(tmp_path / "y.csv", values)
    assert np.array_equal(read_tensor(tmp_path / "y.csv").astype(np.float32), values)
    write_tensor(tmp_path / "y.csv", np.float32([[3, -4]]))
    assert (tmp_path / "y.csv").read_text() == "3.0,-4.0\n"


READ = [
    ("x.csv", "0,1,2\n5,6,7\n", "--heading", [5, 6, 7]),
    ("x.csv", "0,1,2\n5,6,7\n", "--no-heading", [[0, 1, 2], [5, 6, 7]]),
    ("x.csv", "a,b\n0,1\n5,6\n", "", [[0, 1], [5, 6]]),
    ("x.csv", "x,y\n3,1\n5,6\n", "", [[3, 1], [5, 6]]),
    ("x.csv", "0\n5\n6\n", "", [0, 5, 6]),
    ("x.csv", "0\n5\n6\n", "--heading", [5, 6]),
    ("x.csv", "x\n5\n6\n", "--heading", [5, 6]),
    ("x.csv", "acc\n-5\n6\n", "", [-5, 6]),
    ("x.txt", "0 1\n1 0\n", "", [[0, 1], [1, 0]]),
    ("x.csv", "Gewicht\n0,5\n1,25\n", "--comma decimal", [0.5, 1.25]),
    ("x.csv", "1,234\n12,345\n", "--comma thousands", [1234, 12345]),
    ("x.csv", "1,234\n12,345\n", "--comma separator", [[1, 234], [12, 345]]),
    ("x.csv", "1,2\n3,4\n", "", [[1, 2], [3, 4]]),
    ("x.txt", "1\n\n3\n", "--skip-blank-lines", [1, 3]),
    ("x.txt", "1\n# a remark\n3\n\n\n", "", [1, 3]),
    ("x.txt", "10\n07\n", "--radix 10", [10, 7]),
    ("x.txt", "ff\nfe\n10\n20\n", "--radix 16", [255, 254, 16, 32]),
    ("x.txt", "// 0x00000000\n00000010\n", "--radix 16", [16]),
    ("x.txt", "0xff, 0x1E, 7\n", "", [255, 30, 7]),
    ("x.hex", "ff\nfe\n10\n20\n", "", [255, 254, 16, 32]),
    ("x.hex", "ff 0001\n7f fffe\n", "--signed-hex", [[-1, 1], [127, -2]]),
    ("x.mem", "// 0x00000000\n00000010\n", "", [16]),
    ("x.mem", "@2 /* two\nlines */ 0_3\n@0 01 02 // first\n", "", [1, 2, 3]),
    ("x.txt", str(np.arange(8).reshape(2, 2, 2)), "", [[[0, 1], [2, 3]], [[4, 5], [6, 7]]]),
]


@pytest.mark.parametrize(("name", "text", "flags", "values"), READ)
def test_the_flags_that_settle_a_doubt(qmac, name, text, flags, values):
    Path(name).write_text(text)
    report = qmac.json(
        "quantize", name, "--scale", 0.25, "--bits", 16, "--unsigned", *flags.split()
    )
    assert report["read"][0]["file"] == name
    signed = qmac.json("quantize", name, "--scale", 0.25, "--bits", 16, *flags.split())
    assert (report if np.max(values) > 8000 else signed)["dequantized"] == values


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("01\nxx\n", "line 2: 'xx'.*unknown bits"),
        ("@1 01", "address 0x0 has no value"),
        ("01 02 @1 03", "address 0x1 is written twice"),
        ("0123456789abcdef", "over 53 bits"),
        (":0100000001FE\n:00000001FF\n", "Intel HEX"),
    ],
)
def test_a_memory_with_no_clear_values_is_refused(text, cause, tmp_path):
    (tmp_path / "x.hex").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_tensor(tmp_path / "x.hex")


def test_the_output_says_what_was_read(qmac):
    Path("r.csv").write_text("left,right\n1.0,2\n,\n3,4\n")
    assert qmac("quantize", "r.csv").stdout.splitlines()[0] == (
        "Read r.csv: 2 x 2 floats, below the heading 'left,right', leaving out 1 empty row."
    )


def test_savetxts_heading_names_the_columns(tmp_path):
    np.savetxt(tmp_path / "x.csv", [[1, 2]], "%d", ",", header="y,acc")
    assert read_table(tmp_path / "x.csv")[1] == ["y", "acc"]


@pytest.mark.parametrize(
    ("name", "kind"),
    [("x.xlsx", "spreadsheet"), ("x.pt", "PyTorch"), ("x.safetensors", "as a .safetensors file")],
)
def test_other_formats_are_refused_by_name(qmac, name, kind):
    Path(name).write_text("1 2 3")
    assert kind in qmac.refusal("quantize", name)


def test_a_named_tensor_of_a_safetensors_file(qmac):
    save_file({"h.0.w": np.array([1.5, -2], bfloat16), "b": np.zeros(1, "f4")}, "m.safetensors")
    assert qmac.json("quantize", "m.safetensors:h.0.w", "--scale", 0.5)["codes"] == [3, -4]
    assert "m.safetensors:NAME. Its 2 tensors" in qmac.refusal("quantize", "m.safetensors")
    assert "include h.0.w" in qmac.refusal("quantize", "m.safetensors:h.1.w")


def test_an_encrypted_archive_is_refused(qmac):
    np.savez("x.npz", x=[1.0])
    archive = bytearray(Path("x.npz").read_bytes())
    archive[archive.index(zipfile.stringCentralDir) + 8] |= 1
    Path("x.npz").write_bytes(archive)
    assert "encrypted" in qmac.refusal("quantize", "x.npz")


@pytest.mark.parametrize("piece", ["7\n", "12,", "1,2,-3\n", '"1","2"\n', "0x1f "])
def test_memory_is_under_twenty_times_the_file(piece, tmp_path):
    size = (tmp_path / "x.csv").write_text(piece * (200_000 // len(piece)))
    tracemalloc.start()
    read_tensor(tmp_path / "x.csv")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20 * size


@pytest.mark.parametrize("piece", ["1", "1,", " ", "#", "a", "\n", "[", "1.", "/*", '"', "$"])
@pytest.mark.parametrize("name", ["x.csv", "x.hex"])
def test_a_huge_word_is_refused(piece, name, tmp_path):
    """If matching took quadratic time, this would take hours."""
    (tmp_path / name).write_text(f"1\n2\n1{piece * 500_000}?\n?")
    with pytest.raises(InputError):
        read_tensor(tmp_path / name)


def test_an_input_is_never_replaced(qmac):
    Path("r.csv").write_text("0.5\n")
    os.link("r.csv", "twin.csv")
    for name in ("r.csv", "./twin.csv"):
        assert "is an input too" in qmac.refusal("quantize", "r.csv", "-o", name)
    assert Path("r.csv").read_text() == "0.5\n"


def test_a_read_only_file_is_never_replaced(qmac):
    Path("q.csv").touch(0o444)
    assert "read-only" in qmac.refusal("quantize", 1, "-o", "q.csv")
    Path("q.csv").chmod(0o600)
    qmac("quantize", 1, "-o", "q.csv")
    assert Path("q.csv").stat().st_mode & 0o777 == 0o600


def test_a_name_that_starts_as_a_negative_number(qmac):
    qmac("quantize", -1, "-o", "-2.csv")
    assert [file.name for file in Path().iterdir()] == ["-2.csv"]
    assert qmac.json("quantize", "-2.csv")["codes"] == [-127]
