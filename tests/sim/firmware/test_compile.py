"""`qmac compile`, short of running what it writes."""

import subprocess
from dataclasses import replace
from pathlib import Path

from qmac.model.network import Plan
from qmac.model.network.ops import movement
from qmac.model.network.ops.elementwise import Extreme
from qmac.rtl.npu.build import NpuBuild
from qmac.sim.firmware import c_files, compile_network
from tests.sim.firmware.networks import Made


def test_it_says_what_is_left_to_the_processor(qmac):
    assert "done by the driver: QUANTIZE, SOFTMAX." in qmac("compile", "-o", "c").stdout
    report = qmac.json("compile", "-o", "c")
    assert {layer["on"] for layer in report["layers"] if "FULLY" in layer["operator"]} == {"NPU"}
    flags = "-std=c99 -pedantic -Wall -Wextra -Wconversion -Werror -ffreestanding -fsyntax-only"
    subprocess.run(["cc", *flags.split(), "c/digits.c", "c/qmac_driver.c"], check=True)


def test_someone_elses_file_is_never_replaced(qmac):
    Path("digits.c").write_text("int mine;")
    assert "not written by qmac" in qmac.refusal("compile", "-o", ".")
    assert [file.name for file in Path().iterdir()] == ["digits.c"]


def test_a_name_that_c_cannot_take(qmac):
    for name in ("9lives", "a b", "../a", "qmac_driver"):
        assert "cannot name a network" in qmac.refusal("compile", "-o", ".", "--name", name)


def test_moves_that_cancel_cost_nothing():
    network = Made((2, 3))
    turned = network.add(movement.Transpose((1, 0)), *network.inputs)
    network.outputs = (network.add(movement.Transpose((1, 0)), turned),)
    program = compile_network(Plan(network), NpuBuild())
    assert (program.steps, program.outputs[0].place) == ([], program.inputs[0].place)


def test_an_operators_name_stays_text():
    network = Made((2,), (2,))
    network.outputs = (network.add(Extreme(larger=True), *network.inputs),)
    network.made[0] = replace(network.made[0], kind='"*/??/\n')
    text = c_files(compile_network(Plan(network), NpuBuild()), "net")["net.c"]
    assert r'.kind = "\042\052\057\077\077\057\012"' in text
