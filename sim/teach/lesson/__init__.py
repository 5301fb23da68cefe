"""The interactive lesson.

Each section has a module that gathers what the model knows, and a template. Those in which a
student types also have a script, which runs the circuits that `circuits` translates.
"""

from .page import build_lesson
from .scale import own_example

__all__ = ["build_lesson", "own_example"]
