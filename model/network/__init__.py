"""Whole int8 networks from .tflite files, on the model or on an engine."""

from .classifier import Classifier, digits
from .formats.tflite import load_network, parse_network
from .graph import Network, Operator, Tensor
from .plan import OPERATORS, Plan
from .results import Layer, Mismatch, Run
from .running import run_network, run_plan
from .samples import Samples
from .steps import NETWORK_PROFILES

__all__ = [
    "NETWORK_PROFILES",
    "OPERATORS",
    "Classifier",
    "Layer",
    "Mismatch",
    "Network",
    "Operator",
    "Plan",
    "Run",
    "Samples",
    "Tensor",
    "digits",
    "load_network",
    "parse_network",
    "run_network",
    "run_plan",
]
