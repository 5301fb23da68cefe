"""The regression notices a `tvalid` that waits for `tready`, though every value is right."""

import pytest

from qmac.model import Requantization, RequantizeJob
from qmac.rtl.ports import Build, Top
from qmac.sim.engines import RtlEngine
from qmac.sim.tools.verilog import generate
from qmac.sim.verify.regression.streams.attempts import StreamRunner
from qmac.sim.verify.regression.streams.target import StreamTarget
from qmac.sim.verify.regression.target import Trial
from qmac.tb import Traffic

TARGET = StreamTarget.pinned(Top.REQUANTIZER, Build(lanes=1))


@pytest.mark.parametrize("waits", [False, True])
def test_the_first_beat_is_offered_to_a_stalled_sink(waits, tmp_path):
    text = generate(TARGET.top, TARGET.build).read_text()
    file = tmp_path / "requantizer.v"
    file.write_text(text.replace("!o_valid || o_ready", "o_ready") if waits else text)
    job = RequantizeJob([1, 2, 3], Requantization(1, 0))
    trials = [Trial(TARGET, [job], Traffic(0.7, seed, ("m_axis_y",))) for seed in range(4)]
    with RtlEngine("icarus", TARGET.build, rtl=(file,)) as engine:
        failures = [StreamRunner(engine, TARGET.top).attempt(trial).failure for trial in trials]
    causes = {failure.cause for failure in failures if failure}
    assert causes == (
        {"the requantizer did not offer a stalled sink its beat on time"} if waits else set()
    )
