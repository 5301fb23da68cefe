"""The AXI4-Lite slave, and the registers behind it."""

from amaranth.hdl import Module, ResetSignal, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from .build import CONTROL_PINS, NpuBuild
from .layouts import OKAY, SLAVE_ERROR, members_of
from .registers import REGISTERS, Access, Register, constants


def shape_of(register: Register) -> data.FlexibleLayout | int:
    fields = {bits.name: data.Field(bits.width, bits.low) for bits in register.fields}
    return data.FlexibleLayout(32, {**fields}) if fields else 32


def register_file(build: NpuBuild) -> wiring.Signature:
    """Each register that can change, as the slave sees it. One that is only written is a pulse."""
    return wiring.Signature(
        {
            name: (In if register.access is Access.READ else Out)(shape_of(register))
            for name, register in REGISTERS.items()
            if name not in constants(build)
        }
    )


class Control(wiring.Component):
    """Reads and writes the registers. An access that no register allows gets SLVERR."""

    def __init__(self, build: NpuBuild) -> None:
        self.build = build
        super().__init__({"registers": Out(register_file(build))} | members_of(CONTROL_PINS))

    def elaborate(self, platform: None) -> Module:
        m = Module()
        self._write(m)
        self._read(m)
        return m

    def _write(self, m: Module) -> None:
        # The address and the data are taken together, on the clock after both are offered.
        taking = Signal()
        m.d.sync += taking.eq(self.awvalid & self.wvalid & ~taking & ~self.bvalid)
        m.d.comb += [self.awready.eq(taking), self.wready.eq(taking)]
        m.d.sync += self.registers.control.eq(0)
        with m.If(taking):
            m.d.sync += [self.bvalid.eq(1), self.bresp.eq(OKAY)]
            with m.Switch(self.awaddr[2:]):
                for name, register in REGISTERS.items():
                    if register.access is not Access.READ:
                        with m.Case(register.offset >> 2):
                            self._store(m, register, Value.cast(getattr(self.registers, name)))
                with m.Default():
                    m.d.sync += self.bresp.eq(SLAVE_ERROR)
        with m.Elif(self.bready):
            m.d.sync += self.bvalid.eq(0)

    def _store(self, m: Module, register: Register, word: Value) -> None:
        used = max((bits.low + bits.width for bits in register.fields), default=32)
        for low in range(0, used, 8):
            byte = slice(low, min(used, low + 8))
            with m.If(self.wstrb[low // 8]):
                m.d.sync += word[byte].eq(self.wdata[byte])

    def _read(self, m: Module) -> None:
        fixed = constants(self.build)
        m.d.comb += self.arready.eq(~self.rvalid & ~ResetSignal())
        with m.If(self.rvalid):
            m.d.sync += self.rvalid.eq(~self.rready)
        with m.Elif(self.arvalid):
            m.d.sync += [self.rvalid.eq(1), self.rresp.eq(OKAY), self.rdata.eq(0)]
            with m.Switch(self.araddr[2:]):
                for name, register in REGISTERS.items():
                    with m.Case(register.offset >> 2):
                        if name in fixed:
                            m.d.sync += self.rdata.eq(fixed[name])
                        elif register.access is not Access.WRITE:
                            m.d.sync += self.rdata.eq(getattr(self.registers, name))
                with m.Default():
                    m.d.sync += self.rresp.eq(SLAVE_ERROR)
