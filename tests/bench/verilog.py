"""How long the largest accelerator takes to generate, with nothing in the cache."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.bench.measure import Comparison, side_by_side

TARGET_SECONDS = 5


def comparisons(side=32):
    def generate():
        with tempfile.TemporaryDirectory() as scratch:
            command = [Path(sys.executable).with_name("qmac"), "verilog", "-o", scratch]
            command += ["--rows", str(side), "--cols", str(side)]
            environment = os.environ | {"QMAC_CACHE": scratch}
            subprocess.run(command, env=environment, check=True, capture_output=True)

    [seconds] = side_by_side(generate, rounds=2)
    figure, target = f"{seconds:.2f} s", f"{TARGET_SECONDS} s"
    yield Comparison(
        f"generating {side}x{side}", figure, "", figure, target, seconds <= TARGET_SECONDS
    )
