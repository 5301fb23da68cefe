"""Running the list of commands, one layer after another."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...model.formats import RequantizeMethod, Rounding
from .build import NpuBuild
from .commands import COMMAND, COMMAND_BYTES, TENSORS, Opcode, offsets
from .control import register_file
from .layouts import Command, delayed
from .reader import read_port
from .registers import Cause

_CAUSE = range(max(Cause) + 1)


class Dispatcher(wiring.Component):
    """Fetches a command, checks it, and lets the layer run. The first fault ends the run.

    The layer's hardware is held in reset unless `running`. A layer's writes are all answered
    before the next command is fetched, so that one may read them.
    """

    def __init__(self, build: NpuBuild) -> None:
        self.build = build
        lanes = range(build.array.lanes + 1)
        super().__init__(
            {
                "registers": In(register_file(build)),
                "irq": Out(1),
                "memory": Out(read_port(build)),
                "bus_idle": In(1),
                "command": Out(Command),
                "running": Out(1),
                "finished": In(1),
                "overflows": In(lanes),
                "acc_overflows": In(lanes),
                "read_outside": In(1),
                "write_outside": In(1),
                "read_error": In(1),
                "write_error": In(1),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        registers, ask = self.registers, self.memory.ask
        busy = Signal()
        done = Signal()
        cause = Signal(_CAUSE)
        address = Signal(32)
        later = Signal(signed(33))  # commands after this one
        words = COMMAND_BYTES // self.build.bus_bytes
        received = Signal(range(words + 1))
        bad_opcode, bad_field = self._check(m)
        m.d.comb += [
            registers.status.busy.eq(busy),
            registers.status.done.eq(done),
            registers.status.cause.eq(cause),
            ask.p.address.eq(address),
            ask.p.more.eq(words - 1),
        ]
        m.d.sync += self.irq.eq(done & registers.interrupt.enable)

        with m.If(self.memory.arrived):
            earlier = self.command.as_value()[self.build.bus_bits :]
            m.d.sync += [self.command.eq(Cat(earlier, self.memory.word)), received.eq(received + 1)]
        with m.If(registers.control.acknowledge):
            m.d.sync += done.eq(0)
        with m.If(busy):
            m.d.sync += [
                registers.cycles.eq(registers.cycles + 1),
                registers.overflows.eq(registers.overflows + self.overflows),
                registers.acc_overflows.eq(registers.acc_overflows + self.acc_overflows),
            ]
            with m.If(cause == Cause.NONE):
                for signal, fault in (
                    (registers.control.abort, Cause.ABORTED),
                    (self.read_outside, Cause.READ_OUTSIDE),
                    (self.write_outside, Cause.WRITE_OUTSIDE),
                    (self.read_error, Cause.READ_ERROR),
                    (self.write_error, Cause.WRITE_ERROR),
                ):
                    with m.If(signal):
                        m.d.sync += cause.eq(fault)

        faulted = cause != Cause.NONE
        with m.FSM(name="dispatch"):
            with m.State("IDLE"), m.If(registers.control.start):
                aligned = registers.commands[: COMMAND_BYTES.bit_length() - 1] == 0
                m.d.sync += [
                    busy.eq(1),
                    done.eq(0),
                    cause.eq(Mux(aligned, Cause.NONE, Cause.MISALIGNED)),
                    address.eq(registers.commands),
                    later.eq(registers.count - 1),
                    registers.completed.eq(0),
                    registers.cycles.eq(0),
                    registers.overflows.eq(0),
                    registers.acc_overflows.eq(0),
                ]
                m.next = "NEXT"
            with m.State("NEXT"):
                m.d.sync += received.eq(0)
                with m.If(faulted | (later < 0)):
                    m.d.sync += [busy.eq(0), done.eq(1)]
                    m.next = "IDLE"
                with m.Else():
                    m.d.sync += ask.valid.eq(1)
                    m.next = "ASK"
            with m.State("ASK"), m.If(ask.ready):
                m.d.sync += ask.valid.eq(0)
                m.next = "RECEIVE"
            with m.State("RECEIVE"), m.If(received == words):
                m.next = "COMPARE"
            with m.State("COMPARE"):  # the checks take a second clock
                m.next = "CHECK"
            with m.State("CHECK"):
                with m.If(faulted):
                    m.next = "NEXT"
                with m.Elif(bad_opcode | bad_field):
                    m.d.sync += cause.eq(Mux(bad_opcode, Cause.BAD_OPCODE, Cause.BAD_FIELD))
                with m.Else():
                    m.d.sync += self.running.eq(1)
                    m.next = "RUN"
            with m.State("RUN"), m.If(self.finished | faulted):
                m.d.sync += self.running.eq(0)
                m.next = "STOP"
            with m.State("STOP"):  # the layer's reset takes hold
                m.next = "SETTLE"
            with m.State("SETTLE"), m.If(self.bus_idle):
                m.next = "COUNT"
            with m.State("COUNT"):  # by now the last response has had its say in `cause`
                with m.If(~faulted):
                    m.d.sync += [
                        address.eq(address + COMMAND_BYTES),
                        later.eq(later - 1),
                        registers.completed.eq(registers.completed + 1),
                    ]
                m.next = "NEXT"
        return m

    def _check(self, m: Module) -> tuple[Value, Value]:
        """Whether the opcode is unknown and whether a field is bad, two clocks after it came."""
        command, build = self.command, self.build
        bits, starts = command.as_value(), offsets(COMMAND)
        reserved = [bits[8 * sum(member.size for member in COMMAND) :].any()]
        too_small = []
        for member in COMMAND:
            value = command[member.name]
            spare = bits[8 * starts[member.name] :][member.bits : 8 * member.size]
            if member.signed:
                reserved.append(spare != value[-1].replicate(len(spare)))
            elif len(spare):
                reserved.append(spare.any())
            if member.least:
                too_small.append(value == 0 if member.least == 1 else value < member.least)
        dense = command.opcode == Opcode.CONVOLUTION
        too_large = [
            command.tile_rows > Mux(dense, build.array.rows, 1),
            ~dense & (command.run != 1),
            command.input_ahead > build.capacities.input // 2,
            command.method >= len(RequantizeMethod) - 1,  # float64 is the model's alone
            command.rounding >= len(Rounding),
            command.bits > 8,
        ]
        wraps = [(command[name] + command[f"{name}_bytes"])[32] for name in TENSORS]
        faults = delayed(m, Cat(reserved, too_small, too_large, wraps), "field_faults")
        return (
            delayed(m, ~command.opcode.matches(*Opcode), "bad_opcode"),
            delayed(m, faults.any(), "bad_field"),
        )
