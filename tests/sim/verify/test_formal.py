"""The proofs hold on the generated Verilog, and fail on a broken one."""

import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from qmac.sim.verify.formal.proofs import PROOFS
from qmac.sim.verify.formal.prover import prove
from tests.processes import require_gone, wait_until

pytestmark = pytest.mark.eda


def test_a_proof_from_the_command_line(qmac):
    [proof] = qmac.json("formal", "clamp-8")["proofs"]
    assert sorted(proof["assertions"]) == ["right_code", "right_flag", "valid_travels"]
    assert proof["problems"] == []
    assert len(proof["covers"]) == 3


def edited(proof, right, wrong):
    verilog, edits = re.subn(right, wrong, proof.device.verilog)
    assert edits
    return replace(proof, device=replace(proof.device, verilog=verilog))


@pytest.mark.parametrize(
    ("name", "right", "wrong", "broken"),
    [
        ("clamp-8", "== OVERFLOW_MODE_WRAP", "!= OVERFLOW_MODE_WRAP", "right_code"),
        (
            "rounder-8",
            "ROUNDING_MODE_HALF_AWAY = 3'd3",
            "ROUNDING_MODE_HALF_AWAY = 3'd7",
            "right_value",
        ),
        ("mac-cell-8", r"if \(!saturate\)", "if (1'b1)", "lemma_running_sum|right_result"),
        ("queue-array", r"\.o_ready\(m_axis_y_tready\)", ".o_ready(1'b1)", "lemma_head"),
        ("pipeline-array", "&& !rst", "", "not_ready_in_reset"),
    ],
)
def test_a_broken_design_is_not_proven(name, right, wrong, broken, tmp_path):
    finding = prove(name, tmp_path, edited(PROOFS[name](), right, wrong))
    assert re.search(f"({broken}) does not hold", "\n".join(finding.problems))
    assert "$enddefinitions" in finding.trace.read_text()


def test_a_counter_that_loses_its_top_bit_is_not_proven(tmp_path):
    counting = r"(acc_overflow_count <= acc_overflow_count[^;]*);"
    proof = edited(PROOFS["pipeline-array"](), counting, r"\1 & 32'h7fffffff;")
    finding = prove("pipeline-array", tmp_path, proof)
    assert "counters_total_the_flags" in "\n".join(finding.problems)


def test_a_vacuous_proof_is_not_accepted(tmp_path):
    proof = PROOFS["clamp-8"]()
    finding = prove("clamp-8", tmp_path, replace(proof, depth=proof.depth - 1))
    assert "wraps_past_qmax is never reached" in finding.problems


def test_no_solver_outlives_a_killed_command(tmp_path, monkeypatch):
    """A real solver may end by itself at any moment, so this one only sleeps."""
    solver, pid = tmp_path / "yices-smt2", tmp_path / "pid"
    solver.write_text("#!/bin/sh\necho $$ >$PID.new && mv $PID.new $PID && exec sleep 600\n")
    solver.chmod(0o755)
    monkeypatch.setenv("PID", str(pid))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [Path(sys.executable).with_name("qmac"), "formal", "--jobs", "1", "clamp-8"]
    with subprocess.Popen(command, cwd=tmp_path) as formal:
        try:
            wait_until(pid.exists, seconds=120)
            sleeper = psutil.Process(int(pid.read_text()))
        finally:
            formal.kill()
    require_gone([sleeper], seconds=10)
