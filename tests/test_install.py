"""qmac as a user installs it, away from the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.shared import ROOT

pytestmark = pytest.mark.install


def run(*command, **options):
    ran = subprocess.run(command, capture_output=True, text=True, **options)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def wheel(folder):
    run("git", "clone", "--quiet", ROOT, folder / "source")
    run(sys.executable, "-m", "build", "--outdir", folder / "dist", folder / "source")
    shutil.rmtree(folder / "source")
    [built] = folder.glob("dist/*.whl")
    return built


def git_url(folder):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_it_works_and_writes_only_where_it_should(source, tmp_path):
    venv, home, work = (tmp_path / name for name in ("venv", "home", "my wörk"))
    run(sys.executable, "-m", "venv", venv)
    run(venv / "bin/pip", "install", "-c", ROOT / "constraints.txt", source(tmp_path))
    home.mkdir()
    work.mkdir()
    installed = set(venv.rglob("*"))
    path = os.pathsep.join([os.environ["PATH"], *map(str, ROOT.glob(".tools/iverilog/bin"))])
    env = {"PATH": path, "HOME": str(home), "PYTHONDONTWRITEBYTECODE": "1"}

    def qmac(*arguments):
        return run(venv / "bin/qmac", *arguments, cwd=work, env=env)

    assert "bit for bit" in qmac("sim")
    assert "accuracy" in qmac("run").lower()
    qmac("lesson", "-o", "lesson.html")
    assert [file.name for file in work.iterdir()] == ["lesson.html"]
    assert {file.name for file in home.iterdir()} <= {".cache", "Library"}
    assert set(venv.rglob("*")) == installed
