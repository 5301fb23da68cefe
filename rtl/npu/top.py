"""The Verilog top `qmac_npu`."""

from amaranth.hdl import Module, ResetInserter
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from ..tops import top_module
from .build import CONTROL_PINS, NpuBuild, PinWidths, read_pins, write_pins
from .control import Control
from .dispatcher import Dispatcher
from .layer_runner import LayerRunner
from .layouts import members_of
from .reader import Reader
from .writer import Writer


class Npu(wiring.Component):
    """Runs a list of layers from memory.

    s_axi: the registers, an AXI4-Lite slave.
    m_axi: commands, tensors, weights and parameters, an AXI4 master.
    irq: high from the end of a run until it is acknowledged, if enabled.
    """

    def __init__(self, build: NpuBuild) -> None:
        self.build = build
        ports = (("s_axi", CONTROL_PINS), ("m_axi", read_pins(build)), ("m_axi", write_pins(build)))
        members = {
            f"{prefix}_{name}": member
            for prefix, pins in ports
            for name, member in members_of(pins).items()
        }
        super().__init__({**members, "irq": Out(1)})

    def elaborate(self, platform: None) -> Module:
        m = top_module(["s_axi", "m_axi"])
        build, layer = self.build, LayerRunner(self.build)
        m.submodules.control = control = Control(build)
        m.submodules.dispatcher = dispatcher = Dispatcher(build)
        m.submodules.layer = ResetInserter(~dispatcher.running)(layer)
        readers = (dispatcher.memory, layer.parameters, layer.weights, layer.input)
        m.submodules.reader = reader = Reader(build, len(readers))
        m.submodules.writer = writer = Writer(build)

        self._bring_out(m, "s_axi", control, CONTROL_PINS)
        self._bring_out(m, "m_axi", reader, read_pins(build))
        self._bring_out(m, "m_axi", writer, write_pins(build))
        wiring.connect(m, control.registers, dispatcher.registers)
        wiring.connect(m, layer.pieces, writer.pieces)
        for source, port in zip(readers, reader.ports, strict=True):
            wiring.connect(m, source, port)
        m.d.comb += [
            layer.command.eq(dispatcher.command),
            dispatcher.finished.eq(layer.finished),
            dispatcher.overflows.eq(layer.overflows),
            dispatcher.acc_overflows.eq(layer.acc_overflows),
            dispatcher.read_outside.eq(layer.read_outside),
            dispatcher.write_outside.eq(layer.write_outside),
            dispatcher.read_error.eq(reader.failed),
            dispatcher.write_error.eq(writer.failed),
            dispatcher.bus_idle.eq(reader.idle & writer.idle),
            self.irq.eq(dispatcher.irq),
        ]
        return m

    def _bring_out(self, m: Module, prefix: str, part: wiring.Component, pins: PinWidths) -> None:
        for name in pins.inputs:
            m.d.comb += getattr(part, name).eq(getattr(self, f"{prefix}_{name}"))
        for name in pins.outputs:
            m.d.comb += getattr(self, f"{prefix}_{name}").eq(getattr(part, name))
