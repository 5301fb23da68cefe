"""Small commands as whole processes, once their builds are cached."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from tests.bench.measure import Comparison, side_by_side

SECONDS = {
    "--help": 0.4,
    "explain 3.0 --range -1.08 2.12 --bits 2": 0.4,
    "quantize -3 1 2 4": 0.4,
    "quantize -3 1 2 4 --on icarus": 1.5,
    "sim": 30,
}


def comparisons():
    run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
    for arguments, limit in SECONDS.items():
        ours, floor = side_by_side(
            partial(run, [Path(sys.executable).with_name("qmac"), *arguments.split()]),
            partial(run, [sys.executable, "-c", "import numpy"]),
            rounds=1 if limit > 10 else 7,
        )
        peer = f"importing NumPy: {floor:.2f} s"
        yield Comparison(
            f"qmac {arguments}", f"{ours:.2f} s", peer, "", f"under {limit} s", ours < limit
        )
