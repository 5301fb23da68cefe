"""Whole quantized networks from .tflite and .onnx files, on the model or on an engine."""

from .classifier import Classifier, digits
from .formats import load_network, parse_network
from .graph import Network, Node, Tensor
from .offload import LayerEngine, LayerResult
from .plan import Plan
from .results import Layer, LayerMismatch, Run
from .running import run_network, run_plan
from .samples import Samples

__all__ = [
    "Classifier",
    "Layer",
    "LayerEngine",
    "LayerMismatch",
    "LayerResult",
    "Network",
    "Node",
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
