"""The Verilog as an integrator gets it."""

import subprocess

import pytest
import yaml

from qmac.rtl.ports import Build, Top, ports_of
from qmac.sim.engines import Hardware
from qmac.sim.engines.benches import run_bench
from qmac.sim.tools.programs import require, run
from qmac.sim.tools.synthesis import gate_netlist, place_and_route
from qmac.sim.tools.verilog import generate
from tests.shared import ROOT
from tests.wrong_rtl import SMALL, SMALL_FLAGS


def test_it_is_the_same_each_time_and_names_no_path(qmac, tmp_path, monkeypatch):
    monkeypatch.setenv("QMAC_CACHE", str(tmp_path / "another cache"))
    assert qmac.process("verilog", "-o", "out", *SMALL_FLAGS).returncode == 0
    monkeypatch.delenv("QMAC_CACHE")
    text = (tmp_path / "out/qmac_accelerator.v").read_text()
    assert text == generate(Top.ACCELERATOR, SMALL).read_text()
    assert str(ROOT) not in text
    assert ".py" not in text


def test_the_core_file_names_the_top(qmac, tmp_path):
    qmac("verilog", "-o", "out", "--top", "quantizer")
    core = yaml.safe_load((tmp_path / "out/qmac_quantizer.core").read_text())
    assert core["targets"]["default"]["toplevel"] == "qmac_quantizer"
    assert (tmp_path / "out" / core["filesets"]["rtl"]["files"][0]).is_file()


@pytest.mark.parametrize("top", Top)
@pytest.mark.parametrize("build", [Build(), Build(3, 5, 16, 16)], ids=str)
def test_verilator_finds_nothing_to_warn_of(top, build):
    command = [require("verilator"), "--lint-only", "-Wall", generate(top, build)]
    linted = subprocess.run(command, capture_output=True, text=True)
    assert (linted.returncode, linted.stderr) == (0, "")


@pytest.mark.parametrize("top", Top)
@pytest.mark.parametrize("standard", ["-g2005", "-g2012"])
def test_no_output_is_unknown_after_a_reset(top, standard, tmp_path):
    """A plain Verilog bench, which leaves the payloads of idle streams undriven."""
    ports = ports_of(top, Build())
    wires = "".join(f"wire [{ports.widths[name] - 1}:0] {name};\n" for name in ports.outputs)
    connections = [f".{name}({name})" for name in ("clk", "rst", *ports.outputs)]
    connections += [f".{stream.name}_tvalid(1'b0)" for stream in ports.inputs]
    (tmp_path / "bench.v").write_text(f"""
        module bench;
          reg clk = 0, rst = 1;
          {wires}
          {top.module} dut ({", ".join(connections)}, .m_axis_y_tready(1'b1));
          initial repeat (100) begin
            #1 clk = 1; #1 clk = 0; rst = 0;
            $display("%b", ^{{{", ".join(ports.outputs)}}});
          end
        endmodule""")
    run([require("iverilog"), standard, "bench.v", generate(top, Build())], cwd=tmp_path)
    parities = run([require("vvp"), "a.out"], cwd=tmp_path).split()
    assert len(parities) == 100
    assert set(parities) <= {"0", "1"}


@pytest.mark.eda
@pytest.mark.parametrize("top", [Top.ACCELERATOR, Top.QUANTIZER])
def test_the_gate_netlist_passes_the_bench(top):
    gates = gate_netlist(generate(top, SMALL), top.module)
    assert " * " not in gates.read_text()
    assert "PASS=1 FAIL=0" in run_bench(Hardware(SMALL, [gates]), top)


@pytest.mark.eda
def test_each_cell_takes_one_multiplier():
    fit = place_and_route(generate(Top.ARRAY, SMALL), Top.ARRAY.module)
    assert fit.multipliers == SMALL.rows * SMALL.cols
    assert fit.fmax_mhz > 100
