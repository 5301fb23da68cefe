"""The RTL's simulation speed through `qmac matmul`, against a yardstick, and its utilization.

The yardstick is a bare hand-written 8x8 array on Icarus, with no handshakes and no checking.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from qmac.sim.tools.programs import require, run
from tests.bench.measure import Comparison
from tests.shared import SHARED

YARDSTICK = SHARED / "bench/icarus_yardstick.v"
ROUNDS = 5


def comparisons():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for on, side, target in (("icarus", 64, 0.15), ("verilator", 256, 30)):
            rounds = [(matmul(folder, on, side), yardstick_rate(folder)) for _ in range(ROUNDS)]
            ours = max(report["macs"] / report["seconds"] for report, _ in rounds)
            peer = max(rate for _, rate in rounds)
            yield Comparison(
                f"{on}, {side}^3",
                f"{ours / 1e6:.3g} M MAC/s",
                f"yardstick: {peer / 1e6:.3g} M MAC/s" if peer else "there is no yardstick",
                f"{ours / peer:.3g}x" if peer else "",
                f"{target}x",
                ours / peer >= target if peer else None,
            )
        for side, target in ((64, 0.98), (16, 0.55)):
            report = matmul(folder, "verilator", side)
            used, cycles = report["utilization"], f"{report['cycles']:,} cycles"
            yield Comparison(
                f"utilization, {side}^3", cycles, "", f"{used:.1%}", f"{target:.0%}", used >= target
            )


def matmul(folder, on, side):
    rng = np.random.default_rng(side)
    x, w = rng.integers(-128, 128, (2, side, side), np.int8)
    scales = {"x_scale": 0.02, "w_scale": rng.uniform(0.002, 0.004, side), "y_scale": 0.1}
    np.savez(folder / "case.npz", x=x, w=w, bias=rng.integers(-9999, 9999, side), **scales)
    command = [Path(sys.executable).with_name("qmac"), "matmul", "case.npz", "--on", on, "--json"]
    return json.loads(subprocess.check_output(command, cwd=folder))


def yardstick_rate(folder):
    if not YARDSTICK.exists():
        return 0
    run([require("iverilog"), "-g2012", "-o", "yardstick.vvp", YARDSTICK], cwd=folder)
    started = time.perf_counter()
    macs = int(run([require("vvp"), "-n", "yardstick.vvp"], cwd=folder).split()[0])
    return macs / (time.perf_counter() - started)
