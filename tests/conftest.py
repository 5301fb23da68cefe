import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from qmac.sim.cli.main import main
from qmac.sim.engines import RtlEngine
from qmac.tb import Scoreboard

settings.register_profile(
    "qmac", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("qmac")


class Qmac:
    """The command line, run in a scratch folder."""

    def __call__(self, *args, status=0):
        """Run in this process, and require the exit status."""
        result = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def json(self, *args, status=0):
        return json.loads(self(*args, "--json", status=status).stdout)

    def refusal(self, *args):
        """The message for bad input."""
        return self(*args, status=2).stderr

    def process(self, *args, **options):
        """Run the installed program."""
        program = Path(sys.executable).with_name("qmac")
        return subprocess.run([program, *map(str, args)], capture_output=True, text=True, **options)


@pytest.fixture
def qmac(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Qmac()


@pytest.fixture(scope="session")
def cocotb_simulator():
    """What the cocotb benches run on: `make test SIM=verilator` changes it."""
    return os.environ.get("SIM", "icarus")


@pytest.fixture(scope="session")
def engines():
    """One engine for each simulator, for all tests, so that its simulators start once."""
    with RtlEngine("icarus") as icarus, RtlEngine("verilator") as verilator:
        yield {"icarus": icarus, "verilator": verilator}


@pytest.fixture
def icarus(engines):
    yield from with_its_own_scoreboard(engines["icarus"])


@pytest.fixture
def verilator(engines):
    yield from with_its_own_scoreboard(engines["verilator"])


def with_its_own_scoreboard(engine):
    """A mismatch fails the test that caused it, whether or not that test looks."""
    engine.scoreboard = Scoreboard()
    yield engine
    assert not engine.scoreboard.failures, str(engine.scoreboard.failures[0])
