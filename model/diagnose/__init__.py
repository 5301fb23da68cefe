"""Which arithmetic produced some outputs."""

from .behaviour import Behaviour, Fault, Samples
from .diagnosis import Diagnosis, diagnose, diagnose_samples
from .requantizing import RequantizeSamples

__all__ = [
    "Behaviour",
    "Diagnosis",
    "Fault",
    "RequantizeSamples",
    "Samples",
    "diagnose",
    "diagnose_samples",
]
