"""Stimulus and checking, for qmac's Verilog or for your own."""

from .scoreboard import Mismatch, MismatchError, Scoreboard
from .stimulus.datapath import Datapath
from .stimulus.random_jobs import (
    random_codes,
    random_matmul_job,
    random_quantize_job,
    random_requantization,
    random_requantize_job,
    steered_accumulators,
    steered_reals,
)
from .streams.traffic import Traffic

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
