"""Driving someone else's MAC unit: where its operands go, how it is worked, and its jobs."""
