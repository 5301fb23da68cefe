"""`make bench`: qmac side by side with its peers, on one thread. Name modules to run only those."""

import sys
from importlib import import_module
from pathlib import Path

from threadpoolctl import threadpool_limits

from qmac.sim.cli.reports.display import print_table

HELPERS = ("__main__", "measure")
MODULES = sorted(
    file.stem for file in Path(__file__).parent.glob("*.py") if file.stem not in HELPERS
)

with threadpool_limits(1):
    for name in sys.argv[1:] or MODULES:
        rows = [
            (*row[:-1], {True: "met", False: "MISSED", None: ""}[row.met])
            for row in import_module(f"tests.bench.{name}").comparisons()
        ]
        print_table(name, ["measure", "qmac", "peer", "figure", "target", ""], rows, left=3)
