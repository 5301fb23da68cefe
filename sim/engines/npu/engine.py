"""The NPU as an engine, for matmul jobs and for a network's layers."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from ....model import InputError, Job, MatmulJob, Result
from ....model.arguments import whole_number
from ....model.arrays import Array
from ....model.formats import RequantizeMethod
from ....model.network.offload import LayerResult
from ....model.network.operators import Call, Operator
from ....model.network.ops.mac_layers import MacLayer
from ....rtl.npu.build import MODULE, NpuBuild
from ....rtl.npu.registers import CAUSES, Cause
from ....rtl.ports import Build
from ....tb import Scoreboard
from ....tb.npu import packing
from ....tb.npu.image import Image
from ....tb.npu.protocol import LATENCIES, MEMORY_LATENCY
from ...tools.errors import SimulationError
from ...tools.launch import SIMULATORS, keep_waves
from .system import NpuSession, design_of, launch_system


class NpuEngine:
    """Runs each job or layer as one start of the NPU, from a simulated memory.

    Simulators start when first needed and keep running, so use it in a `with` block or `close`
    it. The hardware follows each layer's accumulator width.
    """

    def __init__(
        self,
        simulator: str = "verilator",
        build: NpuBuild | None = None,
        *,
        memory_latency: int = MEMORY_LATENCY,
        waves: Path | str | None = None,
        progress: Callable[[int, int], object] | None = None,
    ) -> None:
        """`memory_latency` is in clocks, and `waves` is a folder for waveforms.

        `progress` is told how many bytes of a layer's output are done, and how many there are.
        """
        if simulator not in SIMULATORS:
            raise InputError(
                f"unknown simulator {simulator!r}: choose from {', '.join(SIMULATORS)}"
            )
        self.name, self.npu = simulator, build or NpuBuild()
        self.memory_latency = whole_number("memory_latency", memory_latency, LATENCIES)
        self.scoreboard = Scoreboard()
        """It holds the jobs' results to the model's. A network compares its own tensors."""
        self.cycles = self.bytes_read = self.bytes_written = 0
        self.seconds = 0.0
        """Spent to pack and simulate, but not to build or start simulators."""
        self.wave_files: list[Path] = []
        """Filled by `close`."""
        self._waves = None if waves is None else Path(waves)
        self._progress = progress or (lambda done, total: None)
        self._systems: dict[NpuBuild, NpuSession] = {}

    @property
    def build(self) -> Build:
        """The sizes of its array."""
        return self.npu.array

    def run(self, jobs: Iterable[Job]) -> list[Result]:
        """The NPU's values for each matmul.

        It counts overflows but does not mark them. So the flags in a result are the model's, and
        it is an error if the NPU's counts are not theirs.
        """
        return [self._run_job(job) for job in jobs]

    def takes(self, operator: Operator, operands: Sequence[Array]) -> bool:
        return packing.takes(Call(operator, tuple(operands)), self.npu)

    def run_layer(self, operator: Operator, operands: Sequence[Array]) -> LayerResult:
        build = next(iter(self._systems), self.npu)
        if isinstance(operator, MacLayer):
            build = replace(build, array=replace(build.array, acc_bits=operator.acc_bits))
        system = self.system(build)

        started, image = time.perf_counter(), Image()
        layer = packing.pack(Call(operator, tuple(operands)), build, scratch=True)
        output = image.add(layer, operands)
        self._progress(0, output.size)
        end = system.run(image, self.memory_latency)
        self._progress(output.size, output.size)
        if end.cause is not Cause.NONE:
            raise SimulationError(f"the NPU stopped with {end.cause.name}: {CAUSES[end.cause]}")
        if (stray := image.first_stray(end.memory)) is not None:
            raise SimulationError(f"the NPU wrote to {stray:#x}, which is outside its output")
        self.seconds += time.perf_counter() - started
        self.cycles += end.cycles
        self.bytes_read += end.bytes_read
        self.bytes_written += end.bytes_written
        counts = end.overflows, end.acc_overflows, end.cycles, end.bytes_read, end.bytes_written
        return LayerResult(image.read(end.memory, output), *counts)

    def close(self) -> None:
        for index, system in enumerate(self._systems.values()):
            system.stop()
            stem = f"{MODULE}-{index + 1}" if index else MODULE
            if self._waves and (waveform := keep_waves(system.folder, self._waves / stem)):
                self.wave_files.append(waveform)
            system.close()
        self._systems.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _run_job(self, job: Job) -> Result:
        if not isinstance(job, MatmulJob):
            raise InputError(f"the NPU runs matmuls, not a {type(job).__name__}")
        if job.output and job.output.format.bits > self.build.code_bits:
            raise InputError(f"the NPU's codes are bytes, so it cannot give {job.output.format}")
        if job.output and job.output.method is RequantizeMethod.FLOAT64:
            raise InputError("the float64 method is in the model only: hardware cannot use it")
        layer = self.run_layer(*packing.call_of(job))
        y, expected = layer.y.reshape(job.shape), job.compute()
        counted = layer.overflowed, layer.acc_overflowed
        flagged = tuple(
            int(np.count_nonzero(f)) for f in (expected.overflowed, expected.acc_overflowed)
        )
        if not self.scoreboard.compare(job, y) and counted != flagged:
            raise SimulationError(
                f"the NPU counts {counted[0]} codes and {counted[1]} accumulators that "
                f"overflowed, but the model {flagged[0]} and {flagged[1]}"
            )
        return replace(
            expected,
            y=y,
            accumulators=None if job.output else y,
            cycles=layer.cycles,
            bytes_read=layer.bytes_read,
            bytes_written=layer.bytes_written,
        )

    def system(self, build: NpuBuild) -> NpuSession:
        """The running simulator of `build`, for lists of commands of one's own."""
        system = self._systems.get(build)
        if system is None or not system.alive:
            if system:
                system.close()
            launch = launch_system(design_of(build), self.name, self._waves is not None)
            system = self._systems[build] = NpuSession(launch, build)
        return system
