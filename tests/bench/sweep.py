"""`qmac sweep` as a whole process."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.bench.measure import Comparison, side_by_side
from tests.shared import SHARED

MODEL = SHARED / "networks" / "ic_resnet8.tflite"
SECONDS = 5


def comparisons():
    if not MODEL.exists():
        yield Comparison("skipped: the MLPerf Tiny models are not in ../shared", *[""] * 4, None)
        return
    widths = ["--input", MODEL.with_suffix(".input.npy"), "--acc-bits", "14:24"]
    with TemporaryDirectory() as folder:
        plot = ["--plot", Path(folder, "sweep.png")]
        yield timed("nine sizes of ResNet-8", [])
        yield timed("and 11 widths on 4 samples", widths)
        yield timed("and the plot", widths + plot)
        yield timed("the same for the NPU", [*widths, *plot, "--top", "npu"])


def timed(measure, flags):
    sizes = ["--rows", "4,8,16", "--cols", "4,8,16"]
    command = [Path(sys.executable).with_name("qmac"), "sweep", MODEL, *sizes, *flags]
    [seconds] = side_by_side(
        lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL), rounds=2
    )
    return Comparison(measure, f"{seconds:.2f} s", "", "", f"under {SECONDS} s", seconds < SECONDS)
