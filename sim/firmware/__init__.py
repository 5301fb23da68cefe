"""Networks compiled for the NPU, as C with a driver."""

from .c_files import c_files
from .compiler import compile_network
from .program import Program

__all__ = ["Program", "c_files", "compile_network"]
