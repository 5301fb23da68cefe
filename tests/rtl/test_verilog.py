"""The Verilog as an integrator gets it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from qmac.rtl.npu.build import NpuBuild
from qmac.rtl.npu.top import Npu
from qmac.rtl.ports import Build, Top
from qmac.rtl.tops import TOPS
from qmac.sim.engines import Hardware
from qmac.sim.engines.benches import run_bench
from qmac.sim.tools.design import modules_in
from qmac.sim.tools.programs import candidates, require, run
from qmac.sim.tools.synthesis import gate_netlist, place_and_route, yosys
from qmac.sim.tools.verilog import NPU, generate, generate_npu
from tests.shared import ROOT
from tests.sim.tools.printer.equivalence import differences
from tests.wrong_rtl import SMALL, SMALL_FLAGS

ODD = Build(3, 5, 17, 11, 2)
EVERY_TOP = [*Top, NPU]


def npu_build(build):
    return NpuBuild() if build == Build() else NpuBuild(build, 32, 13)


def verilog_of(top, build):
    return generate_npu(npu_build(build)) if top == NPU else generate(top, build)


def test_it_is_the_same_each_time_and_names_no_path(qmac, tmp_path, monkeypatch):
    monkeypatch.setenv("QMAC_CACHE", str(tmp_path / "another cache"))
    assert qmac.process("verilog", "-o", "out", *SMALL_FLAGS).returncode == 0
    monkeypatch.delenv("QMAC_CACHE")
    text = (tmp_path / "out/qmac_accelerator.v").read_text()
    assert text == generate(Top.ACCELERATOR, SMALL).read_text()
    assert str(ROOT) not in text


def test_the_default_accelerator_is_short_enough_to_read():
    text = generate(Top.ACCELERATOR, Build()).read_text()
    [cell] = re.findall(r"(?ms)^module \w+_mac_cell\(.*?^endmodule", text)
    assert text.count("\n") <= 3000
    assert text.count("endmodule") <= 25
    assert cell.count("\n") < 60


@pytest.mark.parametrize("top", EVERY_TOP)
def test_every_name_means_something(top):
    """Amaranth finds no name for a signal that shares its assignment with another."""
    code = re.sub(r'//.*|".*"', "", verilog_of(top, Build()).read_text())
    assert re.findall(r"\\|\b_\d+_|\b(?:signal|like|unnamed)(?:_\d+)?\b", code) == []


def test_two_builds_share_a_design(qmac, tmp_path):
    qmac("verilog", "-o", "out", "--top", "array", "--prefix", "small", *SMALL_FLAGS)
    qmac("verilog", "-o", "out", "--top", "array", "--prefix", "My_2nd", "--rows", 1, "--cols", 1)
    for prefix in ("small", "My_2nd"):
        core = yaml.safe_load((tmp_path / f"out/{prefix}_array.core").read_text())
        assert core["targets"]["default"]["toplevel"] == f"{prefix}_array"
        [file] = core["filesets"]["rtl"]["files"]
        assert all(name.startswith(prefix) for name in modules_in((tmp_path / "out" / file,)))
    run([require("iverilog"), "-g2005", *(tmp_path / "out").glob("*.v")], cwd=tmp_path)


@pytest.mark.parametrize("prefix", ["", "8x8", "my-npu", "../up", "a b", "é", "a__b", "x" * 65])
def test_a_prefix_that_is_no_name_is_refused(prefix, qmac, tmp_path):
    assert "cannot start the name" in qmac.refusal("verilog", "-o", "out", "--prefix", prefix)
    assert not list(tmp_path.rglob("*.v"))


def test_the_npu_has_sizes_of_its_own(qmac, tmp_path):
    sizes = ("--rows", 3, "--cols", 5, "--acc-bits", 17, "--lanes", 2, "--buffer-kib", 13)
    qmac("verilog", "-o", "out", "--top", "npu", "--bus-bits", 32, *sizes)
    assert "[31:0] m_axi_rdata" in (tmp_path / "out/qmac_npu.v").read_text()
    assert "13 KiB" in (tmp_path / "out/qmac_npu.core").read_text()
    assert "need --top npu" in qmac.refusal("verilog", "-o", "out", "--bus-bits", 32)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ("m.d.sync += self.x.eq(missing)", "NameError: name 'missing' is not defined"),
        ("m.d.sync += self.x.eq(self.w[99])", "Index 99 is out of bounds"),
        ("m.d.sync += self.x.eq(1", "SyntaxError"),
        ("m.d.sync += self.x.eq(0)", "x is driven from two modules"),
    ],
)
def test_an_error_in_edited_amaranth_shows_its_line_first(edit, cause, tmp_path):
    (tmp_path / "qmac").mkdir()
    shutil.copytree(ROOT / "rtl", tmp_path / "qmac/rtl", ignore=shutil.ignore_patterns("*.pyc"))
    for package in ("model", "tb", "sim"):
        (tmp_path / "qmac" / package).symlink_to(ROOT / package)
    cell = tmp_path / "qmac/rtl/array/cell.py"
    before, anchor, after = cell.read_text().partition("        m = Module()\n")
    cell.write_text(f"{before}{anchor}        {edit}\n{after}")

    command = [sys.executable, "-c", "from qmac.sim.cli.main import main; main()", "verilog"]
    command += ["-o", "out", "--top", "array", *map(str, SMALL_FLAGS)]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    first, source = done.stderr.splitlines()
    assert first.startswith(f"Error: {cell}:{len(before.splitlines()) + 2}: ")
    assert (done.returncode, cause in first, source.strip()) == (2, True, edit)


@pytest.mark.parametrize("top", EVERY_TOP)
@pytest.mark.parametrize("build", [pytest.param(Build(), marks=pytest.mark.slow), ODD], ids=str)
def test_verilator_finds_nothing_to_warn_of(top, build):
    verilog = verilog_of(top, build)
    command = [require("verilator"), "--lint-only", "-Wall", verilog]
    linted = subprocess.run(command, capture_output=True, text=True)
    assert (linted.returncode, linted.stderr) == (0, "")
    assert not re.search("lint_off.*WIDTH", verilog.read_text())


@pytest.mark.parametrize("top", EVERY_TOP)
@pytest.mark.parametrize(
    "flag",
    [
        "-g2005",
        "-g2012",
        *(pytest.param(f"-g{g}", marks=pytest.mark.slow) for g in ("2001", "2005-sv", "2009")),
    ],
)
def test_no_output_is_ever_unknown(top, flag, tmp_path):
    """On each Icarus that is installed, with a bench that leaves idle payloads undriven."""
    verilog = verilog_of(top, ODD)
    header = verilog.read_text().partition("\n);")[0]
    inputs = re.findall(r"(?m)^  input .*?(\w+(?:valid|ready))\b", header)
    outputs = re.findall(r"(?m)^  output .*?(\w+)(?: = .*|,)?$", header)
    levels = [f".{name}(1'b{int(name.endswith('ready'))})" for name in inputs]
    (tmp_path / "bench.v").write_text(f"""
        module bench;
          reg clk = 0, rst = 1;
          {verilog.stem} dut (.clk(clk), .rst(rst), {", ".join(levels)});
          initial repeat (100) begin
            #1 $display("%b", ^{{{", ".join(f"dut.{name}" for name in outputs)}}});
            clk = 1; #1 clk = 0; rst = 0;
          end
        endmodule""")
    for iverilog in dict.fromkeys(map(Path.resolve, candidates("iverilog"))):
        run([iverilog, flag, "bench.v", verilog], cwd=tmp_path)
        parities = run([iverilog.with_name("vvp"), "a.out"], cwd=tmp_path).split()
        assert len(parities) == 100
        assert set(parities) <= {"0", "1"}


@pytest.mark.eda
@pytest.mark.parametrize("top", EVERY_TOP)
@pytest.mark.parametrize("build", [Build(), ODD], ids=["default", "odd"])
def test_it_is_equivalent_to_the_standard_back_ends(top, build, tmp_path):
    component = Npu(npu_build(build)) if top == NPU else TOPS[top](build)
    assert differences(component, tmp_path) == []


@pytest.mark.eda
def test_the_proof_sees_a_fault_in_one_cell_of_many(tmp_path):
    def spoil(verilog):
        return re.sub(r"(cell_2_3 \(.*?)\.x\(x_2\)", r"\1.x(x_1)", verilog)

    [blamed] = differences(TOPS[Top.ARRAY](ODD), tmp_path, spoil)
    assert ".cell_2_3." in blamed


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


@pytest.mark.eda
def test_another_seed_gives_another_placement(qmac):
    small = ("synth", "--top", "array", *SMALL_FLAGS)
    usual, other = qmac.json(*small)["array"], qmac.json(*small, "--seed", 7)["array"]
    assert (usual["seed"], other["seed"]) == (None, 7)
    assert usual["logic_cells"] == other["logic_cells"]
    assert usual["fmax_mhz"] != other["fmax_mhz"]


@pytest.mark.eda
def test_each_cell_keeps_its_own_operand_registers(tmp_path):
    shutil.copy(generate(Top.ARRAY, SMALL), tmp_path / "array.v")
    script = "read_verilog array.v; prep -flatten -top qmac_array; opt -full; "
    count = f"select -assert-count {SMALL.rows * SMALL.cols} w:*.x_held %ci1 t:$*dff* %i"
    yosys(script + count, tmp_path)
