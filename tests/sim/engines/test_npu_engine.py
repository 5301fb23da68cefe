"""The NPU as an engine: its answers, its cycles, and the estimate of them."""

from dataclasses import replace

import numpy as np
import pytest

from qmac.model import Format, InputError, MatmulJob, Requantization, RequantizeJob
from qmac.model.network import run_network
from qmac.rtl.npu.commands import COMMAND, COMMAND_BYTES, offsets
from qmac.rtl.npu.registers import Cause
from qmac.sim.engines.npu import NpuEngine
from qmac.sim.verify.regression.npu import NPU_TARGETS, NpuRunner
from qmac.sim.verify.regression.target import Trial
from qmac.tb import Traffic
from qmac.tb.npu import estimate
from qmac.tb.npu.layer_jobs import LayerJob, lay_out
from qmac.tb.npu.packing import struct_type
from qmac.tb.npu.stimulus import random_call, random_jobs
from qmac.tb.stimulus.random_jobs import random_matmul_job
from tests.shared import SHARED, needs_shared

SMALL = NPU_TARGETS[-1]
MOST_CYCLES = {
    "ic_resnet8": 225_000,
    "kws_ds_cnn": 65_000,
    "vww_mobilenet": 175_000,
    "sww_streaming": 24_000,
    "ad_autoencoder": 41_000,
}


@pytest.fixture(scope="module")
def default():
    with NpuEngine("verilator") as engine:
        yield engine


def test_a_matmul_and_the_memory_behind_it():
    job = random_matmul_job(np.random.default_rng(1), (3, 5, 4), SMALL.build.array.acc_bits)
    with NpuEngine("icarus", SMALL.build) as engine:
        [near] = engine.run([job])
        engine.memory_latency = 132
        [far] = engine.run([job])
    engine.scoreboard.require_agreement()
    assert far.cycles - near.cycles == 3 * 100  # the command, the operands, and the last write
    estimated = estimate.matmul_cycles(3, 5, 4, SMALL.build, job.output is None)
    assert estimated == pytest.approx(near.cycles, abs=3)
    assert near.bytes_read >= COMMAND_BYTES + job.x.size + job.w.size
    assert near.bytes_written >= near.y.nbytes


def test_what_it_cannot_run_is_refused():
    engine, wide = NpuEngine("icarus"), Requantization(1, 0, format=Format(16))
    for job, message in (
        (MatmulJob([[1]], [[1]], output=wide), "codes are bytes"),
        (MatmulJob([[1]], [[1]], output=Requantization(1, 0, method="float64")), "float64"),
        (RequantizeJob([1], wide), "runs matmuls"),
    ):
        with pytest.raises(InputError, match=message):
            engine.run([job])
    with pytest.raises(InputError, match="memory_latency"):
        NpuEngine(memory_latency=0)


@pytest.mark.slow
def test_both_simulators_keep_the_same_time():
    jobs = random_jobs(np.random.default_rng(2), SMALL.build, most_cycles=800)
    attempts = []
    for simulator in ("icarus", "verilator"):
        with NpuEngine(simulator, SMALL.build) as engine:
            attempts.append(
                NpuRunner(engine).attempt(Trial(SMALL, jobs, Traffic(0.3, 1, None, 4, 99)))
            )
    assert not attempts[0].failure
    assert attempts[0] == attempts[1]


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize("name", MOST_CYCLES)
def test_a_network_is_exact_within_its_cycles_and_as_estimated(name, default):
    x = np.load(SHARED / f"networks/{name}.input.npy")[:1]
    run = run_network(SHARED / f"networks/{name}.tflite", x, engine=default)
    assert run.mismatch is None
    assert {layer.operator for layer in run.layers if not layer.cycles} <= {"RESHAPE", "SOFTMAX"}
    layers = [layer for layer in run.layers if layer.cycles]
    cycles = sum(layer.cycles for layer in layers)
    assert cycles <= MOST_CYCLES[name]
    assert name != "ic_resnet8" or sum(n.bytes_read + n.bytes_written for n in layers) <= 680_000
    estimated = sum(estimate.cycles(w, default.npu) for n in layers for ws in n.work for w in ws)
    assert estimated == pytest.approx(cycles, rel=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(512, 576, 64), (16, 1536, 384), (1, 30_000, 10), (9, 6000, 17)])
def test_a_matmul_larger_than_the_buffers(shape, default):
    [result] = default.run([random_matmul_job(np.random.default_rng(0), shape, raw=False)])
    default.scoreboard.require_agreement()
    assert estimate.matmul_cycles(*shape, default.npu) == pytest.approx(result.cycles, rel=0.05)
    if shape == (512, 576, 64):  # each operand crosses the bus once
        assert result.bytes_read < 1.01 * (512 * 576 + 576 * 64)


@pytest.mark.slow
def test_a_command_with_any_bit_flipped_writes_only_to_the_output_that_it_names(default):
    rng, causes, starts = np.random.default_rng(3), set(), offsets(COMMAND)
    system = default.system(default.npu)
    # High bits of these make a layer that is merely very long.
    long = {
        starts[name] + byte
        for name in ("taps_down", "taps_across", "pixels", "run")
        for byte in (1, 2, 3)
    }
    for bit in range(8 * COMMAND_BYTES):
        image = lay_out([LayerJob(random_call(rng, default.npu, 600), gap=40)], default.npu)
        del image.commands[COMMAND_BYTES:]
        image.commands[bit // 8] ^= 1 << bit % 8
        [command] = np.frombuffer(image.commands, struct_type(COMMAND), 1)
        place = {"address": int(command["output"]), "size": int(command["output_bytes"])}
        image.outputs = [replace(image.outputs[0], **place)]
        if bit // 8 not in long:
            end = system.run(image, 32, limit=2_000_000)
            assert image.first_stray(end.memory) is None
            causes.add(end.cause)
    assert causes == set(Cause) - {Cause.MISALIGNED, Cause.ABORTED}
