"""Compiled networks and their driver, on a real RISC-V core beside the NPU on Verilator."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import pythondata_cpu_picorv32

from qmac.model import Requantization
from qmac.model.network import Plan, digits, run_network
from qmac.model.network.ops.mac_layers import Depthwise
from qmac.model.network.ops.pooling import Mean
from qmac.model.network.windows import Slide, Window
from qmac.rtl.npu.build import NpuBuild
from qmac.rtl.npu.registers import Cause
from qmac.sim.engines.npu.system import AXI_MEMORY
from qmac.sim.firmware import c_files, compile_network
from qmac.sim.tools.design import Design
from qmac.sim.tools.programs import require
from qmac.sim.tools.verilator import compile_harness
from qmac.sim.tools.verilog import generate_npu
from tests.model.network.onnx.builder import quantized
from tests.shared import SHARED, needs_shared
from tests.sim.firmware.networks import Made, every_kind_of_step

pytestmark = pytest.mark.firmware

SOC = Path(__file__).with_name("soc")
GCC = "-march=rv32im -mabi=ilp32 -O2 -std=c99 -pedantic -Wall -Wextra -Werror -ffreestanding"
# This PicoRV32 has no fence instruction, and needs none.
BARRIER = '-DQMAC_BARRIER()=__asm__ volatile("":::"memory")'


class Ending(NamedTuple):
    result: str
    sent: bytes
    cause: int
    cycles: int
    interrupts: int


@pytest.fixture(scope="module")
def soc():
    core = Path(pythondata_cpu_picorv32.data_file("picorv32.v"))
    design = Design((SOC / "soc.v", core, generate_npu(NpuBuild())), "soc")
    return compile_harness(design, SOC / "harness.cpp", header=AXI_MEMORY.read_text())


@pytest.fixture
def boot(soc, qmac):
    def boot(*inputs, **settings):
        """Build the firmware around net.c in the current folder, and run it on these samples."""
        content = b"".join(x.tobytes() for sample in zip(*inputs, strict=True) for x in sample)
        Path("samples.h").write_text(
            f"static const uint8_t samples[] = {{{str([*content])[1:-1]}}};\n"
        )
        defaults = {"SLEEPS": 0, "GIVES_UP": 0, "HAS_MAXIMUM": 0, "BUS_BASE": 1 << 31}
        settings = defaults | settings | {"SAMPLES": len(inputs[0])}
        command = [require("riscv64-unknown-elf-gcc"), *GCC.split(), BARRIER, "-I.", "-nostdlib"]
        command += [f"-D{name}={value}" for name, value in settings.items()]
        command += [
            "-T",
            SOC / "link.ld",
            SOC / "start.S",
            SOC / "main.c",
            "net.c",
            "qmac_driver.c",
        ]
        subprocess.run([*command, "-lgcc", "-Wl,--no-warn-rwx-segments"], check=True)
        subprocess.run([require("riscv64-unknown-elf-objcopy"), "-Obinary", "a.out"], check=True)
        ran = subprocess.run(soc, input=Path("a.out").read_bytes(), capture_output=True)
        assert not ran.stderr
        results = re.findall(r"^  QMAC_(\w+)", Path("qmac_driver.h").read_text(), re.MULTILINE)
        report = np.frombuffer(ran.stdout[-12:], "<u4").tolist()
        return Ending(results[ran.returncode], ran.stdout[:-12], *report)

    return boot


def by_sample(*tensors):
    return b"".join(y.tobytes() for sample in zip(*tensors, strict=True) for y in sample)


@needs_shared
@pytest.mark.parametrize("sleeps", [0, 1], ids=["polling", "interrupt"])
def test_the_keyword_logits_equal_tflite_micros(qmac, boot, sleeps):
    stem = SHARED / "networks/kws_ds_cnn"
    qmac("compile", f"{stem}.tflite", "-o", ".", "--name", "net")
    x, recorded = np.load(f"{stem}.input.npy"), np.load(f"{stem}.tflite-micro.npz")
    ending = boot(x, SLEEPS=sleeps)
    assert ending.result == "OK"
    assert ending.sent == by_sample(recorded["output"], recorded["t33"])
    assert ending.interrupts == sleeps * len(x)
    assert 0 < ending.cycles <= 65_000


@needs_shared
@pytest.mark.parametrize("name", ["ad_autoencoder", "ic_resnet8", "sww_streaming", "vww_mobilenet"])
def test_the_other_networks_equal_tflite_micro(qmac, boot, name):
    stem = SHARED / "networks" / name
    qmac("compile", f"{stem}.tflite", "-o", ".", "--name", "net")
    expected = np.load(f"{stem}.tflite-micro.npz")["output"][0].tobytes()
    assert boot(np.load(f"{stem}.input.npy")[:1]).sent[: len(expected)] == expected


def test_the_digits_from_floats(qmac, boot):
    qmac("compile", "-o", ".", "--name", "net")
    classifier = digits()
    x = classifier.samples[:30].astype(np.float32)
    x[0].flat[:5] = np.nan, np.inf, -np.inf, -0.0, 1e-42
    run = run_network(classifier.network, x)
    assert boot(x).sent == by_sample(run.outputs[0], run.tensors[run.layers[-2].tensor])


def test_an_onnx_network(qmac, boot, tmp_path):
    def two_layers(g):
        x = g.Relu(g.conv(g.input(["n", 3, 7, 6]), 5, 3, 3, 3, pads=[1, 0, 1, 2]))
        return [g.conv(x, 4, 5, 2, 2, strides=[2, 1])], [(3, 7, 6)]

    path, [x] = quantized(tmp_path, two_layers, "QDQ", per_channel=True)
    qmac("compile", path, "-o", ".", "--name", "net")
    assert boot(x).sent == run_network(path, x).outputs[0].tobytes()


def test_a_layer_that_runs_in_slices_through_scratch_memory(boot):
    rng, network = np.random.default_rng(0), Made((1, 3, 10, 1280))
    window = Window(*[Slide(3, before=1, after=1)] * 2)
    w, output = rng.integers(-128, 128, (3, 3, 1280), np.int8), Requantization(1 << 30, 38)
    y = network.add(Depthwise(w=w, window=window, output=output), *network.inputs)
    network.outputs = (network.add(Mean((0, 1), True, 0, Requantization(1 << 30, 33)), y),)
    program = compile_network(Plan(network), NpuBuild())
    assert len(program.commands) > 6
    for name, text in c_files(program, "net").items():
        Path(name).write_text(text)
    x = rng.integers(-128, 128, (1, 3, 10, 1280), np.int8)
    assert boot(x).sent == run_network(network, x).outputs[0].tobytes()


def test_every_kind_of_step(boot):
    network, inputs = every_kind_of_step()
    for name, text in c_files(compile_network(Plan(network), NpuBuild()), "net").items():
        Path(name).write_text(text)
    assert boot(*inputs).result == "NEEDS_APPLICATION"
    ending = boot(*inputs, HAS_MAXIMUM=1, SLEEPS=1)
    assert ending.sent == by_sample(*run_network(network, inputs).outputs)


@pytest.mark.parametrize(
    ("flags", "settings", "result", "cause"),
    [
        ("--rows 4", {}, "WRONG_SIZES", Cause.NONE),
        ("--buffer-kib 32", {}, "WRONG_SIZES", Cause.NONE),
        ("", {"BUS_BASE": (1 << 31) + 64}, "BAD_ADDRESS", Cause.NONE),
        ("", {"BUS_BASE": 1 << 30}, "STOPPED", Cause.READ_ERROR),
        ("", {"SLEEPS": 1, "GIVES_UP": 1}, "STOPPED", Cause.ABORTED),
    ],
)
def test_the_driver_names_what_went_wrong(qmac, boot, flags, settings, result, cause):
    qmac("compile", "-o", ".", "--name", "net", *flags.split())
    assert boot(np.zeros((1, 64), np.float32), **settings)[:3] == (result, b"", cause)


def test_the_driver_refuses_another_version(qmac, boot):
    qmac("compile", "-o", ".", "--name", "net")
    Path("net.c").write_text(re.sub(r"\.version = \d+", ".version = 0", Path("net.c").read_text()))
    assert boot(np.zeros((1, 64), np.float32)).result == "WRONG_VERSION"
