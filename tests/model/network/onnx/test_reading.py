"""Files as people have them, and those that must be refused."""

import pickle
import sys

import numpy as np
import onnx
import pytest

from qmac.model import InputError
from qmac.model.network import Plan, Samples, load_network, run_network, run_plan
from tests.model.network.onnx.builder import Graph, cnn, quantized, transformer


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """A QDQ file, its inputs and its output."""
    path, [x] = quantized(tmp_path_factory.mktemp("onnx"), cnn, "QDQ")
    return path, x, run_network(path, x).output


@pytest.fixture
def split(sample, tmp_path):
    """The same file, in a folder of its own, with its weights in `weights.bin`."""
    (tmp_path / "model").mkdir()
    path = tmp_path / "model" / "split.onnx"
    settings = {"location": "weights.bin", "size_threshold": 0}
    onnx.save(onnx.load(sample[0]), path, save_as_external_data=True, **settings)
    return path


def set_entries(path, key, value):
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        for entry in tensor.external_data:
            if entry.key == key:
                entry.value = value
    path.write_bytes(model.SerializeToString())


def refusal(path, *inputs):
    with pytest.raises(InputError) as caught:
        run_network(path, *inputs) if inputs else Plan(path)
    return str(caught.value)


def test_external_data(sample, split):
    np.testing.assert_array_equal(run_network(split, sample[1]).output, sample[2])


def test_external_data_in_a_download_cache(sample, split, tmp_path):
    (tmp_path / "blobs").mkdir()
    for number, file in enumerate(list(split.parent.iterdir())):
        file.symlink_to(file.rename(tmp_path / "blobs" / str(number)))
    np.testing.assert_array_equal(run_network(split, sample[1]).output, sample[2])


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_external_data_stays_inside_the_folder(split, tmp_path, way):
    outside = split.with_name("weights.bin").rename(tmp_path / "weights.bin")
    if way == "link":
        split.with_name("weights.bin").symlink_to(outside)
    else:
        set_entries(split, "location", "../weights.bin" if way == "relative" else str(outside))
    assert "outside the model's folder" in refusal(split)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("location", "lost.bin", "'lost.bin', but there is no such file"),
        ("length", str(1 << 40), "but that file has"),
        ("offset", "-1", "but that file has"),
        ("offset", "ten", "cannot be used"),
    ],
)
def test_external_data_that_is_not_there(split, key, value, cause):
    set_entries(split, key, value)
    assert cause in refusal(split)


def test_an_oversized_file_is_not_read(tmp_path):
    with (tmp_path / "huge.onnx").open("wb") as file:
        file.truncate(3 << 29)
    assert "the limit is 1,073,741,824" in refusal(tmp_path / "huge.onnx")


@pytest.mark.parametrize("keep", [1, 100, -1])
def test_a_file_cut_short(sample, tmp_path, keep):
    (tmp_path / "cut.onnx").write_bytes(sample[0].read_bytes()[:keep])
    assert "not a whole .onnx file" in refusal(tmp_path / "cut.onnx")


def test_a_damaged_file_runs_or_is_refused(sample, tmp_path):
    rng, whole, refused = np.random.default_rng(0), np.fromfile(sample[0], np.uint8), 0
    for _ in range(40):
        damaged = whole.copy()
        damaged[rng.integers(len(whole))] = rng.integers(256)
        damaged.tofile(tmp_path / "damaged.onnx")
        try:
            run_network(tmp_path / "damaged.onnx", sample[1][:1])
        except InputError:
            refused += 1
    assert 0 < refused < 40


def test_a_small_file_that_asks_for_a_huge_tensor(tmp_path):
    g = Graph()
    y = g.Expand(g.QuantizeLinear(g.input([1, 1]), np.float32(1)), [1 << 17, 1 << 17])
    assert "Expand" in refusal(g.save(tmp_path / "a.onnx", y), np.ones((1, 1)))


def test_a_float_model_is_sent_to_the_quantizer(sample):
    message = refusal(sample[0].with_name("float.onnx"))
    assert "float model" in message
    assert "onnxruntime.quantization.quantize_static" in message


def test_a_model_with_only_its_weights_quantized_is_a_float_model(tmp_path):
    g = Graph()
    y = g.MatMul(g.input([1, 4]), g.DequantizeLinear(g.codes("int8", 4, 4), np.float32(0.1)))
    assert "only its weights" in refusal(g.save(tmp_path / "a.onnx", y))


def test_an_unknown_operator_is_named(tmp_path):
    g = Graph()
    y = g.Novel(g.QuantizeLinear(g.input([1, 4]), np.float32(1)), domain="com.microsoft")
    assert "Novel" in refusal(g.save(tmp_path / "a.onnx", y))


def test_a_token_past_the_vocabulary_is_named(tmp_path):
    g = Graph()
    y = g.QuantizeLinear(g.Gather(g.weights(5, 4), g.input(["N", "T"], "int64")), np.float32(1))
    message = refusal(g.save(tmp_path / "a.onnx", y), np.array([[1, 77]]))
    assert "Gather" in message
    assert "77" in message


def test_only_foreign_operators_need_the_runtime(tmp_path, monkeypatch):
    g, x = Graph(), np.float32([[1, 2, 3]])
    sums = g.MatMulInteger(g.QuantizeLinear(g.input([1, 3]), np.float32(1)), np.ones((3, 1), "i1"))
    ours = g.save(tmp_path / "ours.onnx", sums)
    mixed = g.save(tmp_path / "mixed.onnx", g.Neg(sums))
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert run_network(ours, x).output.tolist() == [[6]]
    assert "Neg" in refusal(mixed)
    assert "pip install onnx onnxruntime" in refusal(mixed)
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "pip install onnx onnxruntime" in refusal(ours)


def test_a_network_and_its_plan_go_to_a_worker(tmp_path):
    path, inputs = quantized(tmp_path, transformer, "dynamic")
    plan = Plan(load_network(path))
    samples = Samples(plan.network, inputs)
    expected = run_plan(plan, samples).output
    np.testing.assert_array_equal(
        run_plan(pickle.loads(pickle.dumps(plan)), samples).output, expected
    )
