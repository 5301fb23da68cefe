"""Compiling for Icarus Verilog."""

import os
import tempfile
from pathlib import Path

from ...model import InputError
from .cache import cached
from .design import Design
from .programs import identity, require, run

WAVES = "waves.fst"
_DUMPER = """\
module qmac_waves;
  reg [8*4096:1] file;
  initial begin
    if (!$value$plusargs("qmac_waves=%s", file)) file = "{file}";
    $dumpfile(file);
    $dumpvars(0, {top});
  end
endmodule
"""


def compile_design(design: Design, waves: bool = False) -> Path:
    """The cached .vvp file. With `waves`, it writes `WAVES`, or the file `+qmac_waves=` names."""
    iverilog = require("iverilog")

    def call(*flags: str) -> bytes:
        # Icarus pastes its own paths into a shell command, so it is given only relative ones.
        with tempfile.TemporaryDirectory(prefix="qmac-") as scratch:
            work = Path(scratch)
            (work / "options").write_text("+timescale+1ns/1ps\n")
            (work / "waves.v").write_text(_DUMPER.format(file=WAVES, top=design.top))
            command = ["-g2012", "-f", "options", "-o", "out", *design.arguments(work), *flags]
            env = os.environ | dict.fromkeys(("TMP", "TMPDIR", "TEMP"), ".")
            run([iverilog, *command], cwd=work, env=env, timeout=600, error=InputError)
            return (work / "out").read_bytes()

    flags = ["-s", design.top, *["-s", "qmac_waves", "waves.v"] * waves]
    flags += [f"-P{design.top}.{name}={value}" for name, value in design.parameters.items()]
    # Only the preprocessor knows which files someone's design includes.
    sources = [*design.fingerprint(), b"" if design.generated else call("-E")]

    def make(folder: Path) -> None:
        (folder / "sim.vvp").write_bytes(call(*flags))

    return cached("icarus", [identity(iverilog), _DUMPER, *flags, *sources], make) / "sim.vvp"
