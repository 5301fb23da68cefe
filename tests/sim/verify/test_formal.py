"""The proofs hold on the generated Verilog, and fail on a broken one."""

import re
from dataclasses import replace

import pytest

from qmac.sim.verify.formal.proofs import PROOFS
from qmac.sim.verify.formal.prover import prove

pytestmark = pytest.mark.eda


def test_a_proof_from_the_command_line(qmac):
    [proof] = qmac.json("formal", "clamp-8")["proofs"]
    assert (sorted(proof["assertions"]), proof["problems"]) == (["right_code", "right_flag"], [])
    assert len(proof["covers"]) == 3


def deaf_to(proof, port, instead):
    """The top module reads the expression `instead` wherever it read the input `port`."""
    head, top, rest = proof.verilog.partition(f"module {proof.module}(")
    body, end, tail = rest.partition("endmodule")
    declarations, declared, logic = body.partition(f" {port};\n  wire")
    own, _, logic = logic.partition(";")
    logic, reads = re.subn(rf"(?<![.\w]){port}\b", f"({instead})", logic)
    assert reads
    return replace(proof, verilog=f"{head}{top}{declarations}{declared}{own};{logic}{end}{tail}")


@pytest.mark.parametrize(
    ("name", "port", "instead", "broken"),
    [
        ("clamp-8", "wrap", "1'b0", "right_code"),
        (
            "rounder-8",
            "rounding",
            "rounding == 3 ? 3'd2 : rounding",
            "exact_in_reach|same_low_bits",
        ),
        ("mac-cell-8", "saturate", "1'b0", "lemma_running_sum"),
        ("queue-array", "m_axis_y_tready", "1'b1", "lemma_head"),
    ],
)
def test_a_broken_design_is_not_proven(name, port, instead, broken, tmp_path):
    finding = prove(name, tmp_path, deaf_to(PROOFS[name](), port, instead))
    assert re.search(f"({broken}) does not hold", "\n".join(finding.problems))
    assert "$enddefinitions" in finding.trace.read_text()


def test_a_counter_that_loses_its_top_bit_is_not_proven(tmp_path):
    proof = PROOFS["pipeline-array"]()
    verilog, edits = re.subn("(acc_overflow_count <= .*);", r"\1 & 32'h7fffffff;", proof.verilog)
    assert edits == 1
    finding = prove("pipeline-array", tmp_path, replace(proof, verilog=verilog))
    assert "counters_total_the_flags" in "\n".join(finding.problems)


def test_a_vacuous_proof_is_not_accepted(tmp_path):
    proof = PROOFS["clamp-8"]()
    finding = prove("clamp-8", tmp_path, replace(proof, depth=proof.depth - 1))
    assert "wraps_past_qmax is never reached" in finding.problems
