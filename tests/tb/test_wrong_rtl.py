"""A wrong RTL is caught, whichever way it is wrong, and the message says how."""

import shlex

import numpy as np
import pytest

from qmac.model import InputError
from qmac.sim.engines import Hardware, RtlEngine, SimulationError, Top, session
from qmac.sim.engines.benches import run_axi_client, run_bench
from qmac.sim.tools.launch import cocotb_launch, run_cocotb
from qmac.tb import MismatchError, Scoreboard, Traffic, random_matmul_job
from tests.wrong_rtl import SMALL, SMALL_FLAGS, wrong_rtl

OFF_BY_ONE = {"m_axis_y_tdata": "good_m_axis_y_tdata | 1"}
COUNT = "reg [15:0] age = 0; always @(posedge clk) age <= rst ? 0 : age + 1;"
BROKEN_RULES = {
    "hung": {"m_axis_y_tvalid": "0"},
    "X or Z": {"m_axis_y_tdata": "{good_m_axis_y_tdata[31:1], 1'bz}"},
    "changed or withdrew": {"m_axis_y_tdata": "good_m_axis_y_tdata ^ !m_axis_y_tready"},
    "more output beats": {"m_axis_y_tvalid": "good_m_axis_y_tvalid || age > 0"},
    "through a reset": {"m_axis_y_tvalid": "1"},
    "tlast": {"m_axis_y_tlast": "1"},
    "overflow_count = ": {"overflow_count": "good_overflow_count + 1"},
    "belongs to no element": {"m_axis_y_tuser": "good_m_axis_y_tuser | 4"},
}


def run_on(rtl, simulator="icarus", stall=0.3):
    job = random_matmul_job(np.random.default_rng(0), (5, 3, 5))
    with RtlEngine(simulator, SMALL, rtl=[rtl], traffic=Traffic(stall)) as engine:
        engine.run([job])
    return engine


@pytest.mark.parametrize("message", BROKEN_RULES)
def test_a_broken_rule_of_the_ports(message, tmp_path):
    rtl = wrong_rtl(tmp_path, extra=COUNT, **BROKEN_RULES[message])
    with pytest.raises(SimulationError, match=message):
        run_on(rtl, stall=0 if message == "more output beats" else 0.3)


def test_verilators_loop_checks_the_rules_too(tmp_path):
    """One build, whose fault depends on the traffic."""
    spoiled = BROKEN_RULES["changed or withdrew"] | {
        "m_axis_y_tvalid": "age < 100 && good_m_axis_y_tvalid"
    }
    rtl = wrong_rtl(tmp_path, Top.ARRAY, extra=COUNT, **spoiled)
    rng = np.random.default_rng(0)
    with RtlEngine("verilator", SMALL, rtl=[rtl]) as engine:
        with pytest.raises(SimulationError, match="hung"):
            engine.observe([random_matmul_job(rng, (2, 100, 2), raw=True)], Top.ARRAY)
        with pytest.raises(SimulationError, match="changed or withdrew"):
            stalls = Traffic(0.8, stalled=("m_axis_y",))
            engine.observe([random_matmul_job(rng, (2, 1, 2), raw=True)], Top.ARRAY, stalls)


def test_a_simulator_that_quits(tmp_path):
    with pytest.raises(SimulationError, match="ended early"):
        run_on(wrong_rtl(tmp_path, extra="initial #100 $finish;"))


def test_a_simulator_that_stops_time(tmp_path, monkeypatch):
    monkeypatch.setattr(session, "_BASE_SECONDS", 0.1)
    with pytest.raises(SimulationError, match="hung: no answer"):
        run_on(wrong_rtl(tmp_path, extra="integer i; initial #100 forever i = 0;"))


def test_a_wrong_flag(tmp_path):
    rtl = wrong_rtl(tmp_path, m_axis_y_tuser="0", overflow_count="0", acc_overflow_count="0")
    with pytest.raises(SimulationError, match=r"overflowed\[.*the model gives 1, the RTL 0"):
        run_bench(Hardware(SMALL, [rtl]), Top.ACCELERATOR)


def test_the_outside_client_sees_a_wrong_value(tmp_path):
    with pytest.raises(SimulationError, match="the model gives"):
        run_axi_client(Hardware(SMALL, [wrong_rtl(tmp_path, **OFF_BY_ONE)]))


def test_a_mismatch_gives_the_rtls_values_and_replays_with_waves(qmac, tmp_path):
    np.savez("case.npz", x=np.int8([[1, 2], [3, 4]]), w=np.int8([[3], [5]]), bias=[1])
    rtl = wrong_rtl(tmp_path, **OFF_BY_ONE)
    flags = ("--on", "icarus", *SMALL_FLAGS, "--rtl", rtl)
    report = qmac("matmul", "case.npz", *flags, "-o", "y.npy", status=1).stdout
    assert "y[0, 0]: the model gives 14, the RTL 15" in report
    assert "x = [1, 2]" in report
    assert np.load("y.npy").tolist() == [[15], [31]]
    _, *replay = shlex.split(report.split("Replay it with waves:")[1])
    assert qmac.json(*replay, status=1)["mismatches"] == 2
    assert (tmp_path / "waves/qmac_accelerator.fst").stat().st_size > 0


def test_sim_catches_a_wrong_quantizer(qmac, tmp_path):
    rtl = wrong_rtl(tmp_path, Top.QUANTIZER, **OFF_BY_ONE)
    assert qmac.json("sim", *SMALL_FLAGS, "--rtl", rtl, status=1)["mismatches"] > 0


def test_verilog_that_is_not_what_the_flags_say(qmac, tmp_path):
    np.savez("case.npz", x=np.int8([[1]]), w=np.int8([[1]]))
    command = ("matmul", "case.npz", "--on", "icarus", "--rtl")
    assert "do --rows" in qmac.refusal(*command, wrong_rtl(tmp_path))
    assert "do not define" in qmac.refusal(*command, wrong_rtl(tmp_path, Top.QUANTIZER))
    (tmp_path / "other.v").write_text("module other; endmodule")
    assert "must define one of" in qmac.refusal(*command, "other.v")
    with pytest.raises(InputError, match="syntax error"):
        run_on(wrong_rtl(tmp_path, extra="not verilog at all"))


def test_a_run_that_checked_nothing_fails():
    with pytest.raises(MismatchError, match="nothing was compared"):
        Scoreboard().require_agreement()
    design = Hardware(SMALL).design(Top.ACCELERATOR)
    launch = cocotb_launch(
        design, "icarus", "qmac.tb.benches.tops", {"COCOTB_TEST_FILTER": "absent"}
    )
    with pytest.raises(SimulationError, match=r"no cocotb test ran|vvp failed"):
        run_cocotb(launch, timeout=60)
