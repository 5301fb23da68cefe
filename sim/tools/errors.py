"""The two ways in which running a tool goes wrong."""


class MissingToolError(RuntimeError):
    """A program that qmac needs is not installed, or is too old."""


class SimulationError(RuntimeError):
    """A simulation or a tool failed: it crashed, hung, or the RTL broke the rules of its ports."""
