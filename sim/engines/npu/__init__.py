"""The NPU on a simulator, with a memory behind it, as an engine."""

from ....rtl.npu.build import NpuBuild
from .engine import NpuEngine

__all__ = ["NpuBuild", "NpuEngine"]
