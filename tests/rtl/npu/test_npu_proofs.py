"""The AXI proofs hold, and fail on ports that break the rules."""

import re
from dataclasses import replace

import pytest

from qmac.sim.verify.formal.proofs import PROOFS
from qmac.sim.verify.formal.prover import prove

pytestmark = pytest.mark.eda


@pytest.mark.parametrize("name", ["npu-control", "npu-reader-32", "npu-writer-128"])
def test_the_rules_hold(name, tmp_path):
    assert not prove(name, tmp_path).problems


@pytest.mark.parametrize(
    ("name", "right", "wrong", "broken"),
    [
        ("npu-control", r"rvalid <= !rready", "rvalid <= 0", "r_held_in_a_stall|each_read"),
        ("npu-reader-64", r"arlen <= [^;]*", "arlen <= 15", "bursts_are_legal"),
        ("npu-writer-64", r"awlen <= [^;]*", "awlen <= more", "bursts_are_legal|lemma_owed"),
    ],
)
def test_a_broken_port_is_not_proven(name, right, wrong, broken, tmp_path):
    proof = PROOFS[name]()
    verilog, edits = re.subn(right, wrong, proof.device.verilog)
    assert edits
    finding = prove(name, tmp_path, replace(proof, device=replace(proof.device, verilog=verilog)))
    assert re.search(f"({broken}) does not hold", "\n".join(finding.problems))
