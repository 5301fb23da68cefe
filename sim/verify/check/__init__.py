"""Checking someone else's MAC unit or requantizer against the model, with no testbench written."""
