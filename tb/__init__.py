"""Stimulus and checking, for qmac's Verilog or for your own."""

from .datapath import Datapath
from .scoreboard import Mismatch, MismatchError, Scoreboard
from .stimulus import (
    random_codes,
    random_matmul_job,
    random_quantize_job,
    random_requantization,
    random_requantize_job,
    steered_accumulators,
    steered_reals,
)
from .traffic import Traffic

__all__ = [
    "Datapath",
    "Mismatch",
    "MismatchError",
    "Scoreboard",
    "Traffic",
    "random_codes",
    "random_matmul_job",
    "random_quantize_job",
    "random_requantization",
    "random_requantize_job",
    "steered_accumulators",
    "steered_reals",
]
