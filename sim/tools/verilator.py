"""Compiling for Verilator: with qmac's clock loop, with cocotb's, or with another harness."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ...model import InputError
from ...rtl.ports import Ports, Stream
from .cache import cached
from .design import Design
from .errors import MissingToolError
from .programs import candidates, identity, require, run

WAVES = "waves.vcd"
OLDEST_FOR_COCOTB = "5.036"
_COMPARES_INPUTS = "5.052"
_TWO_FILES_BYTES = 3 << 20  # below this, reading the headers again for each file costs the most
_OTHER_SLOW_FILES = "$(filter-out %__Slow,$(VM_CLASSES_SLOW) $(VM_SUPPORT_SLOW))"
_CLOCK_LOOP = Path(__file__).with_name("clock_loop.cpp")
_PIPES = Path(__file__).with_name("pipes.h")
_FLAGS = ["--timescale", "1ns/1ps", "--no-timing", "-Wno-fatal", "-Wno-lint", "-Wno-style"]
# Verilator's makefile refuses a folder with a space in its path, though all our paths are relative.
_MAKE_FLAGS = ["-f", "Vtop.mk", "CURDIR=.", "OPT_FAST=-O1", "OPT_GLOBAL=-O2"]


def compile_player(
    design: Design, ports: Ports, waves: bool = False, flags: Sequence[str] = ()
) -> Path:
    """The cached program that plays beats into `design`. `flags` are more for Verilator."""
    return compile_harness(design, _CLOCK_LOOP, waves, flags, _ports_header(ports))


def compile_harness(
    design: Design, main: Path, waves: bool = False, flags: Sequence[str] = (), header: str = ""
) -> Path:
    """The cached program of the C++ file `main`.

    It can include Vtop.h, pipes.h, and `header` as ports.h.
    """
    return _compile(require("verilator"), design, main, waves, ["-O3", *flags], header)


def compile_for_cocotb(design: Design, waves: bool = False) -> Path:
    """The cached program that runs cocotb tests on `design`."""
    from cocotb_tools import config

    require("verilator")
    versions = {path: _version(path) for path in candidates("verilator")}
    recent = [path for path, version in versions.items() if version >= OLDEST_FOR_COCOTB]
    if not recent:
        raise MissingToolError(
            f"cocotb needs Verilator {OLDEST_FOR_COCOTB} or newer, not {max(versions.values())}: "
            "run `qmac install verilator-for-cocotb`"
        )
    link = f"-Wl,-rpath,{config.libs_dir} -L{config.libs_dir} -lcocotbvpi_verilator"
    flags = ["--vpi", "--public-flat-rw", "-LDFLAGS", link]
    main = config.share_dir / "lib/verilator/verilator.cpp"
    return _compile(recent[0], design, main, waves, flags)


def _version(verilator: Path) -> str:
    return run([verilator, "--version"]).split()[1]


@contextmanager
def verilated(verilator: Path, design: Design, flags: Sequence[str] = ()) -> Iterator[Path]:
    """A scratch folder that holds the design as C++."""
    with tempfile.TemporaryDirectory(prefix="qmac-") as scratch:
        work = Path(scratch)
        command: list[str | Path] = [verilator, "--cc", "--prefix", "Vtop", "--no-MMD", *_FLAGS]
        command += ["--Mdir", ".", "--top-module", design.top, *flags, *design.arguments(work)]
        command += [f"-G{name}={value}" for name, value in design.parameters.items()]
        if design.generated and _version(verilator) >= _COMPARES_INPUTS:
            command.append("-fno-ico-change-detect")  # ours change on every clock
        run(command, cwd=work, timeout=1800, error=InputError)
        yield work


def _compile(
    verilator: Path, design: Design, main: Path, waves: bool, flags: list[str], header: str = ""
) -> Path:
    flags = [*flags, *["--trace"] * waves, "--exe", "main.cpp"]
    settings: list[str | bytes] = [identity(verilator), *flags, *_FLAGS, *_MAKE_FLAGS]
    settings += [os.environ.get(name, "") for name in ("CXX", "CXXFLAGS", "CPPFLAGS")]
    harness = [*settings, header, main.read_bytes(), _PIPES.read_bytes()]

    def build(work: Path, folder: Path) -> None:
        shutil.copy(main, work / "main.cpp")
        shutil.copy(_PIPES, work)
        (work / "ports.h").write_text(header)
        _make(verilator, work, settings)
        shutil.move(work / "Vtop", folder)

    def translate_and_build(folder: Path) -> None:
        with verilated(verilator, design, flags) as work:
            build(work, folder)

    if design.generated:
        return cached("verilator", [*harness, *design.fingerprint()], translate_and_build) / "Vtop"
    # Only Verilator knows which files someone's design reads, so the key is the C++ that it writes.
    with verilated(verilator, design, flags) as work:
        cpp = [file.read_bytes() for file in sorted([*work.glob("*.cpp"), *work.glob("*.h")])]
        return cached("verilator", [*harness, *cpp], lambda folder: build(work, folder)) / "Vtop"


def _make(verilator: Path, work: Path, settings: list[str | bytes]) -> None:
    """Compile and link. The first build leaves its objects of Verilator's runtime for the rest."""

    command: list[str | Path] = [require("make"), f"-j{os.process_cpu_count()}", *_MAKE_FLAGS]
    if sum(file.stat().st_size for file in work.glob("*.cpp")) < _TWO_FILES_BYTES:
        # One core compiles what runs on every clock, and another the harness with the set-up.
        command += ["VM_PARALLEL_BUILDS=0", f"VM_SLOW={_OTHER_SLOW_FILES}"]
        with (work / "main.cpp").open("a") as main:
            main.writelines(
                f'\n#include "{file.name}"' for file in sorted(work.glob("*__Slow.cpp"))
            )

    def make() -> None:
        run(command, cwd=work, beside=verilator)

    def make_and_keep(folder: Path) -> None:
        make()
        for file in work.glob("verilated*.o"):
            shutil.copy(file, folder)

    runtime = cached("verilator-runtime", settings, make_and_keep)
    if not (work / "Vtop").exists():
        shutil.copytree(runtime, work, copy_function=shutil.copy, dirs_exist_ok=True)
        make()


def _ports_header(ports: Ports) -> str:
    """The clock loop's table of the top's ports."""

    def stream(port: Stream) -> str:
        fields = ", ".join(f"{{&top.{name}, {bits}}}" for name, bits in port.signals.items())
        return f"{{top.{port.name}_tvalid, top.{port.name}_tready, {{{fields}}}}}"

    sources = ", ".join(map(stream, ports.inputs))
    counters = ", ".join(f"&top.{name}" for name in ports.counters)
    table = f"{{{{{sources}}}, {stream(ports.output)}, {{{counters}}}}}"
    return f"Ports ports_of(Vtop& top) {{ return {table}; }}\n"
