"""A running simulator with the NPU, a memory and a processor in it."""

import os
from pathlib import Path

from ....rtl.npu.build import MODULE, NpuBuild
from ....rtl.npu.registers import REGISTERS, Cause
from ....tb.npu.image import Image
from ....tb.npu.protocol import CHANNELS, Ending, NpuReply, NpuRequest
from ....tb.npu.rough_cycles import most_cycles
from ...tools import verilator
from ...tools.design import Design
from ...tools.errors import SimulationError
from ...tools.launch import Launch, cocotb_launch
from ...tools.verilog import generate_npu
from ..session import Session

AXI_MEMORY = Path(__file__).with_name("axi_memory.h")
_HARNESS = Path(__file__).with_name("system.cpp")
_RESULTS = ("status", "completed", "cycles", "overflows", "acc_overflows")
_TOGETHER = [
    sum(1 << CHANNELS.index(name) for name in names) for names in (("ar", "r"), ("aw", "w"), ("b",))
]
# The system notices an NPU that never finishes. These catch one that stops time itself.
_BASE_SECONDS = 60
_SECONDS_PER_CLOCK = 0.05


def design_of(build: NpuBuild) -> Design:
    return Design((generate_npu(build),), MODULE)


def launch_system(design: Design, simulator: str, waves: bool = False) -> Launch:
    if simulator == "icarus":
        return cocotb_launch(design, simulator, "qmac.tb.npu.server", {}, waves)
    header = AXI_MEMORY.read_text("utf-8")
    return Launch(
        [verilator.compile_harness(design, _HARNESS, waves, header=header)], dict(os.environ)
    )


class NpuSession(Session):
    """Each run starts from a reset, with a memory of its own."""

    def __init__(self, launch: Launch, build: NpuBuild) -> None:
        super().__init__(launch)
        self.build = build

    def run(self, image: Image, latency: int, stalls: bytes = b"\0", limit: int = 0) -> Ending:
        """Run the image's commands, under `stalls` as an `NpuRequest` has them.

        The NPU has hung if it takes `limit` clocks: by default, many times what it should take.
        """
        most = sum(
            layer.images * most_cycles(loops, self.build, latency)
            for layer in image.layers
            for loops in layer.plan.each_image
        )
        # At worst, a transfer waits for a clock on which its address and its data may both move.
        unstalled = min(sum(not stall & both for stall in stalls) for both in _TOGETHER)
        limit = limit or (most + latency) * len(stalls) // unstalled
        reply = self._start(image, latency, stalls, limit)
        status, completed, *counters = reply.words
        if not reply.interrupted:
            raise SimulationError(
                f"the NPU hung in command {completed}: no interrupt in {limit:,} clocks"
            )
        cycles, overflows, acc_overflows = counters
        return Ending(
            Cause(REGISTERS["status"].unpack(status)["cause"]),
            completed,
            cycles,
            overflows,
            acc_overflows,
            reply.beats_read * self.build.bus_bytes,
            reply.beats_written * self.build.bus_bytes,
            reply.memory,
        )

    def cut_short(self, image: Image, latency: int, stalls: bytes, clocks: int) -> bool:
        """Leave a run after `clocks`, for the next one to reset. Say whether it was under way."""
        return bool(
            REGISTERS["status"].unpack(self._start(image, latency, stalls, clocks).words[0])["busy"]
        )

    def _start(self, image: Image, latency: int, stalls: bytes, limit: int) -> NpuReply:
        writes = {
            "interrupt": REGISTERS["interrupt"].pack(enable=1),
            "commands": image.commands_address,
            "count": image.count,
            "control": REGISTERS["control"].pack(start=1),
        }
        offsets = [(REGISTERS[name].offset, word) for name, word in writes.items()]
        reads = [REGISTERS[name].offset for name in _RESULTS]
        request = NpuRequest(image.base, latency, limit, image.memory, stalls, offsets, reads)
        try:
            with self._watched(_BASE_SECONDS + _SECONDS_PER_CLOCK * request.limit):
                request.write(self._requests)
                self._requests.flush()
                return NpuReply.read(self._replies, len(request.reads))
        except BaseException:
            self._process.kill()  # it may be in the middle of a request
            self.stop()
            raise
