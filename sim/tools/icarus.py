"""Compiling for Icarus Verilog."""

from pathlib import Path

from ...model import InputError
from .cache import cached
from .design import Design
from .programs import identity, require, run

WAVES = "waves.fst"
_DUMPER = (
    'module qmac_waves; initial begin $dumpfile("{file}"); $dumpvars(0, {top}); end endmodule\n'
)


def compile_design(design: Design, waves: bool = False) -> Path:
    """The cached .vvp file. With `waves`, running it writes `WAVES` in the working folder."""
    iverilog = require("iverilog")

    def make(folder: Path) -> None:
        (folder / "options").write_text("+timescale+1ns/1ps\n")
        command: list[str | Path] = [iverilog, "-g2012", "-f", folder / "options"]
        command += ["-o", folder / "sim.vvp", "-s", design.top]
        command += [f"-P{design.top}.{name}={value}" for name, value in design.parameters.items()]
        command += design.arguments()
        if waves:
            (folder / "waves.v").write_text(_DUMPER.format(file=WAVES, top=design.top))
            command += ["-s", "qmac_waves", folder / "waves.v"]
        run(command, timeout=600, error=InputError)

    return (
        cached("icarus", [identity(iverilog), str(waves), *design.fingerprint()], make) / "sim.vvp"
    )
