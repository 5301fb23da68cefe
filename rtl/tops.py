"""The four Verilog tops: each unit behind AXI4-Stream ports."""

from math import gcd

from amaranth.hdl import Cat, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from .array.array import Array
from .buffers import OutputQueue
from .logic import Delay, register, sign_extend
from .payloads import payload_layout, pick, unpack
from .ports import COUNTERS, SCALING, Build, Top, ports_of, requantizer_settings
from .quantize.quantizer import Quantizer
from .quantize.requantizer import Requantizer


class AxiTop(wiring.Component):
    """The ports of `top`, and the output queue and flag counters behind them."""

    top: Top

    def __init__(self, build: Build) -> None:
        self.build, self.ports = build, ports_of(self.top, build)
        outputs = self.ports.outputs
        widths = {n: w for n, w in self.ports.widths.items() if n not in ("clk", "rst")}
        super().__init__({n: Out(w) if n in outputs else In(w) for n, w in widths.items()})

    def port(self, stream: str, signal: str) -> Signal:
        return getattr(self, f"{stream}_{signal}")

    def send(
        self,
        m: Module,
        valid: Value,
        y: Value,
        flags: dict[str, Value],
        latency: int,
        last: Value | None = None,
    ) -> OutputQueue:
        """Queue beats for the output. `flags` has a bit for each lane, by the counter's name."""
        output = self.ports.output
        burst = 1 if last is None else self.build.drain_beats(self.build.cols)
        beat = Cat(y, *flags.values(), [] if last is None else last)
        m.submodules.queue = queue = OutputQueue(len(beat), latency, burst)
        m.d.comb += [
            queue.i.valid.eq(valid),
            queue.i.payload.eq(beat),
            queue.o.ready.eq(self.port(output.name, "tready")),
            self.port(output.name, "tvalid").eq(queue.o.valid),
            self.port(output.name, "tdata").eq(queue.o.payload[: len(y)]),
        ]
        if last is not None:
            m.d.comb += self.port(output.name, "tlast").eq(queue.o.payload[-1])
        for index, (name, raised) in enumerate(flags.items()):
            queued = queue.o.payload[len(y) :].word_select(index, output.count)
            m.d.comb += self.port(output.name, "tuser")[COUNTERS[name] :: 8].eq(queued)
            added = Signal(range(output.count + 1), name=f"{name}_step")
            m.d.sync += added.eq(sum(raised & valid.replicate(output.count)))
            m.d.sync += getattr(self, name).eq(getattr(self, name) + added)
        return queue


class ElementwiseTop(AxiTop):
    """A top that gives one beat out for each beat in."""

    def receive(self, m: Module) -> data.View:
        """The last beat taken."""
        [stream] = self.ports.inputs
        payload = unpack(stream, self.port(stream.name, "tdata"))
        return register(m, payload, "beat", enable=self._taken())

    def respond(self, m: Module, y: Value, overflow: Value, latency: int) -> None:
        """Send what the unit gives `latency` clocks after `receive` shows a beat."""
        valid = Delay(m, self._taken(), "valid", reset_to=0)
        queue = self.send(m, valid[latency + 1], y, {"overflow_count": overflow}, latency)
        m.d.comb += [
            queue.issue.eq(valid[1]),
            self.port(self.ports.inputs[0].name, "tready").eq(queue.room),
        ]

    def _taken(self) -> Value:
        name = self.ports.inputs[0].name
        return self.port(name, "tvalid") & self.port(name, "tready")


class QuantizerTop(ElementwiseTop):
    top = Top.QUANTIZER

    def elaborate(self, platform: None) -> Module:
        m = Module()
        m.submodules.quantizer = unit = Quantizer(self.build)
        beat = self.receive(m)
        m.d.comb += [
            unit.settings.eq(beat.header),
            unit.r.eq(beat.items[0].r),
            unit.factor.eq(beat.items[0].factor),
        ]
        self.respond(m, unit.y, unit.overflow, unit.latency)
        return m


class RequantizerTop(ElementwiseTop):
    top = Top.REQUANTIZER

    def elaborate(self, platform: None) -> Module:
        m = Module()
        m.submodules.requantizer = unit = Requantizer(self.build)
        beat = self.receive(m)
        m.d.comb += unit.settings.eq(beat.header)
        for lane in range(self.build.lanes):
            item = beat.items[lane]
            m.d.comb += [
                unit.scaling[lane].eq(pick(item, SCALING)),
                unit.acc[lane].eq(register(m, item.acc, f"acc{lane}")),
            ]
        self.respond(m, unit.y, unit.overflow, unit.latency + 1)
        return m


class ArrayTop(AxiTop):
    top = Top.ARRAY

    def elaborate(self, platform: None) -> Module:
        m = Module()
        x, w, cfg = self.ports.inputs
        m.submodules.array = array = Array(self.build, payload_layout(cfg))
        payloads = (
            Cat(self.port(x.name, "tdata"), self.port(x.name, "tlast")),
            self.port(w.name, "tdata"),
            unpack(cfg, self.port(cfg.name, "tdata")).as_value(),
        )
        for stream, payload, sink in zip(
            self.ports.inputs, payloads, (array.x, array.w, array.cfg), strict=True
        ):
            m.d.comb += [
                sink.payload.eq(payload),
                sink.valid.eq(self.port(stream.name, "tvalid")),
                self.port(stream.name, "tready").eq(sink.ready),
            ]
        queue = self.drain(m, array)
        m.d.comb += [queue.issue.eq(array.issue), array.room.eq(queue.room)]
        return m

    def drain(self, m: Module, array: Array) -> OutputQueue:
        y = Cat(sign_extend(acc, 32) for acc in array.acc)
        flags = {"acc_overflow_count": array.overflow}
        return self.send(m, array.valid, y, flags, array.latency, array.last)


class AcceleratorTop(ArrayTop):
    """The array, draining through the requantizer."""

    top = Top.ACCELERATOR

    def drain(self, m: Module, array: Array) -> OutputQueue:
        # A run of this many lanes never straddles two columns.
        sharing = gcd(self.build.rows, self.build.lanes)
        m.submodules.requantizer = unit = Requantizer(self.build, sharing)
        m.d.comb += unit.settings.eq(pick(array.header, requantizer_settings(self.build)))
        for scaling, column in zip(unit.scaling, array.column[::sharing], strict=True):
            m.d.comb += scaling.eq(pick(column, SCALING))
        for sink, acc in zip(unit.acc, array.acc, strict=True):
            m.d.comb += sink.eq(acc)

        valid = Delay(m, array.valid, "valid", reset_to=0)[unit.latency]
        marks = Delay(m, Cat(array.used, array.overflow, array.last), "marks")[unit.latency]
        used, acc_overflow = marks[: self.build.lanes], marks[self.build.lanes : -1]
        flags = {"overflow_count": unit.overflow & used, "acc_overflow_count": acc_overflow}
        return self.send(m, valid, unit.y, flags, array.latency + unit.latency, marks[-1])


TOPS = {cls.top: cls for cls in (AcceleratorTop, ArrayTop, RequantizerTop, QuantizerTop)}
