import subprocess
import sys

import numpy as np
import pytest

from qmac.model import Case, InputError
from qmac.model.files import atomic_write, load_npy
from qmac.rtl.ports import Build, Top
from qmac.tb.stimulus.scenarios import random_job

MATMUL = {"x": [[5]], "w": [[1]], "x_scale": 0.5, "w_scale": 0.5, "y_scale": 1.0}


@pytest.mark.parametrize("top", Top)
def test_a_saved_job_gives_the_same_result(top, tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(25):
        job = random_job(rng, top, Build(acc_bits=16, code_bits=12))
        before = job.compute()
        Case.from_job(job, before.y).save(tmp_path / "case.npz")
        case = Case.load(tmp_path / "case.npz")
        after = case.job().compute()
        assert np.array_equal(after.y, case.expected(job.shape))
        assert np.array_equal(after.overflowed, before.overflowed)
        assert np.array_equal(after.acc_overflowed, before.acc_overflowed)


def test_a_flag_overrides_the_file_and_the_file_its_profile():
    case = Case(MATMUL | {"profile": "tflite-micro", "rounding": "floor"})
    assert (case.job().output.method, case.job().output.rounding) == ("double", "floor")
    assert case.override(rounding="half-up").job().output.rounding == "half-up"
    assert case.override(profile="xnnpack").job().output.rounding == "half-even"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (MATMUL | {"biass": [1]}, "unknown key 'biass'"),
        (MATMUL | {"version": 2}, "version 1, not 2"),
        (MATMUL | {"multiplier": 1, "shift": 1}, "not both"),
        (MATMUL | {"method": "divide"}, "choose from single"),
        (MATMUL | {"x_scale": [1, 2]}, "single value"),
        (MATMUL | {"signed": "no"}, "true or false"),
        ({"x": [[1]], "w": [[1]], "y_scale": 1.0}, "needs x_scale and w_scale"),
        ({"x": [1.0]}, "needs scale"),
    ],
)
def test_bad_cases(fields, cause):
    with pytest.raises(InputError, match=cause):
        Case(fields).job()


def test_pickles_damage_and_huge_arrays_are_refused(tmp_path):
    np.savez(tmp_path / "pickle.npz", x=np.array([{}]))
    with pytest.raises(InputError, match="never loads"):
        Case.load(tmp_path / "pickle.npz")
    np.savez(tmp_path / "cut.npz", **MATMUL)
    (tmp_path / "cut.npz").write_bytes((tmp_path / "cut.npz").read_bytes()[:-40])
    with pytest.raises(InputError, match="not a whole"):
        Case.load(tmp_path / "cut.npz")
    with (tmp_path / "huge.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**6)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match="the limit is"):
        load_npy(tmp_path / "huge.npy")


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_the_model_loads_no_hdl_and_no_simulator():
    code = "import sys, qmac.model; sys.exit(bool({'amaranth', 'cocotb'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
