"""Driving someone else's module."""
