"""Files and inputs: the forms that are taken, and the refusal of the rest."""

import subprocess
import sys

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from qmac.model import PROFILES, InputError, get_profile
from qmac.model.network import (
    Plan,
    Samples,
    digits,
    load_network,
    parse_network,
    run_network,
    run_plan,
)
from qmac.sim.verify.isolation import crash_of
from tests.model.network.builder import VALID, Builder
from tests.model.network.layers import convolution, dense
from tests.model.network.runtimes import random_codes

X, W, BIAS, Y = range(4)


def refusal(net):
    with pytest.raises(InputError) as caught:
        Plan(net.file(), profile="tflite-micro")
    return str(caught.value)


@pytest.mark.parametrize(
    ("place", "field", "value", "cause"),
    [
        (lambda g: g.tensors[Y], "shape", [1, 7, 6, 4], "gives shape (1, 7, 6, 5)"),
        (lambda g: g.tensors[X], "shape", [1, 7, 6, 4], "do not suit 4 input channels"),
        (lambda g: g.tensors[X], "shape", [7, 6, 3], "must have 4 axes"),
        (lambda g: g.tensors[X], "shape", [-2, 7, 6, 3], "known size"),
        (lambda g: g.tensors[X], "shape", [1, 1 << 20, 1 << 20, 3], "the limit"),
        (lambda g: g.tensors[X], "quantization", None, "has no scale"),
        (lambda g: g.tensors[W], "shape", [5, 3, 3, 4], "needs 180 bytes"),
        (lambda g: g.tensors[W], "buffer", 0, "which nothing has written"),
        (lambda g: g.tensors[W], "sparsity", schema.SparsityParametersT(), "sparse"),
        (lambda g: g.tensors[W].quantization, "quantizedDimension", 3, "each output channel"),
        (lambda g: g.tensors[Y].quantization, "scale", [0.0], "tensor 3 ('t3'): scale"),
        (lambda g: g.tensors[Y].quantization, "zeroPoint", [200], "outside -128..127"),
        (lambda g: g.operators[0], "inputs", [X], "input 1 is missing"),
        (lambda g: g.operators[0].builtinOptions, "strideW", 0, "must be positive"),
        (lambda g: g.operators[0].builtinOptions, "dilationHFactor", 1 << 30, "the limit"),
    ],
)
def test_a_faulty_layer_is_refused(place, field, value, cause):
    net = convolution()
    setattr(place(net.graph), field, value)
    assert cause in refusal(net)


def test_a_window_larger_than_the_image_is_refused():
    net = convolution((1, 2, 2, 1))
    net.graph.operators[0].builtinOptions.padding = VALID
    assert "spans 3 cells" in refusal(net)


@pytest.mark.parametrize(
    ("kind", "constants", "y", "cause"),
    [
        ("RESHAPE", [[7]], ((7,), 1), "cannot become"),
        ("TRANSPOSE", [[0, 0]], ((2, 3), 1), "no order"),
        ("TRANSPOSE", [[1, 0]], ((2, 3), 1), "gives shape (3, 2)"),
        ("MEAN", [[2]], ((2,), 1), "no axis 2"),
        ("PAD", [[[0, -1], [0, 0]]], ((1, 3), 1), "0 or more"),
        ("STRIDED_SLICE", [[0], [1], [0]], ((1, 3), 1), "no stride of 0"),
    ],
)
def test_other_faulty_operators_are_refused(kind, constants, y, cause):
    net = Builder()
    net.operator(kind, [net.input((2, 3), 1), *map(net.constant, constants)], net.tensor(*y))
    assert f"layer 0 ({kind})" in refusal(net)
    assert cause in refusal(net)


def test_profiles_that_are_not_modelled_are_refused():
    network, changed = parse_network(dense().file()), get_profile("litert").override("single")
    for profile in [*PROFILES.keys() - set(network.profiles), changed]:
        with pytest.raises(InputError, match="cannot run a network"):
            Plan(network, profile=profile)


def test_a_file_cut_anywhere_is_refused():
    file = dense(depth=2, x_shape=(1, 2), channels=2).file()
    for length in range(len(file)):
        with pytest.raises(InputError):
            parse_network(file[:length])


def test_a_damaged_file_runs_or_is_refused():
    file, rng, refused = convolution((1, 3, 3, 1), multiplier=2).file(), np.random.default_rng(0), 0
    for place in range(len(file)):
        damaged = bytearray(file)
        damaged[place] ^= int(rng.choice([1, 4, 128, 255]))
        try:
            network = parse_network(bytes(damaged))
            network.crash_of = crash_of
            Plan(network)
        except InputError:
            refused += 1
    assert refused > len(file) // 3


def test_buffers_may_lie_behind_the_flatbuffer(tmp_path):
    net, x = dense(), random_codes(np.random.default_rng(0), (2, 20))
    expected = run_network(parse_network(net.file()), x).output
    buffer = net.model.buffers[net.graph.tensors[W].buffer]
    weights, buffer.data = buffer.data.tobytes(), None
    buffer.offset, buffer.size = 4096, len(weights)
    file = net.file().ljust(4096, b"\0") + weights
    (tmp_path / "é model.tflite").write_bytes(file)
    np.testing.assert_array_equal(
        run_network(load_network(tmp_path / "é model.tflite"), x).output, expected
    )
    with pytest.raises(InputError, match="truncated"):
        parse_network(file[:-1])


