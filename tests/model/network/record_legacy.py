"""Records what TFLite Micro gave up to 12 October 2026, for the profile `tflite-legacy`.

    pip install tflite-micro==0.dev20261012203412
    python -m tests.model.network.record_legacy

For each operator it keeps a layer or two, by preference those on which newer wheels differ.
"""

from pathlib import Path

import numpy as np

from qmac.model.network import run_network
from tests.model.network.layers import SCALING_KINDS, near_ties
from tests.model.network.runtimes import RUNTIMES

RECORDING = Path(__file__).with_name("data") / "legacy.npz"


def recorded(kind, seed, per_channel):
    net, x = near_ties(kind, seed, per_channel)
    [[y]] = RUNTIMES["tflite-legacy"](net.file(), [x])
    newer = run_network(net.file(), x, profile="tflite-micro").output
    return np.array_equal(newer.ravel(), y.ravel()), np.frombuffer(net.file(), np.uint8), y


if __name__ == "__main__":
    arrays = {}
    for kind, per_channel in [
        *((kind, False) for kind in SCALING_KINDS),
        ("FULLY_CONNECTED", True),
    ]:
        layers = sorted(
            (recorded(kind, s, per_channel) for s in range(400 if "RELU" in kind else 60)),
            key=lambda r: r[0],
        )
        for number, (_, file, y) in enumerate(layers[: 1 if layers[0][0] else 3]):
            name = f"{kind}{'_PER_CHANNEL' * per_channel} {number}"
            arrays |= {f"{name} file": file, f"{name} y": y}
    np.savez_compressed(RECORDING, **arrays)
