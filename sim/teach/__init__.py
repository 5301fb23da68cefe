"""Worked explanations and the interactive lesson."""
