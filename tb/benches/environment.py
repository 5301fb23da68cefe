"""Telling a cocotb bench, in another process, which hardware it has before it."""

import json
import os
from dataclasses import asdict

from ...rtl.ports import Build, Top


def hardware_environment(top: Top, build: Build) -> dict[str, str]:
    return {"QMAC_TOP": top.value, "QMAC_BUILD": json.dumps(asdict(build))}


def hardware_from_environment() -> tuple[Top, Build]:
    return Top(os.environ["QMAC_TOP"]), Build(**json.loads(os.environ.get("QMAC_BUILD", "{}")))
