"""The four stream tops: each unit behind AXI4-Stream ports."""

from typing import Any

from amaranth.hdl import Cat, ClockDomain, Module, ResetSignal, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from .array.array import TiledArray
from .buffers import OutputQueue
from .payloads import layout_of, pick, tdata_layout
from .pipeline import feed
from .ports import COUNTERS, SCALE, Build, Top, ports_of
from .quantize.quantizer import Quantizer
from .quantize.requantizer import Requantizer


def top_module(buses: list[str]) -> Module:
    """A module whose `clk` and `rst` tell Vivado which buses they serve, and their polarity."""
    m = Module()
    m.domains.sync = domain = ClockDomain()
    domain.clk.attrs.update(
        X_INTERFACE_INFO="xilinx.com:signal:clock:1.0 clk CLK",
        X_INTERFACE_PARAMETER=f"ASSOCIATED_BUSIF {':'.join(buses)}, ASSOCIATED_RESET rst",
    )
    domain.rst.attrs.update(
        X_INTERFACE_INFO="xilinx.com:signal:reset:1.0 rst RST",
        X_INTERFACE_PARAMETER="POLARITY ACTIVE_HIGH",
    )
    return m


class AxiTop(wiring.Component):
    """The ports of `top`, and the output queue and flag counters behind them.

    A result reaches the queue `latency` clocks after it is begun.
    """

    top: Top

    def __init__(self, build: Build, latency: int) -> None:
        self.build, self.ports, self.latency = build, ports_of(self.top, build), latency
        output, outputs = self.ports.output, self.ports.outputs
        self.buses = [stream.name for stream in (*self.ports.inputs, output)]

        # A result is a y for each lane, and a flag for each lane by the name of its counter.
        result = {"ys": 8 * output.item_size * output.count}
        result |= dict.fromkeys(self.ports.counters, output.count)
        result |= {"last": 1} if output.has_last else {}
        burst = build.drain_beats(build.cols) if output.has_last else 1
        self.queue = OutputQueue(data.StructLayout(result), latency, burst)

        widths = {n: w for n, w in self.ports.widths.items() if n not in ("clk", "rst")}
        super().__init__({n: Out(w) if n in outputs else In(w) for n, w in widths.items()})

    def send(self, m: Module, valid: Value, **result: Value) -> None:
        """Queue each valid result for the output, and count its flags."""
        m.submodules.queue = queue = self.queue
        arriving, leaving = queue.i.payload, queue.o.payload
        m.d.comb += [
            queue.i.valid.eq(valid),
            arriving.eq(Cat(result[name] for name in arriving.shape().members)),
            queue.o.ready.eq(self.m_axis_y_tready),
            self.m_axis_y_tvalid.eq(queue.o.valid),
            self.m_axis_y_tdata.eq(leaving.ys),
        ]
        if self.ports.output.has_last:
            m.d.comb += self.m_axis_y_tlast.eq(leaving.last)
        for name in self.ports.counters:
            m.d.comb += self.m_axis_y_tuser[COUNTERS[name] :: 8].eq(leaving[name])
            counter = getattr(self, name)
            raised = Signal(len(arriving[name]), name=name.replace("count", "flags"))
            with m.If(valid):
                m.d.comb += raised.eq(result[name])
                m.d.sync += counter.eq(counter + sum(raised[1:], start=raised[0]))


class ElementwiseTop(AxiTop):
    """A top that gives one beat out for each beat in."""

    def receive(self, m: Module, unit: Any) -> data.View:
        """Let beats into `unit` while the queue has room for their results. Give their items."""
        [stream] = self.ports.inputs
        valid, ready, tdata = (
            getattr(self, f"{stream.name}_{signal}") for signal in ("tvalid", "tready", "tdata")
        )
        payload = tdata_layout(stream)(tdata)
        m.d.comb += [
            ready.eq(self.queue.room & ~ResetSignal()),
            unit.i.valid.eq(valid & ready),
            unit.i.settings.eq(pick(payload.header, unit.i.settings.shape())),
            self.queue.issue.eq(unit.i.valid),
        ]
        return payload["items"]


