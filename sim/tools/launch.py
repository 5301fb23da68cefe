"""Starting a simulator with a cocotb test in it.

cocotb's own runner returns normally when tests fail or none ran, has no time limit, and lets
exported variables override its arguments. So the simulator is started directly.
"""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from ...model import InputError
from . import icarus, verilator
from .design import Design
from .errors import MissingToolError, SimulationError
from .programs import require, run, tail

SIMULATORS = ("icarus", "verilator")
_RESULTS = "results.xml"


class Launch(NamedTuple):
    """A simulator, ready to start in a scratch folder."""

    command: list[str | Path]
    env: dict[str, str]
    home: Path | None = None
    """Where it runs instead, so that someone's design finds the files that it reads."""

    def writing_to(self, scratch: Path) -> Launch:
        """The launch with a `home`, and with all that qmac has it write going to `scratch`."""
        if self.home is None:
            return self._replace(home=scratch)
        moved = {name: scratch / name for name in (verilator.WAVES, _RESULTS)}
        command = [moved.get(str(word), word) for word in self.command]
        env = self.env | {"QMAC_SCRATCH": str(scratch), "COCOTB_RESULTS_FILE": str(moved[_RESULTS])}
        waves = [f"+qmac_waves={scratch / icarus.WAVES}"] * ("-fst" in command)
        return Launch([*command, *waves], env, self.home)


def home_of(design: Design) -> Path | None:
    return None if design.generated else Path.cwd()


def require_files_read(log: str) -> None:
    """A simulator only warns of a memory's missing file, and goes on with an empty memory."""
    if found := re.search(r".*\$readmem.*(Unable to open|not found).*", log):
        raise InputError(f"the design reads a file that is not in {Path.cwd()}:\n{found[0]}")


def cocotb_launch(
    design: Design, simulator: str, module: str, env: Mapping[str, str], waves: bool = False
) -> Launch:
    """Compile `design`, to run the cocotb tests in the Python `module`."""
    from cocotb_tools import config
    from find_libpython import find_libpython

    if not (libpython := find_libpython()):
        raise MissingToolError(
            "cocotb needs Python's shared library, and this Python has none: install libpython3"
        )
    command: list[str | Path]
    if simulator == "icarus":
        compiled = icarus.compile_design(design, waves)
        command = [require("vvp"), "-n", "-m", config.lib_entry("vpi", "icarus"), compiled]
        command.append("-fst" if waves else "-none")
    else:
        command = [verilator.compile_for_cocotb(design, waves)]
        command += ["--trace", "--trace-file", verilator.WAVES] * waves
    foreign = ("COCOTB_", "GPI_", "PYGPI_", "MODULE", "TESTCASE", "TOPLEVEL", "RANDOM_SEED")
    return Launch(
        command,
        {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
        | {
            "GPI_USERS": f"{libpython};{config.pygpi_entry_point()}",
            "PYGPI_PYTHON_BIN": sys.executable,
            "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
            "OPENBLAS_NUM_THREADS": "1",
            "TOPLEVEL_LANG": "verilog",
            "COCOTB_TOPLEVEL": design.top,
            "COCOTB_TEST_MODULES": module,
            "COCOTB_RESULTS_FILE": _RESULTS,
            "COCOTB_RANDOM_SEED": "0",
            "COCOTB_REWRITE_ASSERTION_FILES": "",
            "COCOTB_TRUST_INERTIAL_WRITES": str(int(simulator == "verilator")),
            **env,
        },
        home_of(design),
    )


def run_cocotb(launch: Launch, timeout: float, waves: Path | None = None) -> str:
    """Run the tests and return their log. Raise unless some ran and all passed.

    `waves` is where the waveform goes, without its suffix, if the launch writes one.
    """
    with tempfile.TemporaryDirectory(prefix="qmac-") as scratch:
        folder = Path(scratch)
        launch = launch.writing_to(folder)
        try:
            log = run(launch.command, cwd=launch.home, env=launch.env, timeout=timeout)
        finally:
            if waves:
                keep_waves(folder, waves)
        results = folder / _RESULTS
        cases = list(ElementTree.parse(results).iter("testcase")) if results.exists() else []
    require_files_read(log)
    for case in cases:
        for problem in (*case.iter("failure"), *case.iter("error")):
            cause = problem.get("message") or tail(log)
            raise SimulationError(f"the bench {case.get('name')} failed: {cause}")
    if all(case.find("skipped") is not None for case in cases):
        raise SimulationError(f"no cocotb test ran:\n{tail(log)}")
    return log


def keep_waves(scratch: Path, stem: Path) -> Path | None:
    """Move the waveform that a simulator left in `scratch`, giving `stem` its suffix."""
    for written in scratch.glob("waves.*"):
        stem.parent.mkdir(parents=True, exist_ok=True)
        return Path(shutil.move(written, stem.with_name(stem.name + written.suffix)))
    return None
