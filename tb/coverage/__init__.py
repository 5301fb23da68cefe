"""Functional coverage, against the test plan."""
