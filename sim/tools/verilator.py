"""Compiling for Verilator: with qmac's clock loop, or with cocotb's."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ...model import InputError
from ...rtl.ports import Ports
from .cache import cached
from .design import Design
from .errors import MissingToolError
from .programs import candidates, identity, require, run

WAVES = "waves.vcd"
_CLOCK_LOOP = Path(__file__).with_name("clock_loop.cpp")
_OLDEST_FOR_COCOTB = "5.036"
_FLAGS = ["--timescale", "1ns/1ps", "--no-timing", "-Wno-fatal", "-Wno-lint", "-Wno-style"]


def compile_player(
    design: Design, ports: Ports, waves: bool = False, flags: Sequence[str] = ()
) -> Path:
    """The cached program that plays beats into `design`. `flags` are more for Verilator."""
    verilator = require("verilator")
    return _compile(verilator, design, _CLOCK_LOOP, waves, ["-O3", *flags], _ports_header(ports))


def compile_for_cocotb(design: Design, waves: bool = False) -> Path:
    """The cached program that runs cocotb tests on `design`."""
    from cocotb_tools import config

    require("verilator")
    versions = {path: run([path, "--version"]).split()[1] for path in candidates("verilator")}
    recent = [path for path, version in versions.items() if version >= _OLDEST_FOR_COCOTB]
    if not recent:
        raise MissingToolError(
            f"cocotb needs Verilator {_OLDEST_FOR_COCOTB} or newer, not {max(versions.values())}"
        )
    link = f"-Wl,-rpath,{config.libs_dir} -L{config.libs_dir} -lcocotbvpi_verilator"
    flags = ["--vpi", "--public-flat-rw", "-LDFLAGS", link]
    main = config.share_dir / "lib/verilator/verilator.cpp"
    return _compile(recent[0], design, main, waves, flags)


def _compile(
    verilator: Path,
    design: Design,
    main: Path,
    waves: bool,
    flags: list[str],
    header: str = "",
) -> Path:
    flags = [*flags, *_FLAGS, *["--trace"] * waves]
    flags += [f"-G{name}={value}" for name, value in design.parameters.items()]

    def make(folder: Path) -> None:
        # Make cannot cope with a space in any path, and the cache or the sources may have one.
        with tempfile.TemporaryDirectory(prefix="qmac-") as scratch:
            work = Path(scratch)
            shutil.copy(main, work / "main.cpp")
            command: list[str | Path] = [verilator, "--cc", "--exe", "--prefix", "Vtop", "--no-MMD"]
            command += ["--Mdir", work, "--top-module", design.top, *flags, *design.arguments()]
            run([*command, work / "main.cpp"], error=InputError)
            (work / "ports.h").write_text(header)
            make_flags = [f"-j{os.cpu_count()}", "OPT_FAST=-O2", "OPT_GLOBAL=-O1"]
            run([require("make"), "-f", "Vtop.mk", *make_flags], cwd=work, beside=verilator)
            shutil.move(work / "Vtop", folder)

    sources = [identity(verilator), *flags, header, main.read_bytes(), *design.fingerprint()]
    return cached("verilator", sources, make) / "Vtop"


def _ports_header(ports: Ports) -> str:
    """The top's ports as the three lists that the clock loop expects."""

    def stream(name: str, signals: dict[str, int]) -> str:
        fields = " ".join(f"FIELD({signal}, {(bits + 7) // 8})" for signal, bits in signals.items())
        return f"STREAM({name}_tvalid, {name}_tready, {fields})"

    inputs = " ".join(stream(s.name, s.signals) for s in ports.inputs)
    counters = " ".join(f"COUNTER({name})" for name in ports.counters)
    output = stream(ports.output.name, ports.output.signals)
    macros = {"EACH_SOURCE": inputs, "THE_SINK": output, "EACH_COUNTER": counters}
    return "".join(f"#define {name} {body}\n" for name, body in macros.items())