C_ARRAYS = {
    "xxd": "unsigned char m[] = {{\n  {hex}\n}};\nunsigned int m_len = {size};\n",
    "commented": (
        '/* A {{ in a comment */\r\n#include "m.h"\r\nconst int shape[] = {{1, 20}};\r\n'
        'const char *url = "a//b";\r\nnamespace n {{ alignas(16) const uint8_t m[{size}] '
        "DATA_ALIGN = {{ // 0x01\r\n{hex}, }}; }}"
    ),
    "signed decimals": "const signed char m[]{{{signed}}};",
    "strings": 'const unsigned char m[] =\n"{string}"\n"";',
}


def as_c(style, file):
    return C_ARRAYS[style].format(
        hex=", ".join(map(hex, file)),
        signed=",".join(map(str, np.frombuffer(file, np.int8))),
        string="".join(f"\\x{byte:02x}" for byte in file),
        size=len(file),
    )


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("style", C_ARRAYS)
def test_a_model_may_be_a_c_array(style, newline, tmp_path):
    (tmp_path / "model.cc").write_text(as_c(style, dense().file()), "utf-8", newline=newline)
    assert load_network(tmp_path / "model.cc").contents == dense().file()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[:900], "its array does not end"),
        (lambda text: text * 2, "holds 2 models"),
        (lambda text: text.replace("\n}", ", 0x100}"), "'0x100', which is no byte"),
        (lambda text: text.replace("0x0, 0x0, 0x0, 0x0, ", "", 1), "gives a length of"),
        (lambda text: "int a[] = {1, 2};", "holds no C array of one"),
        (lambda text: "version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        (lambda text: "PK\x03\x04", "zip archive"),
        (lambda text: "", "empty"),
    ],
)
def test_other_files_are_refused_by_name(change, cause, tmp_path):
    (tmp_path / "model.h").write_text(change(as_c("xxd", dense().file())))
    with pytest.raises(InputError, match=cause):
        load_network(tmp_path / "model.h")


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.tflite").open("wb") as file:
        file.truncate(1 << 33)
    with pytest.raises(InputError, match="limit of 2 GiB"):
        load_network(tmp_path / "huge.tflite")


def test_python_calls_do_what_was_plainly_meant(tmp_path):
    file, path = dense().file(), tmp_path / "m.tflite"
    path.write_bytes(file)
    x = random_codes(np.random.default_rng(0), (2, 20))
    expected = run_network(parse_network(file), x).output
    for network, inputs in [(str(path), x), (path, x.tolist()), (file, {"t0": x})]:
        np.testing.assert_array_equal(run_network(network, inputs).output, expected, strict=True)
    np.testing.assert_array_equal(run_plan(Plan(path), x).output, expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda file, x: run_network(None, x),
        lambda file, x: run_network("missing.tflite", x),
        lambda file, x: run_network(file, "x.npy"),
        lambda file, x: run_network(file, [200] * 20),
        lambda file, x: run_network(file, [0.5] * 20),
        lambda file, x: run_network(file, {"other": x}),
        lambda file, x: run_network(file, x, engine="verilator"),
        lambda file, x: run_network(file, x, acc_bits=16.5),
        lambda file, x: run_network(file, x, profile=3),
        lambda file, x: run_network(file, x, reals="no"),
        lambda file, x: run_plan(file, x),
        lambda file, x: run_plan(Plan(file), Samples(*digits()[:2])),
        lambda file, x: load_network(file),
        lambda file, x: parse_network("m.tflite"),
    ],
)
def test_a_wrong_argument_is_an_input_error(call):
    with pytest.raises(InputError):
        call(dense().file(), np.zeros(20, np.int8))


@pytest.mark.parametrize(
    ("declared", "given", "output"),
    [
        ((1, 20), (20,), (1, 11)),
        ((1, 20), (3, 20), (3, 11)),
        ((1, 20), (3, 1, 20), (3, 11)),
        ((20,), (3, 20), (3, 11)),
        ((1, 2, 20), (3, 2, 20), (3, 2, 11)),
        ((4, 20), (4, 20), (4, 11)),
        ((4, 20), (8, 20), (8, 11)),
        ((4, 20), (3, 4, 20), (3, 4, 11)),
    ],
)
def test_samples_lie_on_axis_0(declared, given, output):
    x = random_codes(np.random.default_rng(0), given)
    rows = run_network(parse_network(dense().file()), x.reshape(-1, 20)).output
    run = run_network(parse_network(dense(declared).file()), x)
    np.testing.assert_array_equal(run.output, rows.reshape(output), strict=True)


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (np.zeros((3, 21), np.int8), r"has shape \(3, 21\), but tensor 0"),
        (np.zeros((20, 4), np.int8), "has shape"),
        (np.zeros((6, 20), np.int8), "has shape"),
        (np.zeros((0, 20), np.int8), "no samples"),
        (np.zeros((4, 20), np.uint8), "is uint8, but tensor 0"),
        (np.zeros((4, 20), np.float32), "reals=True"),
        (np.zeros((4, 20), bool), "real numbers"),
    ],
)
def test_a_wrong_input_is_refused(x, cause):
    with pytest.raises(InputError, match=cause):
        run_network(parse_network(dense((4, 20)).file()), x)


def test_reading_imports_few_of_the_schemas_tables_and_leaves_the_package_whole():
    script = """if True:
        import sys
        from qmac.model.network import digits
        digits()
        assert sum(name.startswith("tflite.") for name in sys.modules) < 30
        import tflite
        assert tflite.Model.GetRootAs and tflite.AbsOptions.GetRootAs
    """
    subprocess.run([sys.executable, "-c", script], check=True)
