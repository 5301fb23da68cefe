"""`qmac check` on MAC units."""

from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from qmac.sim.verify.regression import campaign, tasks
from qmac.sim.verify.regression.saved import SavedFailure
from qmac.tb.device.mac.lanes import Lanes, Order
from tests.sim.devices.macs import SOURCE, command, dataflow_command


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("unit", "dataflow", "formats", "found"),
    [
        slow(
            "stream",
            "output-stationary",
            "int8 int8 int32",
            {"result_order": "rows,last-row-first", "depth": 4096, "latency": 2},
        ),
        slow(
            "grid",
            "output-stationary",
            "int8 int8 int20",
            {"acc_overflow": "wrap", "exact_depth": 31, "skew": [1, 0]},
        ),
        (
            "shifted",
            "weight-stationary",
            "int8 int8 int24",
            {"load_order": "rows,last-row-first", "skew": [0, 1], "depth": 3},
        ),
        slow("shared", "weight-stationary", "int8 int8 int24", {"depth": 2}),
        slow("loaded", "weight-stationary", "uint4 int8 int14", {"load_order": "columns"}),
        slow("dot", "dot product", "int8 int8 int18", {"latency": 2, "depth": 4}),
        slow("single", "single MAC", "int16 int16 int36", {"acc_overflow": "saturate"}),
        slow(
            "matrices",
            "whole matrices",
            "uint4 uint4 uint10",
            {"result_order": "columns", "latency": 0},
        ),
        slow("stepping", "whole matrices", "int8 int8 int20", {"latency": 9, "depth": 2}),
        slow("systolic", "output-stationary", "int8 int8 int32", {"skew": [1, 0], "depth": 4096}),
        slow("timed", "output-stationary", "int8 int8 int32", {"depth": 3}),
        slow(
            "drained",
            "output-stationary",
            "int8 int8 int32",
            {"result_order": "rows,last-row-first"},
        ),
        slow("counting", "single MAC", "uint8 uint8 uint20", {"depth": 4}),
    ],
)
def test_a_right_unit_passes_and_is_described(qmac, unit, dataflow, formats, found):
    report = qmac.json(*command(unit))
    assert (report["dataflow"], report["holes"], report["mismatches"]) == (dataflow, [], 0)
    assert [report[role]["format"] for role in ("x", "w", "out")] == formats.split()
    assert {key: (report["x"] | report)[key] for key in found} == found
    assert not Path("qmac-failures").exists()


@pytest.mark.parametrize(
    ("unit", "fault", "named"),
    [
        slow("stream", "narrow", "the accumulator wraps at 20 bits"),
        slow("stream", "dropped", "the last term is dropped"),
        slow("stream", "pause", "dropped or repeated when the input pauses"),
        slow("stream", "uncleared", "a sum is not cleared"),
        slow("stream", "reset", "a product survives reset"),
        slow("grid", "unsigned", "w is read as unsigned"),
        slow("grid", "dead", "only the cell at row 0, column 1 is wrong"),
        slow("shifted", "cell", "only the cell at row 1, column 1 of the weights is wrong"),
        slow("loaded", "enable", "when the input pauses"),
        slow("systolic", "enable", "when the input pauses"),
        slow("dot", "lane", "the term at k = 2 is dropped"),
        slow("dot", "skipped", "one operand has a register that the other lacks"),
        slow("tree", "short", "the sum of each 4 products wraps at 17 bits"),
        slow("timed", "early", "the last term is dropped"),
        slow("counting", "dropped", "the last term is dropped"),
        slow("cleared", "sums", "a sum is not cleared by rst"),
        slow("cleared", "product", "a product survives reset"),
        slow("cleared", "stuck", "only the cell at row 0, column 0 is wrong"),
        slow("cleared", "offset", "only the cell at row 1, column 0 is wrong"),
        slow("cleared", "dead", "only the cell at row 1, column 1 is wrong"),
        slow("single", "one side", "gave wrong sums"),
        ("matrices", "swapped", "come out in a regular order"),
    ],
)
def test_a_fault_is_named(qmac, unit, fault, named):
    assert named in qmac(*command(unit, fault), status=1).output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dataflow", "fault", "named"),
    [
        ("output-stationary", "repeated", "the first term is added twice"),
        ("output-stationary", "narrow", "the accumulator wraps at 16 bits"),
        ("weight-stationary", "reset", "a product survives reset"),
        ("weight-stationary", "cut", "each product is cut to 14 bits"),
        ("dot product", "cell", "only the cell for k = 3 is wrong"),
        ("dot product", "uncleared", "a sum is not cleared"),
        ("single MAC", "unsigned", "w is read as unsigned"),
        ("single MAC", "unknown", "X on the output"),
        ("whole matrices", "dropped", "the last term is dropped"),
        ("whole matrices", "backpressure", "a beat is lost under backpressure"),
    ],
)
def test_faults_are_named_in_every_dataflow(qmac, dataflow, fault, named):
    report = qmac.json(*dataflow_command(dataflow, fault), status=1)
    assert report["dataflow"] == dataflow and named in report["faults"][0]


