"""Starting a target whose Verilog is the user's."""

from dataclasses import replace

from ....model import InputError
from ...engines.device import Device, Rig
from .target import Simulation


def device_for(rig: Rig, simulation: Simulation) -> Device:
    """The rig's module from the simulation's files, which a replay may have swapped."""
    if not simulation.rtl:
        raise InputError(f"{rig.design.top} is not qmac's own, so it cannot be generated")
    rig = replace(rig, design=replace(rig.design, sources=simulation.rtl))
    return Device(rig, simulation.simulator, simulation.waves)
