"""The constrained-random regression: its cases, running them, and what is kept of failures."""