@pytest.mark.slow
def test_a_dot_product_may_be_meant_to_keep_adding(qmac):
    qmac(*dataflow_command("dot product", "uncleared"), "--accumulates", "--limit", "k=1:64")


@pytest.mark.slow
def test_a_report_does_not_depend_on_the_time_taken(qmac, monkeypatch):
    usual = qmac.json(*command("stepping", "uncleared"), status=1)
    hours = SimpleNamespace(**dict.fromkeys(["monotonic", "perf_counter"], count(0, 3600).__next__))
    for module in (campaign, tasks):
        monkeypatch.setattr(module, "time", hours)
    assert qmac.json(*command("stepping", "uncleared"), status=1) == usual
    assert "a sum is not cleared" in usual["faults"][0]


def test_a_failure_is_shrunk_saved_and_replayed(qmac, tmp_path):
    report = qmac.json(*command("stream", "cell"), status=1)
    assert report["faults"] == ["only the cell at row 1, column 0 is wrong"]
    file = report["causes"][0]["file"]
    [job] = SavedFailure.load(Path(file)).trial.jobs
    assert (job.shape, job.depth) == ((2, 1), 1)
    assert Path(report["waves"][0]).stat().st_size
    replayed = qmac("replay", file, status=1).stdout
    assert "Results of shape 2x1, with no stalls." in replayed and "y[1, 0]" in replayed
    (tmp_path / "mended.sv").write_text(SOURCE.read_text().replace("wide & ~32'd4", "wide"))
    assert qmac.json("replay", file, "--rtl", "mended.sv")["checked"] == 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("unit", "fault", "flags", "status"),
    [
        ("stream", "narrow", "--acc-bits 20 --limit k=1:64", 0),
        ("grid", "", "--depth 31 --skew 1 --latency 3 --result-order rows", 0),
        ("grid", "", "--depth 32", 1),
        ("grid", "", "--acc-overflow saturate", 1),
        ("grid", "", "--skew 0", 1),
        ("grid", "unsigned", "--unsigned-w --limit k=1:64", 0),
        ("shifted", "", "--load-order rows", 1),
        ("matrices", "", "--result-order rows", 1),
        ("dot", "", "--latency 3", 1),
        ("dot", "", "--unsigned-x", 1),
        ("grid", "", "--clear-loads", 1),
        ("single", "", "--valid-marks-beats", 1),
        ("loaded", "enable", "--no-stalls", 0),
        ("stepping", "uncleared", "--reset-between", 0),
        ("cleared", "sums", "--clear-after-reset --limit k=1:64", 0),
        ("cleared", "product", "--reset-clocks 2 --limit k=1:64", 0),
        ("timed", "earlier", "--parameter N=4", 1),
        ("cleared", "preset", "--limit k=1:64", 1),
        ("cleared", "started", "--limit k=1:64", 0),
    ],
)
def test_a_flag_overrides_what_is_found(qmac, unit, fault, flags, status):
    qmac(*command(unit, fault, flags), status=status)


@pytest.mark.slow
def test_unpacked_ports_on_verilator(qmac):
    assert qmac.json(*command("loaded", flags="--on verilator"))["w"]["lanes"] == 6


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--port x=a --port out=c", "add --port w=NAME"),
        ("--port x=a --port w=z* --port out=c", "no port z*"),
        ("--port x=a --port w=a --port out=c", "more than one use"),
        ("--port x=c --port w=b --port out=a", "c is an output"),
        ("--port x=~a --port w=b --port out=c", "only a control port"),
        ("--port x=a --port w=b --port out=c --port bias=b", "qmac regress --driver"),
        ("--port x=a --port w=b --port out=c --x-bits 5", "are not lanes of 5"),
        ("--port x=a --port w=b --port out=c --profile tosa", "does not apply to a MAC unit"),
        ("--port x=a --port w=b --port out=c --clear-after-reset", "needs --port clear"),
        ("--port acc=a --port out=c --depth 4", "does not apply to a requantizer"),
    ],
)
def test_bad_wiring_is_refused(qmac, flags, message):
    assert message in qmac.refusal("check", SOURCE, "--top", "matrices", *flags.split())


@pytest.mark.slow
def test_an_input_that_nothing_drives_is_bad_wiring(qmac):
    flags = "--top dot --clock clk --reset rst --port x=a --port w=b --port out=y"
    message = qmac.refusal("check", SOURCE, *flags.split(), "--port", "out_valid=got")
    assert "got never rises" in message and "Nothing drives go" in message


@pytest.mark.parametrize("text", ["columns", "rows,last-row-first", "columns,last-column-first"])
def test_an_order_reads_back_and_keeps_the_slots(text):
    plain = Lanes(3, 8, 2, 3, 6, 3, 1)
    moved = plain.reordered(Order.parse(text))
    assert str(moved.order) == text
    assert np.array_equal(np.sort(moved.slots, axis=None), plain.slots.ravel())
