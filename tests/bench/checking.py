"""`qmac check` on a typical requantizer and on 8x8 arrays, from a cold cache to the verdict."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.shared import ROOT
from tests.sim.devices import macs

from .measure import Comparison, side_by_side

TARGET_SECONDS = 10
ARRAY_SECONDS = 30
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


def check_array(unit):
    command = [Path(sys.executable).with_name("qmac"), *macs.command(unit, flags="--parameter N=8")]
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"QMAC_CACHE": cache}
        subprocess.run(command, env=env, capture_output=True, check=True)


def comparisons():
    for unit in ("stream", "systolic"):
        [seconds] = side_by_side(lambda unit=unit: check_array(unit), rounds=1)
        yield Comparison(
            f"check an 8x8 array on Icarus ({unit})",
            f"{seconds:.1f} s",
            "",
            f"{seconds:.1f} s",
            f"under {ARRAY_SECONDS} s",
            seconds < ARRAY_SECONDS,
        )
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
