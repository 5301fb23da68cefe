"""Worked explanations and the interactive lesson."""

from .explanation import Explanation
from .sums import explain_sum
from .working import explain

__all__ = ["Explanation", "explain", "explain_sum"]
