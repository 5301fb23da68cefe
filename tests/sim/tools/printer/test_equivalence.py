"""The proof of equivalence passes what is right, and names what is wrong."""

from functools import partial

import pytest

from tests.sim.tools.printer.equivalence import differences
from tests.sim.tools.printer.examples import Counter, Family, Queues, Storage

pytestmark = pytest.mark.eda
Ram = partial(Storage, transparent=False)


@pytest.mark.parametrize("example", [Family, Queues, Ram])
def test_the_examples_are_equivalent(example, tmp_path):
    assert differences(example(), tmp_path) == []


@pytest.mark.parametrize(
    ("example", "right", "wrong", "blamed"),
    [
        (Counter, "total > 6'sd3", "total >= 6'sd3", "count"),
        (Counter, "count = 0", "count = 1", "count at first"),
        (Counter, "posedge", "negedge", "the clock"),
        (Family, "counter1 (.clk(clk), .rst(rst)", "counter1 (.clk(clk), .rst(gate)", "counter1."),
        (Ram, "[15:8] <= data[15:8]", "[15:8] <= data[7:0]", "ram"),
        (Ram, "rom[read_addr]", "rom[write_addr]", "words_3"),
        (Ram, "16'hbeef", "16'hbeee", "ram's INIT"),
    ],
)
def test_a_fault_fails_the_proof(example, right, wrong, blamed, tmp_path):
    def spoil(verilog):
        assert right in verilog
        return verilog.replace(right, wrong, 1)

    found = differences(example(), tmp_path, spoil)
    assert any(name.startswith(blamed) for name in found), found
