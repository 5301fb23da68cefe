"""The command line: flags, text files and tables."""

import os

# By default OpenBLAS's idle threads spin for a tenth of a second, on cores that simulators need.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
