"""Prints an Amaranth component as the Verilog that a person would have written.

`describe` turns Amaranth's own statements into a `description` in no particular language, and
`to_verilog` writes that out. It reads private parts of Amaranth, whose version is pinned for that.
"""

from .description import UnprintableError
from .hierarchy import describe
from .verilog import to_verilog

__all__ = ["UnprintableError", "describe", "to_verilog"]
