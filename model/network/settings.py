"""The arithmetic that a network runs with."""

from dataclasses import dataclass

from ..formats import Overflow
from ..profiles import Profile


@dataclass(frozen=True)
class Settings:
    profile: Profile
    acc_bits: int
    acc_overflow: Overflow
    overflow: Overflow
    keep_tensors: bool = True
    """If not, a runtime's step may leave out the tensors that nothing reads."""
