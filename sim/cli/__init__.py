"""The command line: flags, text files and tables."""

import atexit
import gc
import os

# By default OpenBLAS's idle threads spin for a tenth of a second, on cores that simulators need.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
# Most objects here come from imports and last to the end, so searching them for garbage is wasted.
gc.set_threshold(50_000)
atexit.register(gc.freeze)
