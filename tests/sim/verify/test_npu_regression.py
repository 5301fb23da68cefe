"""The NPU in the regression: a planted fault is found, shrunk, saved and read back."""

import numpy as np
import pytest

from qmac.sim.engines.npu import engine
from qmac.sim.tools.design import Design
from qmac.sim.verify.regression.npu import NPU_TARGETS
from qmac.sim.verify.regression.saved import SavedFailure
from qmac.sim.verify.regression.shrinking import shrink
from qmac.sim.verify.regression.target import Simulation

pytestmark = pytest.mark.slow


def test_a_fault_in_the_strobes_is_found_and_replayed(monkeypatch, tmp_path):
    target = NPU_TARGETS[-1]
    design = engine.design_of(target.build)
    head, found, rest = design.sources[0].read_text().partition("wstrb <= ")
    assert found
    (tmp_path / "wrong.v").write_text(f"{head}wstrb <= 16'h8 | {rest}")
    monkeypatch.setattr(engine, "design_of", lambda _: Design((tmp_path / "wrong.v",), design.top))

    with target.runner(Simulation("verilator")) as runner:
        trials = (target.trial(np.random.default_rng(seed), seed) for seed in range(9))
        trial = next(trial for trial in trials if runner.attempt(trial).failure)
        small = shrink(trial, lambda trial: bool(runner.attempt(trial).failure), lambda: True)
        assert len(small.jobs) == 1
        assert not small.traffic.stall
        cause = runner.attempt(small).failure.cause
        SavedFailure(small, cause, "verilator", (), 0, 0).save(tmp_path / "case.npz")
        assert runner.attempt(SavedFailure.load(tmp_path / "case.npz").trial).failure.cause == cause
