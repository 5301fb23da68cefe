"""The five MLPerf Tiny models, against every tensor that the runtimes recorded."""

import numpy as np
import pytest

from qmac.model.network import load_network, run_network
from tests.shared import SHARED, needs_shared

pytestmark = needs_shared
NAMES = ["ad_autoencoder", "ic_resnet8", "kws_ds_cnn", "sww_streaming", "vww_mobilenet"]


def require_recording(name, profile="tflite-micro", engine=None, samples=4):
    folder = SHARED / "networks"
    x = np.load(folder / f"{name}.input.npy")[:samples]
    run = run_network(load_network(folder / f"{name}.tflite"), x, engine=engine, profile=profile)
    ours = {"output": run.output} | {f"t{index}": t for index, t in run.tensors.items()}
    with np.load(folder / f"{name}.{profile}.npz") as recording:
        assert ours.keys() == set(recording)
        for key, values in ours.items():
            np.testing.assert_array_equal(values, recording[key][:samples], key, strict=True)
    assert run.mismatch is None
    assert {layer.on for layer in run.layers if layer.macs} == {engine.name if engine else "model"}
    return run


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("profile", ["tflite-micro", "litert"])
def test_on_the_model(name, profile):
    require_recording(name, profile)


@pytest.mark.parametrize("name", NAMES)
def test_on_verilator(name, verilator):
    run = require_recording(name, engine=verilator)
    if name == "ic_resnet8":
        assert min(row.utilization for row in run.layers if row.operator == "CONV_2D") > 0.9
    if name == "kws_ds_cnn":
        assert min(row.utilization for row in run.layers if "DEPTHWISE" in row.operator) > 0.3


@pytest.mark.slow
def test_keywords_on_icarus(icarus):
    require_recording("kws_ds_cnn", engine=icarus, samples=1)
