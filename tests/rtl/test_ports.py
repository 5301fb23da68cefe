"""The tops' ports are as the datasheet says."""

import re

import pytest

from qmac.rtl.ports import Build, Top, ports_of
from qmac.sim.tools.programs import require, run
from qmac.sim.tools.verilog import generate
from tests.shared import ROOT
from tests.wrong_rtl import SMALL


@pytest.mark.parametrize("top", [Top.ACCELERATOR, Top.REQUANTIZER, Top.QUANTIZER])
def test_the_datasheets_payloads_are_the_declared_ones(top):
    stream = ports_of(top, Build()).inputs[-1]
    section = (ROOT / "docs/hardware.md").read_text().split(f"### {stream.name}\n")[1]
    rows = [row for row in section.split("\n#")[0].splitlines() if re.match(r"\| \+?\d", row)]
    assert rows == [
        f"| {sign}{offset} | {field.size} | `{field.name}` | {field.meaning} |"
        for sign, offsets in (("", stream.header_offsets), ("+", stream.item_offsets))
        for field, offset in offsets.items()
    ]


def test_fields_are_located_by_the_datasheets_offsets():
    cfg = ports_of(Top.ACCELERATOR, Build()).inputs[-1]
    bits = {name: where for name, _, where in cfg.located_fields()}
    assert bits["rounding"] == range(8 * 8, 8 * 8 + 3)
    assert bits["shift_7"] == range(8 * (24 + 70 + 9), 8 * (24 + 70 + 9) + 6)


@pytest.mark.parametrize("top", Top)
def test_no_input_is_ready_in_a_reset(top, tmp_path):
    """Every source offers a beat from power-up, and a reset comes again later."""
    ports = ports_of(top, SMALL)
    readies = [f"{stream.name}_tready" for stream in ports.inputs]
    inputs = {name: bits for name, bits in ports.widths.items() if name not in ports.outputs}
    levels = {name: int(not name.endswith("tdata")) for name in inputs} | {
        "clk": "clk",
        "rst": "rst",
    }
    connections = [f".{name}({level})" for name, level in levels.items()]
    (tmp_path / "bench.v").write_text(f"""
        module bench;
          reg clk = 0, rst;
          integer clock;
          wire {", ".join(readies)};
          {top.module} dut ({", ".join(connections + [f".{name}({name})" for name in readies])});
          initial for (clock = 0; clock < 6; clock = clock + 1) begin
            rst = clock < 2 || clock == 4;
            #1 $display("%b", {{{", ".join(readies)}}});
            clk = 1; #1 clk = 0;
          end
        endmodule""")
    run([require("iverilog"), "bench.v", generate(top, SMALL)], cwd=tmp_path)
    seen = run([require("vvp"), "a.out"], cwd=tmp_path).split()
    assert seen == [level * len(readies) for level in "001101"]


@pytest.mark.parametrize("top", Top)
def test_vivado_is_told_of_the_clock_and_the_reset(top):
    verilog = generate(top, SMALL).read_text()
    before_clk, before_rst = re.search(r"(?s)\((.*?)wire clk,(.*?)wire rst,", verilog).groups()
    streams = re.findall(r"(\w+)_tvalid", " ".join(ports_of(top, SMALL).widths))
    assert f'"ASSOCIATED_BUSIF {":".join(streams)}, ASSOCIATED_RESET rst"' in before_clk
    assert "xilinx.com:signal:clock:1.0 clk CLK" in before_clk
    assert '"POLARITY ACTIVE_HIGH"' in before_rst
