"""`qmac mutate`, with a few mutants."""

import json

import pytest

from qmac.sim.tools.synthesis import yosys
from qmac.sim.verify.mutation import campaign, equivalence
from qmac.sim.verify.mutation.equivalence import is_equivalent, netlist_of
from qmac.sim.verify.mutation.mutants import Mutant, Population

pytestmark = pytest.mark.eda
FEW = ("mutate", "--top", "quantizer", "--mutants", 12, "--jobs", 1)


def test_mutants_are_killed_and_none_of_those_is_provably_equivalent(qmac, monkeypatch):
    done = qmac.process(*FEW, "--cases", 100, "--json")
    report = json.loads(done.stdout)
    assert done.returncode == bool(report["survived"])
    assert report["mutants"] == len(report["fates"]) == 12
    killed = [fate["number"] for fate in report["fates"] if fate["fate"] == "killed"]
    assert len(killed) == report["killed"] > 6

    population = Population.sample(campaign.TARGETS[1], 12, 0)
    monkeypatch.setattr(equivalence, "_WINDOWS", equivalence._WINDOWS[:2])  # the quick ones
    dead = [population.mutants[number - 1] for number in killed[:5]]
    assert not any(is_equivalent(netlist_of(population, dead), mutant) for mutant in dead)


# `both` masks mutant 1, mutant 2 shows, and nothing reads what mutant 3 changes.
SMALL = """
module small(input clk, input [15:0] mutant, input a, b, output reg y = 0);
  reg held = 0, both = 0, unread = 0;
  always @(posedge clk) begin
    held <= mutant == 1 ? a && b : a;
    both <= mutant == 2 ? a : a && b;
    unread <= mutant == 3 ? !a : a;
    y <= held && both;
  end
endmodule
"""


def test_a_masked_fault_is_proven_and_one_that_shows_is_not(tmp_path):
    (tmp_path / "small.v").write_text(SMALL)
    yosys("read_verilog small.v; proc; simplemap t:$dff; write_json small.json", tmp_path)
    proven = [is_equivalent(tmp_path / "small.json", Mutant(number, "")) for number in (1, 2, 3)]
    assert proven == [True, False, True]
