"""Checking someone else's requantizer, rounder or saturator against the model."""

from .checking import Checked, check
from .device import Device, Wiring
from .request import Request

__all__ = ["Checked", "Device", "Request", "Wiring", "check"]
