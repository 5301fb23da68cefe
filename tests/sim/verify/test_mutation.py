"""`qmac mutate`, with a few mutants, and its proofs on designs small enough to judge by eye."""

import json

import numpy as np
import pytest

from qmac.rtl.ports import ports_of
from qmac.sim.tools.synthesis import yosys
from qmac.sim.verify.mutation import campaign, equivalence
from qmac.sim.verify.mutation.equivalence import Prover
from qmac.sim.verify.mutation.legal import legal_wrapper
from qmac.sim.verify.mutation.mutants import Mutant, Population
from qmac.sim.verify.regression.schedule import Schedule
from qmac.tb.streams.packing import pack

pytestmark = pytest.mark.eda
FEW = ("mutate", "--top", "quantizer", "--mutants", 12, "--jobs", 1)


def test_mutants_are_killed_and_none_of_those_is_provably_equivalent(qmac):
    done = qmac.process(*FEW, "--cases", 100, "--json")
    report = json.loads(done.stdout)
    assert done.returncode == bool(report["survived"])
    assert report["mutants"] == len(report["fates"]) == 12
    killed = [fate["number"] for fate in report["fates"] if fate["fate"] == "killed"]
    assert len(killed) == report["killed"] > 6

    population = Population.sample(campaign.TARGETS[1], 12, 0)
    dead = [population.mutants[number - 1] for number in killed[:5]]
    assert not any(map(Prover.of(population, dead).quickly, dead))


# Mutant 7 is only in the way: it lies on the valid bits that the proof of mutant 4 follows.
SMALL = """
module small(input clk, input [15:0] mutant, input rst, valid, a, b, output reg y = 0);
  reg [9:0] valids = 0;
  reg [8:0] either = 0, both = 0;
  reg unread = 0, started = 0, turn = 0, other = 0, shown = 0, last = 0;
  integer i;
  always @(posedge clk) begin
    valids <= rst ? (mutant == 7 ? 10'h10 : 10'h0) : {valids, valid};
    if (valid || mutant == 1) either[0] <= a || b;
    if (valid) both[0] <= mutant == 2 ? a : a && b;
    for (i = 1; i < 9; i = i + 1)
      if (valids[i - 1]) {either[i], both[i]} <= {either[i - 1], both[i - 1]};
    unread <= mutant == 3 ? !a : a;
    {started, turn, other} <= {1'b1, !turn, turn};
    if (valids[8]) shown <= both[8] ^ (mutant == 4 ? either[8] || both[8] : either[8]);
    if (valids[9]) last <= shown;
    y <= last ^ (mutant == 5 && turn && other) ^ (mutant == 6 && !started);
  end
endmodule
"""
PROOFS = {
    "a stage loads while it is idle": (1, "by the logic near it"),
    "a wrong value": (2, None),
    "nothing reads it": (3, "no wire"),
    "masked by what happened nine clocks before": (4, "in every reachable state"),
    "masked by two registers that take turns": (5, "masked"),
    "wrong on the first clock alone": (6, None),
}


@pytest.fixture(scope="module")
def prover(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    (folder / "small.v").write_text(SMALL)
    to_bits = "simplemap t:$dff t:$mux t:$logic_and; opt_clean"
    yosys(f"read_verilog small.v; proc; opt_expr; {to_bits}; write_json small.json", folder)
    return Prover(folder / "small.json")


@pytest.mark.parametrize(("number", "proof"), PROOFS.values(), ids=PROOFS)
def test_a_masked_fault_is_proven_and_one_that_shows_is_not(prover, number, proof):
    mutant = Mutant(number, "")
    found = prover.quickly(mutant) or prover.thoroughly(mutant)
    assert proof in found if proof else found is None


def test_following_one_beat_proves_the_far_fault_without_the_model_checker(prover, monkeypatch):
    monkeypatch.setattr(equivalence, "MODEL_CHECK", "strash")
    assert "for every legal beat" in prover.thoroughly(Mutant(4, ""))


@pytest.mark.parametrize("target", campaign.TARGETS, ids=lambda target: target.top)
def test_the_proofs_assume_nothing_that_the_regression_breaks(target, tmp_path):
    """Yosys evaluates the wrapper on real beats, which must pass, and on one that must not."""
    stream = ports_of(target.top, target.build).inputs[-1]
    trials = map(Schedule(0, [target]).trial, range(40))
    chunks = [next(pack(job, target.top, target.build)) for t in trials for job in t.jobs]
    beats = [np.random.default_rng(0).choice(chunk[-1]).tobytes() for chunk in chunks]
    numbers = [int.from_bytes(beat, "little") for beat in [*beats, bytes(len(beats[0]))]]
    (tmp_path / "legal.v").write_text(legal_wrapper(target))
    width = 8 * len(beats[0])
    script = ["read_verilog legal.v", "proc"] + [
        f"tee -q -a shown eval -set {stream.name}_tvalid 1 "
        f"-set {stream.name}_tdata {width}'h{number:x} -show beat"
        for number in numbers
    ]
    (tmp_path / "script.ys").write_text("\n".join(script))
    yosys("script script.ys", tmp_path)
    lines = (tmp_path / "shown").read_text().splitlines()
    passed = [int(line.split("'")[1].rstrip("."), 2) for line in lines if "Eval result" in line]
    assert passed[:-1] == numbers[:-1]
    assert passed[-1] != numbers[-1]
