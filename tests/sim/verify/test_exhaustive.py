"""`qmac exhaustive`, on slices."""

import pytest

from qmac.model.files import cache_root
from qmac.sim.engines import Top
from qmac.sim.verify import exhaustive
from tests.wrong_rtl import SMALL, wrong_rtl


def test_every_part_on_a_slice(qmac):
    report = qmac.json("exhaustive", "--start", "0xffffff00", "--jobs", 1)
    assert [part["checked"] for part in report["parts"]] == [256] * 6
    assert len({part["method"] for part in report["parts"]}) == 6
    assert report["mismatches"] == 0


@pytest.mark.slow
def test_one_wrong_input_is_found_and_blocks_are_remembered(qmac, tmp_path, monkeypatch):
    monkeypatch.setattr(exhaustive, "_BLOCK", 100)
    count = "reg [15:0] n = 0; always @(posedge clk) n <= rst ? 0 : n + m_axis_y_tvalid;"
    spoiled = {"m_axis_y_tdata": "good_m_axis_y_tdata ^ (n == 77)"}
    rtl = wrong_rtl(tmp_path, Top.REQUANTIZER, SMALL, count, **spoiled)
    flags = ("exhaustive", "--method", "double", "--lanes", 1, "--rtl", rtl, "--jobs", 1)
    assert "accumulator = 1077" in qmac(*flags, "--start", 1000, "--count", 150, status=1).stdout

    remembered = set(cache_root().glob("exhaustive/*/tally.json"))
    assert qmac.json(*flags, "--start", 1000, "--count", 100, status=1)["mismatches"] == 1
    assert set(cache_root().glob("exhaustive/*/tally.json")) == remembered


@pytest.mark.parametrize(
    "flags",
    [("--start", "0x100000000"), ("--count", 0), ("--top", "quantizer", "--method", "double")],
)
def test_an_empty_selection_is_refused(qmac, flags):
    assert qmac.refusal("exhaustive", *flags).startswith("Error: ")
