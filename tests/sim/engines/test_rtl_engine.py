import os
import signal
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pytest

from qmac.model import (
    Format,
    InputError,
    MatmulJob,
    ModelEngine,
    Quantization,
    QuantizeJob,
    Requantization,
    calibrate,
)
from qmac.model.grouped import GroupedMatmul, run_grouped
from qmac.rtl.ports import Build, Top
from qmac.sim.engines import RtlEngine
from qmac.tb import Traffic, random_matmul_job
from qmac.tb.stimulus.scenarios import random_job
from qmac.tb.streams import packing, playback


def test_both_simulators_keep_the_same_time(icarus, verilator):
    rng = np.random.default_rng(0)
    jobs = [random_job(rng, Top.ACCELERATOR, Build()) for _ in range(6)]
    traffic = Traffic(0.4, seed=3, burst=5, reset_after=70)
    slow, fast = (engine.observe(jobs, traffic=traffic) for engine in (icarus, verilator))
    assert np.array_equal(slow.beat_clocks, fast.beat_clocks)
    assert (slow.streams, slow.at_reset) == (fast.streams, fast.at_reset)
    assert all(counts.gaps and counts.waits for counts in slow.streams.values())


@pytest.mark.parametrize("simulator", ["icarus", "verilator"])
def test_chunks_do_not_show_in_the_timing(simulator, request, monkeypatch):
    engine = request.getfixturevalue(simulator)
    jobs = [random_matmul_job(np.random.default_rng(0), (20, 17, 20))] * 2
    whole = engine.observe(jobs)
    for module in (packing, playback):
        monkeypatch.setattr(module, "CHUNK_BEATS", 8)
    assert np.array_equal(engine.observe(jobs).beat_clocks, whole.beat_clocks)
    engine.scoreboard.require_agreement()


def test_a_reset_on_any_clock_leaves_nothing_behind(verilator):
    jobs = [random_matmul_job(np.random.default_rng(1), (9, 5, 9))]
    for clock in range(80):
        verilator.observe(jobs, traffic=Traffic(reset_after=clock))
    verilator.scoreboard.require_agreement()


def test_a_long_job_streams_in_bounded_memory(verilator):
    job = random_matmul_job(np.random.default_rng(0), (256, 2048, 256))
    verilator.run([MatmulJob([[1]], [[1]])])
    tracemalloc.start()
    verilator.run([job])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < job.macs // 4 // 2  # half of what all its input beats would take
    verilator.scoreboard.require_agreement()


def test_a_32_bit_accumulator_overflows_by_products_alone(verilator):
    x, w = np.full((1, 70_000), 255, np.uint8), np.tile(np.int8([127, -128]), (70_000, 1))
    for overflow in ("saturate", "wrap"):
        [result] = verilator.run([MatmulJob(x, w, bias=[-5, 5], acc_overflow=overflow)])
        assert result.acc_overflowed.all()
    verilator.scoreboard.require_agreement()


def test_the_hardware_follows_the_job():
    r = np.random.default_rng(0).normal(size=(3, 4, 5))
    jobs = [
        MatmulJob([[100, 100, -100]], [[1]] * 3, acc_bits=8),
        QuantizeJob([1000.4], Quantization(1, format=Format(16))),
        QuantizeJob(r, calibrate(r, "zero-point", axis=1)),
    ]
    with RtlEngine("icarus", Build(1, 1, lanes=1)) as engine:
        narrow, wide, per_channel = engine.run(jobs)
    assert (narrow.y, wide.y, per_channel.y.dtype) == (27, 1000, np.int8)
    engine.scoreboard.require_agreement()


PAUSED_IN_MID_RUN = """
import os, signal, threading
import numpy as np
from qmac.model import MatmulJob
from qmac.sim.engines import RtlEngine, session

ones = np.ones((8, 4000), np.int8)
with RtlEngine("icarus") as engine:
    engine.run([MatmulJob(ones[:, :1], ones.T[:1])])
    session._BASE_SECONDS, session._SECONDS_PER_BYTE_IN, session._SECONDS_PER_BEAT_OUT = 4, 0, 0
    threading.Timer(0.1, os.killpg, (0, signal.SIGSTOP)).start()
    print(engine.run([MatmulJob(ones, ones.T)])[0].y.max())
"""


def test_a_pause_is_not_a_hang():
    command = [sys.executable, "-c", PAUSED_IN_MID_RUN]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        time.sleep(4.2)
        os.killpg(process.pid, signal.SIGCONT)
        assert process.communicate()[0].split() == [b"4000"]


def grouped_matmul(groups, m, k, n, **settings):
    rng = np.random.default_rng(k)
    x = rng.integers(0, 256, (groups, m, k), np.uint8)
    w, channels = rng.integers(-128, 128, (k, groups * n), np.int8), groups * n
    output = Requantization.from_scale(rng.uniform(0.001, 0.01, channels))
    zw, bias = rng.integers(-9, 9, channels), rng.integers(-999, 999, channels)
    return GroupedMatmul(x, w, 100, zw, bias, output, **settings)


@pytest.mark.parametrize("sizes", [(3, 9, 4, 11), (5, 1, 30, 1), (1, 8, 2, 8), (2, 17, 300, 16)])
def test_a_grouped_matmul_is_its_groups_back_to_back(verilator, sizes):
    job = grouped_matmul(*sizes)
    whole, parts = run_grouped(verilator, job), verilator.run(job.parts())
    assert np.array_equal(whole.y, np.hstack([part.y for part in parts]))
    assert whole.cycles == sum(part.cycles for part in parts)
    assert verilator.scoreboard.checked == 2 * whole.y.size
    assert np.array_equal(run_grouped(ModelEngine(), job).y, whole.y)


def test_a_wrong_grouped_matmul_is_reported_by_group(verilator, monkeypatch):
    def unpack_one_wrong(*arguments):
        result = packing.unpack(*arguments)
        result.y[1, 7] += 1
        return result

    monkeypatch.setattr(playback, "unpack", unpack_one_wrong)
    run_grouped(verilator, grouped_matmul(3, 2, 4, 5))
    assert verilator.scoreboard.failures.pop().index == (1, 2)


def test_a_grouped_matmul_overflows_as_its_groups_do():
    job = grouped_matmul(3, 4, 9, 2, acc_bits=14)
    first = MatmulJob(job.x[0], job.w[:, :2], 100, job.w_zero_point[:2], job.bias[:2], acc_bits=14)
    assert first.compute().acc_overflowed.any()
    assert np.array_equal(job.compute().accumulators[:, :2], first.compute().y)


@pytest.mark.parametrize(
    "call",
    [
        lambda: RtlEngine(build=(8, 8)),
        lambda: RtlEngine(traffic=0.2),
        lambda: RtlEngine(rtl=[3]),
        lambda: RtlEngine(waves=True),
        lambda: RtlEngine().run(MatmulJob([[1]], [[1]])),
        lambda: RtlEngine().run([np.ones(2)]),
        lambda: Traffic("0.2"),
        lambda: Traffic(0.2, burst=1.5),
    ],
)
def test_a_wrong_type_is_refused(call):
    with pytest.raises(InputError):
        call()
