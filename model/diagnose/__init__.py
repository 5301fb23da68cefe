"""Which arithmetic produced some outputs."""

from .behaviour import Behaviour, Fault, ObservedSamples
from .diagnosis import Diagnosis, diagnose, diagnose_matmuls, diagnose_samples
from .matmuls import ObservedMatmul
from .requantizing import RequantizeSamples

__all__ = [
    "Behaviour",
    "Diagnosis",
    "Fault",
    "ObservedMatmul",
    "ObservedSamples",
    "RequantizeSamples",
    "diagnose",
    "diagnose_matmuls",
    "diagnose_samples",
]