class QuantizerTop(ElementwiseTop):
    """Quantizes one float32 a clock, from s_axis_r to m_axis_y."""

    top = Top.QUANTIZER

    def __init__(self, build: Build) -> None:
        super().__init__(build, Quantizer.latency)

    def elaborate(self, platform: None) -> Module:
        m = top_module(self.buses)
        m.submodules.quantizer = unit = Quantizer(self.build)
        [item] = self.receive(m, unit)
        m.d.comb += [unit.i.r.eq(item.r), unit.i.factor.eq(item.factor)]
        self.send(m, unit.o.valid, ys=unit.o.y, overflow_count=unit.o.overflowed)
        return m


class RequantizerTop(ElementwiseTop):
    """Requantizes an accumulator in each lane on every clock, from s_axis_acc to m_axis_y."""

    top = Top.REQUANTIZER

    def __init__(self, build: Build) -> None:
        super().__init__(build, Requantizer.latency)

    def elaborate(self, platform: None) -> Module:
        m = top_module(self.buses)
        m.submodules.requantizer = unit = Requantizer(self.build)
        items = self.receive(m, unit)
        m.d.comb += [
            unit.i.accs.eq(Cat(item.acc for item in items)),
            unit.i.scales.eq(Cat(pick(item, layout_of(SCALE)) for item in items)),
        ]
        self.send(m, unit.o.valid, ys=unit.o.ys, overflow_count=unit.o.overflowed)
        return m


class TiledTop(AxiTop):
    """A top that takes tiles. Their sums take `after` more clocks from the array to the queue."""

    def __init__(self, build: Build, after: int) -> None:
        *_, cfg = ports_of(self.top, build).inputs
        self.array = TiledArray(build, cfg)
        super().__init__(build, self.array.latency + after)

    def receive(self, m: Module) -> Any:
        """Let tiles into the array while the queue has room for them. Give what drains from it."""
        m.submodules.array = array = self.array
        m.d.comb += [
            array.x.payload.eq(Cat(self.s_axis_x_tdata, self.s_axis_x_tlast)),
            array.w.payload.eq(self.s_axis_w_tdata),
            array.cfg.payload.eq(self.s_axis_cfg_tdata),
            array.room.eq(self.queue.room),
            self.queue.issue.eq(array.issue),
        ]
        for port, sink in zip(self.ports.inputs, (array.x, array.w, array.cfg), strict=True):
            m.d.comb += sink.valid.eq(getattr(self, f"{port.name}_tvalid"))
            m.d.comb += getattr(self, f"{port.name}_tready").eq(sink.ready)
        return array.o


class ArrayTop(TiledTop):
    """Multiplies the tiles on s_axis_x, s_axis_w and s_axis_cfg, to accumulators on m_axis_y."""

    top = Top.ARRAY

    def __init__(self, build: Build) -> None:
        super().__init__(build, after=0)

    def elaborate(self, platform: None) -> Module:
        m = top_module(self.buses)
        sums = self.receive(m)
        flags = sums.overflowed & sums.settings.used
        self.send(m, sums.valid, ys=sums.accs, acc_overflow_count=flags, last=sums.settings.last)
        return m


class AcceleratorTop(TiledTop):
    """Multiplies the tiles on s_axis_x, s_axis_w and s_axis_cfg, and requantizes to m_axis_y."""

    top = Top.ACCELERATOR

    def __init__(self, build: Build) -> None:
        super().__init__(build, after=Requantizer.latency)

    def elaborate(self, platform: None) -> Module:
        m = top_module(self.buses)
        sums, lanes = self.receive(m), self.build.lanes
        tag = data.StructLayout({"acc_overflowed": lanes, "used": lanes, "last": 1})
        requantizer = Requantizer(self.build, tag)
        codes = feed(
            m,
            "requantizer",
            requantizer,
            sums,
            settings=pick(sums.settings.header, requantizer.i.settings.shape()),
            scales=Cat(pick(column, layout_of(SCALE)) for column in sums.settings.columns),
            tag=Cat(sums.overflowed, sums.settings.used, sums.settings.last),
        )
        self.send(
            m,
            codes.valid,
            ys=codes.ys,
            overflow_count=codes.overflowed & codes.tag.used,
            acc_overflow_count=codes.tag.acc_overflowed & codes.tag.used,
            last=codes.tag.last,
        )
        return m


TOPS = {cls.top: cls for cls in (AcceleratorTop, ArrayTop, RequantizerTop, QuantizerTop)}
