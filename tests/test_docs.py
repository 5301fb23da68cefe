"""The manual's commands and examples run, and its tables of facts are the code's."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from qmac.model import PROFILES, Rounding
from qmac.rtl.ports import Build, Top, ports_of
from tests import naive
from tests.shared import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def table_rows(name):
    lines = (ROOT / "docs" / name).read_text().replace("`", "").splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line[:1] == "|"]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "(?:sh|python)")], ids=lambda p: p.name
)
def test_examples(page, tmp_path):
    shutil.copytree(ROOT / "docs/examples", tmp_path / "docs/examples")
    tools = [Path(sys.executable).parent, os.environ["PATH"], *ROOT.glob(".tools/*/bin")]
    env = os.environ | {"PATH": os.pathsep.join(map(str, tools))}
    for language, command in (("sh", ["sh", "-ec"]), ("python", [sys.executable, "-c"])):
        script = "\n".join(blocks(page, language))
        ran = subprocess.run(
            [*command, script], cwd=tmp_path, env=env, capture_output=True, text=True
        )
        assert ran.returncode == 0, ran.stdout + ran.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_tables_of_roundings_and_profiles():
    rows = table_rows("arithmetic.md")
    values = [float(value) for value in rows[0][1:]]
    for rounding in Rounding:
        assert [rounding, *(str(naive.rounded(value, rounding)) for value in values)] in rows
    listed = {row[0].split()[0]: row[2:] for row in rows if len(row) == 5}
    for name, p in PROFILES.items():
        assert listed[name] == [
            f"{p.requantize_method}, {p.requantize_rounding}",
            f"{p.quantize_method}, {p.quantize_rounding}",
            "qmax" if p.nan_to_qmax else "qmin",
        ]


@pytest.mark.parametrize("top", Top)
def test_the_datasheet_has_each_field_at_its_offset(top):
    rows = [row[:4] for row in table_rows("hardware.md")]
    for stream in ports_of(top, Build()).inputs[-1:]:
        for fields, prefix in ((stream.header, ""), (stream.item, "+")):
            offset = 0
            for field in fields:
                assert [f"{prefix}{offset}", str(field.size), field.name] in [
                    row[:3] for row in rows
                ]
                offset += field.size
