"""The built-in classifier of handwritten digits, and samples that it was not trained on.

The data are "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (1998), from
the UCI Machine Learning Repository, in the part that scikit-learn ships.
tests/model/network/make_digits.py makes both files.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..files import load_npz
from .formats import load_network
from .graph import Network

NETWORK_FILE = Path(__file__).with_name("digits.tflite")
SAMPLES_FILE = Path(__file__).with_name("digits.npz")
CREDIT = "Handwritten digits by E. Alpaydin and C. Kaynak, UCI Machine Learning Repository."


class Classifier(NamedTuple):
    network: Network
    samples: Array
    """Float32 images of 8 x 8 pixels, from 0 (paper) to 16 (ink)."""
    labels: Array


def digits() -> Classifier:
    held_out = load_npz(SAMPLES_FILE)
    samples, labels = held_out["samples"].astype(np.float32), held_out["labels"].astype(np.int64)
    return Classifier(load_network(NETWORK_FILE), samples, labels)
