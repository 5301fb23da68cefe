import numpy as np
import pytest

from qmac.model import InputError
from qmac.sim.cli.inputs.tensors import read_tensor, write_tensor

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
    "as NumPy prints": "[[ 1.5  -2.\n   3.  ]\n [ 4.    5.25 -6.  ]]\n",
}
REFUSED = {
    "1,2,3\n4,5\n": "line 2 has 2 values",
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
    "[1, 2, ..., 9]": "not a number",
    "only words\n": "no numbers",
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
