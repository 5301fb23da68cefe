"""Quantized .onnx files.

`file` loads one, and `runtime` has ONNX Runtime rewrite it into the graph that it would run.
`claiming` picks the nodes that are qmac's, `layers` and `control` make operators of them, and
`cutting` puts ONNX Runtime's steps in between.
"""

from importlib.util import find_spec
from pathlib import Path

from ....errors import InputError
from ...graph import Network, blaming

INSTALL = "pip install onnx onnxruntime"


def read_onnx(path: Path, whole_loops: bool) -> Network:
    with blaming(path):
        if not find_spec("onnx"):
            raise InputError(
                f"reading it takes the package onnx, which is not installed: {INSTALL}"
            )
        from .file import load_model
        from .network import OnnxNetwork

        return OnnxNetwork(path.name, load_model(path), whole_loops)
