"""Simulators in awkward surroundings: odd paths, files that a design reads, and signals."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from qmac.sim.engines import Build, Top
from qmac.sim.tools.verilog import generate
from tests.processes import require_gone, wait_until

SIZES = ["--rows", "1", "--cols", "1", "--lanes", "1"]
SIMULATORS = ["icarus", pytest.param("verilator", marks=pytest.mark.slow)]


def own_array(more=""):
    """A copy of the 1x1 array, with `more` Verilog in its top, and operands for it."""
    verilog = generate(Top.ARRAY, Build(1, 1, lanes=1)).read_text()
    end = verilog.index("endmodule", re.search(r"module qmac_array\b(?!\.)", verilog).start())
    Path("array.v").write_text(f"{verilog[:end]}{more}\n{verilog[end:]}")
    Path("x.txt").write_text("3")
    return ["matmul", "x.txt", "x.txt", "--raw", "--rtl", "array.v", *SIZES]


def test_a_raw_matmul_runs_on_a_file_with_only_the_array(qmac):
    report = qmac.json(*own_array(), "--on", "icarus", "--waves")
    assert (report["y"], report["waves"]) == ([[9]], ["waves/qmac_array.fst"])


@pytest.mark.parametrize("on", SIMULATORS)
def test_a_design_reads_its_files_afresh_from_the_current_folder(qmac, on):
    command = own_array(
        'reg [7:0] rom [0:0]; initial $readmemh("rom.hex", rom);\n'
        "always @(posedge clk) if (rom[0] == 8'hff) $stop;"
    )
    assert "reads a file that is not in" in qmac.refusal(*command, "--on", on)
    for word, status in (("00", 0), ("ff", 1)):
        Path("rom.hex").write_text(word)
        qmac(*command, "--on", on, status=status)


@pytest.mark.parametrize("on", SIMULATORS)
def test_odd_characters_in_the_folders(qmac, tmp_path, on):
    own_array()
    odd = tmp_path / 'a "b" $c `d` é'
    odd.mkdir()
    env = os.environ | {"QMAC_CACHE": str(odd), "TMPDIR": str(odd)}
    ran = qmac.process("matmul", "x.txt", "x.txt", *SIZES, "--on", on, "--waves", env=env)
    assert ran.returncode == 0, ran.stderr
    assert "Waves: " in ran.stdout


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL, signal.SIGHUP])
def test_no_simulator_outlives_its_command(qmac, tmp_path, stop):
    arguments = own_array("reg spin = 0; always @(posedge clk) while (1) spin = !spin;")
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    with subprocess.Popen(
        [Path(sys.executable).with_name("qmac"), *arguments, "--on", "icarus", "-o", "y.csv"],
        env=os.environ | {"TMPDIR": str(scratch)},
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as command:

        def spinning():
            with suppress(psutil.NoSuchProcess):
                children = psutil.Process(command.pid).children()
                return [c for c in children if c.name() == "vvp" and c.cpu_times().user > 0.7]

        [vvp] = wait_until(spinning)
        command.send_signal(stop)
    require_gone([vvp])
    if stop != signal.SIGKILL:
        assert not list(scratch.iterdir())
        assert command.returncode == 128 + stop
