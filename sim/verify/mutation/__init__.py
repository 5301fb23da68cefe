"""Mutation testing: how many planted faults the regression finds."""
