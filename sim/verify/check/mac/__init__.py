"""Checking someone else's MAC unit.

`probing` finds how the unit is laid out and worked, from small operands that few faults can
disturb. `target` then hands it to the regression, which alone gives the verdict.
"""
