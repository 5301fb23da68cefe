"""`qmac regress --driver`."""

from pathlib import Path

import pytest
from junitparser import JUnitXml

from qmac.sim.verify.regression.saved import SavedFailure
from tests.shared import ROOT

EXAMPLES = ROOT / "docs/examples"
DRIVER, UNIT = ((EXAMPLES / name).read_text() for name in ("matmul_driver.py", "matmul_unit.v"))
OWN_CLOCK = """
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge
from qmac.tb import Datapath

ZEROS = dict.fromkeys(["x_zero_point", "w_zero_point", "bias"], 0)
DATAPATH = Datapath(raw=True, limits=ZEROS, shape=(1, (1, 64), 1))

async def run(dut, job, stalls):
    Clock(dut.clk, 10, "ns").start()
    dut.rst.value, dut.valid.value = 1, 0
    for _ in range(2):
        await FallingEdge(dut.clk)
    dut.rst.value = 0
    for x, w in zip(job.x[0], job.w[:, 0]):
        while next(stalls):
            dut.valid.value = 0
            await FallingEdge(dut.clk)
        dut.x.value, dut.w.value, dut.valid.value = int(x), int(w), 1
        await FallingEdge(dut.clk)
    return [[dut.acc.value.to_signed()]]
"""


def regress(driver=DRIVER, unit=UNIT, flags="--clock clk --reset rst"):
    Path("driver.py").write_text(driver)
    Path("unit.v").write_text(unit)
    return f"regress --driver driver.py --rtl unit.v --top matmul_unit -j 1 {flags}".split()


@pytest.mark.slow
def test_the_documented_driver_closes_coverage(qmac):
    report = qmac.json(*regress(), "--junit", "report.xml")
    assert (report["cases"], report["mismatches"], report["holes"]) == (200, 0, [])
    assert "bias: greatest" in report["bins"] and "x_zero_point: least" not in report["bins"]
    assert JUnitXml.fromfile("report.xml").tests == 200


@pytest.mark.slow
def test_a_failure_is_shrunk_diagnosed_and_replayed(qmac):
    narrow = UNIT.replace("signed [31:0] acc", "signed [19:0] acc")
    [cause] = qmac.json(*regress(OWN_CLOCK, narrow, "--cases 12"), status=1)["causes"]
    assert "the accumulator wraps at 20 bits" in cause["faults"][0]
    [job] = SavedFailure.load(Path(cause["file"])).trial.jobs
    assert len(job.w) <= 33 and not job.bias.any()
    qmac("replay", cause["file"], "--waves", status=1)
    assert Path("waves/matmul_unit.fst").stat().st_size
    assert qmac.json("replay", cause["file"], "--rtl", EXAMPLES / "matmul_unit.v")["passed"]


@pytest.mark.slow
def test_a_driver_runs_on_dask(qmac):
    from distributed import LocalCluster

    narrow = UNIT.replace("signed [31:0] acc", "signed [19:0] acc")
    flags = [word for word in regress(OWN_CLOCK, narrow, "--cases 12") if word not in ("-j", "1")]
    quiet = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    listen = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=1, processes=True, **quiet, **listen) as cluster:
        report = qmac.json(*flags, "--scheduler", cluster.scheduler_address, status=1)
        assert cluster.scheduler.n_tasks >= 2
        assert "the accumulator wraps at 20 bits" in report["causes"][0]["faults"][0]

        # The workers outlive a run, and must not go on using the driver as it then was.
        Path("driver.py").write_text(OWN_CLOCK.replace("(1, 64)", "(1, 31)"))
        assert qmac.json(*flags, "--scheduler", cluster.scheduler_address)["mismatches"] == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("driver", "unit", "told"),
    [
        (DRIVER, UNIT.replace("+ half)", "+ half - 1)"), "gave wrong codes"),
        (DRIVER, UNIT.replace("acc;", "acc = 0;", 1).replace("rst || (", "("), "survives reset"),
        (DRIVER.replace("dut.valid.value = 0", "await FallingEdge(dut.rst)"), UNIT, "timed out"),
        (DRIVER.replace("dut.y.", "dut.z."), UNIT, "the driver raised AttributeError"),
    ],
    ids=["rounding", "reset", "timeout", "exception"],
)
def test_a_failure_says_what_it_is(qmac, driver, unit, told):
    assert told in qmac(*regress(driver, unit), "--cases", 40, status=1).stdout


@pytest.mark.parametrize(
    ("driver", "flags", "message"),
    [
        ("import nothing_like_it", "", "ModuleNotFoundError"),
        ("async def run(dut, job): ...", "", "must have one Datapath"),
        (
            DRIVER.replace("async def run", "async def run(): ...\nasync def go"),
            "",
            "async def run",
        ),
        (DRIVER, "--clock tick", "no port tick"),
        (DRIVER, "--rows 4", "own sizes"),
        pytest.param(
            DRIVER.replace("return y", "return"),
            "--clock clk --cases 1",
            "must return",
            marks=pytest.mark.slow,
        ),
    ],
    ids=range(6),
)
def test_a_bad_driver_is_refused(qmac, driver, flags, message):
    assert message in qmac.refusal(*regress(driver, flags=flags))


def test_a_module_that_is_not_ours_is_pointed_to_its_route(qmac):
    for flags in (["--top", "matmul_unit"], ["--clock", "clk"]):
        assert "--driver" in qmac.refusal("regress", "--rtl", EXAMPLES / "matmul_unit.v", *flags)


def test_the_manual_shows_the_driver_that_is_run():
    assert DRIVER in (ROOT / "docs/checking.md").read_text()
