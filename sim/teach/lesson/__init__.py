"""The interactive lesson: a module computes each section, and a template of its name draws it."""

from .page import build_lesson
from .scale import own_example

__all__ = ["build_lesson", "own_example"]
