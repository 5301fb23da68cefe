"""`qmac mutate`, with a few mutants."""

import json

import pytest

from qmac.sim.verify.mutation import campaign
from qmac.sim.verify.mutation.equivalence import Circuit, gate_netlist, is_equivalent
from qmac.sim.verify.mutation.mutants import Population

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
    netlist = gate_netlist(population)
    assert not any(is_equivalent(netlist, population.mutants[n - 1]) for n in killed[:3])


def test_the_solver_tells_equal_logic_from_unequal():
    circuit = Circuit()
    a, b, c = (circuit.free() for _ in range(3))
    left = circuit.both(circuit.both(a, b), c)
    assert circuit.all_false([circuit.differ(left, circuit.both(a, circuit.both(b, c)))])
    assert not circuit.all_false([circuit.differ(left, circuit.both(a, circuit.both(b, c ^ 1)))])


@pytest.mark.parametrize("target", campaign.TARGETS, ids=lambda target: target.top)
def test_the_written_arguments_are_about_todays_mutants(target):
    population = Population.sample(target, campaign.DEFAULT_MUTANTS, 0)
    argued = campaign.written_arguments(population)
    if not argued:
        pytest.skip("the hardware has changed: run `make mutate`, and argue its survivors afresh")
    assert argued.keys() <= set(map(str, population.mutants))
