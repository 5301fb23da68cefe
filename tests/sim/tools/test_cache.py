import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from qmac.sim.tools.cache import cached
from qmac.sim.tools.design import Design
from qmac.sim.tools.elaboration import read_ports
from qmac.sim.tools.launch import SIMULATORS


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("QMAC_CACHE", str(tmp_path / "a caché"))


def test_parallel_runs_share_one_build():
    builds = []

    def make(folder):
        builds.append(folder)
        time.sleep(0.1)
        (folder / "product").write_text("whole")

    with ThreadPoolExecutor(4) as pool:
        folders = list(pool.map(lambda _: cached("kind", ["source"], make), range(4)))
    assert len(builds) == 1
    assert {(folder / "product").read_text() for folder in folders} == {"whole"}


def test_an_interrupted_build_is_never_used():
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("kind", ["source"], interrupted)
    folder = cached("kind", ["source"], lambda folder: (folder / "whole").touch())
    assert [file.name for file in folder.iterdir()] == ["whole"]


def test_an_edit_to_an_included_file_is_seen(tmp_path):
    (tmp_path / "top.v").write_text('`include "size.vh"\nmodule top(input [`TOP:0] a); endmodule')
    for width in (3, 5):
        (tmp_path / "size.vh").write_text(f"`define TOP {width - 1}\n")
        assert read_ports(Design((tmp_path / "top.v",), "top"), "icarus")["a"].width == width


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_an_edit_to_a_file_that_a_macro_names_is_seen(tmp_path, simulator):
    top = '`define CFG "cfg.vh"\n`include `CFG\nmodule top(input [`TOP:0] a); endmodule'
    (tmp_path / "top.v").write_text(top)
    for width in (3, 5):
        (tmp_path / "cfg.vh").write_text(f"`define TOP {width - 1}\n")
        assert read_ports(Design((tmp_path / "top.v",), "top"), simulator)["a"].width == width
