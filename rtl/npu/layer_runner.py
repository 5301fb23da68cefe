"""All that runs one command."""

from amaranth.hdl import Module
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from .arithmetic import Arithmetic
from .buffer import Buffer
from .build import NpuBuild
from .collector import Collector
from .drainer import Drainer
from .layouts import Command, delayed
from .loader import Loader
from .locator import Locator
from .reader import read_port
from .stepper import Stepper
from .walker import Walker
from .writer import piece_layout


class LayerRunner(wiring.Component):
    """Runs `command`, which holds still, from the end of a reset until `finished`.

    walker -> locator -> loader -> stepper -> arithmetic -> collector -> pieces
                            |         |           ^
                          input    weights     drainer - parameters
    """

    def __init__(self, build: NpuBuild) -> None:
        self.build, lanes = build, range(build.array.lanes + 1)
        super().__init__(
            {
                "command": In(Command),
                "input": Out(read_port(build)),
                "weights": Out(read_port(build)),
                "parameters": Out(read_port(build)),
                "pieces": Out(stream.Signature(piece_layout(build))),
                "finished": Out(1),
                "overflows": Out(lanes),
                "acc_overflows": Out(lanes),
                "read_outside": Out(1),
                "write_outside": Out(1),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        build = self.build
        m.submodules.walker = walker = Walker(build)
        m.submodules.locator = locator = Locator(build)
        m.submodules.loader = loader = Loader(build)
        m.submodules.stepper = stepper = Stepper(build)
        m.submodules.drainer = drainer = Drainer(build)
        m.submodules.arithmetic = arithmetic = Arithmetic(build)
        latency = 1 + Buffer.latency + 1 + arithmetic.latency  # from `room` to a beat
        m.submodules.collector = collector = Collector(build, latency)

        for part in (walker, locator, loader, stepper, drainer, arithmetic, collector):
            m.d.comb += part.command.eq(self.command)
        for source, sink in (
            (walker.o, locator.i),
            (locator.o, loader.reads),
            (loader.chunks, stepper.chunks),
            (loader.rows, stepper.rows),
            (loader.tiles, drainer.tiles),
            (stepper.o, arithmetic.terms),
            (drainer.o, arithmetic.drain),
            (arithmetic.o, collector.i),
            (collector.pieces, wiring.flipped(self.pieces)),
            (loader.memory, wiring.flipped(self.input)),
            (stepper.memory, wiring.flipped(self.weights)),
            (drainer.memory, wiring.flipped(self.parameters)),
        ):
            wiring.connect(m, source, sink)
        m.d.comb += [
            loader.slot.eq(stepper.slot),
            loader.release.eq(stepper.release),
            stepper.may_finish.eq(drainer.free),
            drainer.finish.eq(stepper.finish),
            drainer.room.eq(delayed(m, collector.room, "room")),
            self.finished.eq(collector.finished),
            self.overflows.eq(arithmetic.overflows),
            self.acc_overflows.eq(arithmetic.acc_overflows),
            self.read_outside.eq(stepper.outside | drainer.outside),
            self.write_outside.eq(collector.outside),
        ]
        return m
