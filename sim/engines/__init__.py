"""Icarus and Verilator behind the engine protocol."""

from ...rtl.ports import Build, Top
from ..tools.errors import MissingToolError, SimulationError
from .hardware import Hardware
from .rtl_engine import RtlEngine

__all__ = ["Build", "Hardware", "MissingToolError", "RtlEngine", "SimulationError", "Top"]
