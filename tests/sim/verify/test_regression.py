"""`qmac regress` and `qmac replay`."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
from junitparser import JUnitXml

from qmac.sim.engines import Build, Top
from qmac.sim.verify.regression.own_tops import own_schedule
from qmac.sim.verify.regression.saved import SavedFailure
from qmac.tb import Traffic
from tests.processes import require_gone
from tests.wrong_rtl import SMALL_FLAGS, wrong_rtl

QMAC = Path(sys.executable).with_name("qmac")
SAMPLE = Path(__file__).with_name("failure_version_1.npz")
QUICK = ("regress", "--top", "requantizer", "--cases", 50)


@pytest.fixture(scope="module")
def wrong(tmp_path_factory):
    """Flags for an array that gives 0 for a sum of -1, and forgets tlast after a long stall."""
    folder = tmp_path_factory.mktemp("faulty é")
    count = """reg [7:0] held = 0; reg tired = 0;
        always @(posedge clk) held <= rst || m_axis_y_tready ? 0 : held + m_axis_y_tvalid;
        always @(posedge clk) tired <= !rst && (tired || m_axis_y_tready && held > 40);"""
    spoiled = {
        "m_axis_y_tdata": "&good_m_axis_y_tdata ? 0 : good_m_axis_y_tdata",
        "m_axis_y_tlast": "good_m_axis_y_tlast && !tired",
    }
    return ("--rtl", wrong_rtl(folder, Top.ARRAY, extra=count, **spoiled), *SMALL_FLAGS)


@pytest.mark.parametrize("npu", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_default_run_closes_coverage(qmac, npu):
    tops = [] if npu else [f"--top={top}" for top in Top]
    report = qmac.json("regress", *tops, "--junit", "report.xml")
    assert (report["on"], report["mismatches"], report["failures"]) == ("verilator", 0, 0)
    assert (report["coverage"], report["holes"]) == (1, [])
    assert {build["top"] for build in report["builds"]} == {*Top, *["npu"] * npu}
    junit = JUnitXml.fromfile("report.xml")
    assert (junit.tests, junit.failures) == (report["cases"], 0)
    assert not Path("qmac-failures").exists()


def test_the_cases_depend_on_the_seed_alone(qmac):
    one = qmac.json(*QUICK, "--jobs", 1)
    assert qmac.json(*QUICK, "--jobs", 3) == one
    assert qmac.json(*QUICK, "--jobs", 1, "--seed", 1)["bins"] != one["bins"]


def test_icarus_runs_the_same_cases_and_holes_are_named(qmac):
    flags = ("regress", "--top", "requantizer", "--cases", 2, "--jobs", 1)
    report = qmac.json(*flags, "--on", "icarus")
    assert report | {"on": "verilator"} == qmac.json(*flags)
    assert 0 < report["coverage"] < 1
    assert f"not hit: {report['holes'][0]}" in qmac(*flags).stdout


@pytest.mark.parametrize(("first", "cases"), [(0, 1), (0, 500), (119, 3), (7, 240)])
def test_batches_hold_each_case_once(first, cases):
    schedule = own_schedule(list(Top), None, 0)
    batches = list(schedule.batches(first, cases))
    assert sorted(n for batch in batches for n in batch) == list(range(first, first + cases))
    assert all(len(set(map(schedule.target, batch))) == 1 for batch in batches)


def test_a_long_run_roams_over_sizes_unless_they_are_pinned():
    def builds(build):
        schedule = own_schedule([Top.ACCELERATOR], build, 0)
        batches = list(schedule.batches(0, 20_000))
        assert all(schedule.target(batch[0]) == schedule.target(batch[-1]) for batch in batches)
        return {schedule.target(batch[0]).build for batch in batches}

    assert len(builds(None)) > 20
    assert builds(Build(3, 3)) == {Build(3, 3)}


def test_a_time_budget_ends_the_run(qmac):
    report = qmac.json("regress", "--top", "requantizer", "--time", "0.001s", "--jobs", 1)
    assert 0 < report["cases"] < 1000


@pytest.mark.slow
def test_failures_are_grouped_shrunk_and_replayed(qmac, wrong):
    report = qmac.json("regress", *wrong, "--cases", 90, "--junit", "report.xml", status=1)
    causes = {cause["cause"]: cause for cause in report["causes"]}
    sums = causes.pop("the array gave wrong accumulators")
    [tlast] = causes.values()
    assert "tlast" in tlast["cause"]
    assert report["mismatches"] > 0
    junit = JUnitXml.fromfile("report.xml")
    assert junit.failures == report["failures"] == len(sums["cases"]) + len(tlast["cases"])

    trial = SavedFailure.load(Path(sums["file"])).trial
    [job] = trial.jobs
    assert (job.macs, job.compute().y.tolist(), trial.traffic) == (1, [[-1]], Traffic())
    assert SavedFailure.load(Path(tlast["file"])).trial.traffic.stall

    assert shlex.split(sums["replay"])[1:] == ["replay", sums["file"], "--waves"]
    shown = qmac("replay", sums["file"], "--waves", "--on", "icarus", status=1).stdout
    assert "the model gives -1, the RTL 0" in shown
    assert Path("waves/qmac_array.fst").stat().st_size
    assert "tlast" in qmac("replay", tlast["file"], status=1).stderr
    assert qmac.json("replay", sums["file"], "--generated", "--on", "icarus")["mismatches"] == 0

    again = ("regress", *wrong, "--first", sums["cases"][-1], "--cases", 1)
    assert "1 case: the array gave wrong accumulators" in qmac(*again, status=1).stdout


@pytest.mark.slow
def test_a_failure_that_needs_an_earlier_case_is_saved_with_a_reset(qmac, tmp_path):
    stale = "reg used = 0, again = 0; always @(posedge clk) if (rst) again <= used; else used <= 1;"
    rtl = wrong_rtl(tmp_path, Top.ARRAY, extra=stale, m_axis_y_tdata="good_m_axis_y_tdata ^ again")
    flags = ("--rtl", rtl, *SMALL_FLAGS, "--on", "icarus", "--cases", 2, "--jobs", 1)
    for cause in qmac.json("regress", *flags, status=1)["causes"]:
        assert cause["shrunk"]
        qmac("replay", cause["file"], status=1)


def start(wrong, *flags):
    """A regression that has finished some cases and is running more, and all its processes."""
    command = [QMAC, "regress", *map(str, (*wrong, *flags)), "--jobs", "2", "--json"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
    while not list(Path().glob("qmac-failures/*.npz")):
        assert process.poll() is None
        time.sleep(0.01)
    return process, psutil.Process(process.pid).children(recursive=True)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_its_results(qmac, wrong, stop):
    process, family = start(wrong, "--time", "1h", "--junit", "report.xml")
    os.killpg(process.pid, stop)
    report = json.loads(process.communicate()[0])
    assert (process.returncode, report["stopped"], report["passed"]) == (1, "interrupted", False)
    assert JUnitXml.fromfile("report.xml").tests == report["cases"] > 0
    qmac("replay", report["causes"][0]["file"], status=1)
    require_gone(family)


def test_workers_do_not_outlive_a_killed_run(qmac, wrong):
    process, family = start(wrong, "--time", "1h")
    process.kill()
    process.communicate()
    require_gone(family)


@pytest.mark.slow
def test_a_dead_worker_loses_no_case(qmac, wrong):
    process, family = start(wrong, "--cases", 300, "--junit", "report.xml")
    next(p for p in psutil.Process(process.pid).children() if os.getpgid(p.pid) == p.pid).kill()
    report = json.loads(process.communicate()[0])
    assert (report["cases"], report["stopped"]) == (300, None)
    assert len({case.name for suite in JUnitXml.fromfile("report.xml") for case in suite}) == 300
    require_gone(family)


@pytest.mark.slow
def test_dask_gives_what_the_local_pool_gives(qmac, wrong):
    from distributed import LocalCluster

    flags = ("regress", *wrong, "--cases", 60)
    quiet = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    listen = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, processes=True, **quiet, **listen) as cluster:
        report = qmac.json(*flags, "--scheduler", cluster.scheduler_address, status=1)
        assert cluster.scheduler.n_tasks >= 3
    assert report == qmac.json(*flags, status=1)


@pytest.mark.slow
def test_toggle_coverage(qmac):
    flags = ("regress", "--top", "array", *SMALL_FLAGS, "--toggle")
    [few], [more] = (qmac.json(*flags, "--cases", cases)["toggle"] for cases in (1, 40))
    assert 0 < few["coverage"] < more["coverage"] < 1
    assert any(hole.startswith("qmac_array.acc_overflow_count[31]") for hole in more["holes"])
    assert "qmac_array.m_axis_y_tvalid" not in more["holes"]


def test_bad_input(qmac, wrong):
    assert "rows must be from 1 to 32" in qmac.refusal("regress", "--rows", 33)
    assert "need --top npu" in qmac.refusal("regress", "--bus-bits", 32)
    assert "32, 64, 128" in qmac.refusal("regress", "--top", "npu", "--bus-bits", 48)
    assert "duration" in qmac.refusal("regress", "--time", "soon")
    assert "--cases" in qmac.refusal("regress", "--cases", 0)
    assert "needs --on verilator" in qmac.refusal("regress", "--toggle", "--on", "icarus")
    assert "do not define qmac_quantizer" in qmac.refusal("regress", *wrong, "--top", "quantizer")
    assert "bits wide" in qmac.refusal("regress", *wrong[:2], "--on", "icarus", "--cases", 1)
    assert "Dask scheduler" in qmac.refusal("regress", "--scheduler", "nonsense://")
    Path("file").touch()
    assert "cannot write" in qmac.refusal("regress", "--junit", "file/report.xml")


def test_a_failure_saved_by_version_1_still_replays(qmac):
    trial = SavedFailure.load(SAMPLE).trial
    assert trial.traffic == Traffic(0.5, 7, ["m_axis_y"], burst=4, reset_after=30)
    assert trial.jobs[0].compute().y.tolist() == [[19, 22], [43, 50]]
    assert qmac.json("replay", SAMPLE)["checked"] == 4


@pytest.mark.parametrize("number", range(6))
def test_a_saved_case_is_the_same_case(number, tmp_path):
    trial = own_schedule(list(Top), None, 3).trial(number)
    SavedFailure(trial, "why", "icarus", (), 3, number).save(tmp_path / "saved.npz")
    loaded = SavedFailure.load(tmp_path / "saved.npz").trial
    assert loaded.target == trial.target
    assert replace(loaded.traffic, stalled=None) == replace(trial.traffic, stalled=None)
    for before, after in zip(trial.jobs, loaded.jobs, strict=True):
        assert np.array_equal(before.compute().y, after.compute().y)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2"),
        ({"build": {"rows": 99}}, "rows must be"),
        ({"traffic": {"burst": 1.5}}, "damaged"),
        ({"jobs": 0}, "no jobs"),
        ({"jobs": 9}, "needs x"),
        ({"rtl": ["gone.v"]}, "cannot read gone.v"),
    ],
)
def test_a_damaged_failure_is_refused(qmac, change, message):
    arrays = dict(np.load(SAMPLE))
    settings = json.loads(arrays["failure"].item()) | change
    np.savez("damaged.npz", **arrays | {"failure": json.dumps(settings)})
    assert message in qmac.refusal("replay", "damaged.npz")


def test_other_files_are_not_failures(qmac):
    np.savez("case.npz", x=np.ones(2), scale=1)
    assert "is not a failure" in qmac.refusal("replay", "case.npz")
    np.savez("pickled.npz", failure=np.array([{}]))
    assert "pickled" in qmac.refusal("replay", "pickled.npz")
