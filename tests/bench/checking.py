"""`qmac check` on a typical requantizer, from a cold cache to the printed diagnosis."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.shared import ROOT

from .measure import Comparison, side_by_side

TARGET_SECONDS = 10
DEVICES = {
    "another rounding": (
        ROOT / "docs/examples/requant.sv",
        "--top requant --port acc=acc_in --port multiplier=mult --port shift=sh "
        "--clock clk --reset-n rst_n --tie en=1",
    ),
    "a fault": (
        ROOT / "tests/sim/devices/planted.sv",
        "--top planted --port acc=acc --port multiplier=m --port shift=n "
        '--parameter FAULT="symmetric"',
    ),
}
SHARED_FLAGS = "--port zero_point=zp --port out=y --profile tflite-micro --samples 10000"


def check(source, flags):
    command = [Path(sys.executable).with_name("qmac"), "check", source]
    with tempfile.TemporaryDirectory() as cache:
        done = subprocess.run(
            [*command, *flags.split(), *SHARED_FLAGS.split()],
            env=os.environ | {"QMAC_CACHE": cache},
            capture_output=True,
            text=True,
        )
    if "the same as profile tosa" not in done.stdout:
        raise RuntimeError(f"the diagnosis is wrong:\n{done.stdout}{done.stderr}")


def comparisons():
    for name, device in DEVICES.items():
        [seconds] = side_by_side(lambda device=device: check(*device), rounds=2)
        yield Comparison(
            f"check 10,000 samples on Icarus, and diagnose {name}",
            f"{seconds:.1f} s",
            "",
            f"{seconds:.1f} s",
            f"under {TARGET_SECONDS} s",
            seconds < TARGET_SECONDS,
        )
