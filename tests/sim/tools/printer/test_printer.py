"""What the printed Verilog looks like, and what the printer refuses."""

import re
from pathlib import Path

import pytest
from amaranth.hdl import (
    Assert,
    ClockDomain,
    ClockSignal,
    Instance,
    Module,
    Print,
    ResetSignal,
    Signal,
)
from amaranth.lib.wiring import In, Out

from qmac.sim.tools.printer import UnprintableError, describe, to_verilog
from qmac.sim.tools.printer.verilog import lines
from qmac.sim.tools.printer.wrapping import WIDTH, wrapped
from tests.sim.tools.printer import examples
from tests.sim.tools.printer.examples import Counter, Family, Queues, Storage, sketch
from tests.sim.tools.printer.side_by_side import assert_same_behaviour, lint, printed

COUNTER = """\
// Counts as it is told to.
module counter(
  input  wire clk,
  input  wire rst,
  input  wire [5:0] order,
  output reg  signed [4:0] count = 0,
  output wire busy
);
  localparam IDLE = 1'b0;
  localparam COUNTING = 1'b1;
  localparam [1:0] MODE_ADD = 2'd1;
  localparam [1:0] MODE_CLEAR = 2'd3;

  reg fsm_state = 0;
  // Not registers: each is worked out below, on the clock that reads it.
  reg signed [5:0] total = 0;

  assign busy = fsm_state == COUNTING;
  wire signed [3:0] order_step = order[5:2];
  wire [1:0] order_mode = order[1:0];

  always @(posedge clk) begin
    if (rst) begin
      count <= 5'sd0;
      fsm_state <= IDLE;
    end else begin
      case (fsm_state)
        IDLE: begin
          if (order_mode == MODE_CLEAR) fsm_state <= COUNTING;
        end
        COUNTING: begin
          case (order_mode)
            MODE_ADD: begin
              total = count + $signed({{2{order_step[3]}}, order_step});
              if (total > 6'sd3) fsm_state <= IDLE;
              else count <= total[4:0];
            end
            MODE_CLEAR: count <= 5'sd0;
            default: ;
          endcase
        end
      endcase
    end
  end
endmodule
"""


def test_it_reads_as_a_person_would_write_it():
    assert printed(Counter(), "counter") == COUNTER


@pytest.mark.parametrize("example", [Counter, Family, Storage, Queues])
def test_it_does_what_amaranth_does(example, tmp_path):
    # Amaranth's simulator resets a memory's read register. Its back end does not, and nor do we.
    resets = 0 if example in (Storage, Queues) else 0.05
    assert_same_behaviour(example, tmp_path, clocks=300, resets=resets)
    # Lint takes a vector whose bits feed each other for a loop.
    assert lint(tmp_path / "top.v", *["UNOPTFLAT"] * (example is Family)) == ""


def test_identical_components_are_one_module():
    modules = [instance.module.name for instance in describe(Family(), "top").instances]
    variants = [f"top_counter{n}_counter" for n in (2, 3, 4)]
    assert modules[:6] == ["top_counter", "top_counter", *variants, "top_counter"]


def test_an_inserted_reset_or_enable_is_an_if():
    text = to_verilog(describe(Family(), "top"))
    assert "if (gate)" in text
    assert "case (gate)" not in text


def test_each_branch_knows_its_line_of_source():
    source = ["", *Path(examples.__file__).read_text().splitlines()]
    found = {text.strip(): source[at[1]] for text, at in lines(describe(Counter(), "top")) if at}
    assert "m.If(total > self.limit)" in found["if (total > 6'sd3) fsm_state <= IDLE;"]
    assert "m.Else()" in found["else count <= total[4:0];"]
    assert "m.Case(Mode.ADD)" in found["MODE_ADD: begin"]


def test_kept_registers_have_a_kept_block_to_themselves():
    def body(m, self):
        plain = Signal(4)
        twin = Signal(4, attrs={"keep": 1})
        m.d.sync += [plain.eq(self.b), twin.eq(self.b), self.y.eq(plain + twin)]

    _, plain, kept = re.split(r"always", verilog := printed(sketch(body)))
    assert "(* keep = 1 *)\n  always" in verilog
    assert ("twin <=" in plain, "twin <=" in kept, "plain <=" in kept) == (False, True, False)


def test_ports_have_their_attributes():
    def body(m, self):
        m.domains.sync = sync = ClockDomain()
        sync.rst.attrs["POLARITY"] = 'a "high" one'
        self.y.attrs["IOB"] = 1
        m.d.sync += self.y.eq(self.a)

    verilog = printed(sketch(body))
    assert '(* POLARITY = "a \\"high\\" one" *)\n  input  wire rst' in verilog
    assert "(* IOB = 1 *)\n  output reg" in verilog


def test_a_docstring_is_never_an_order_to_a_tool(tmp_path):
    component = sketch(lambda m, self: add(m, "comb", self.y.eq(self.a)))
    component.__doc__ = "Verilator runs it.\nsynthesis translate_off"
    (tmp_path / "top.v").write_text(verilog := printed(component))
    assert "Verilator runs it." in verilog
    assert lint(tmp_path / "top.v") == ""


def test_a_test_for_overflow_is_quick_and_says_what_it_means(tmp_path):
    def body(m, self):
        with m.If((self.a >= 4) | (self.a < -4)):
            m.d.sync += self.y.eq(self.y + 1)
        with m.Elif((self.a >= 2) | (self.a < -2)):
            m.d.sync += self.y.eq(self.b)

    assert_same_behaviour(lambda: sketch(body), tmp_path, clocks=100)
    verilog = printed(sketch(body))
    assert "if (^a[3:2])" in verilog
    assert "differ if a >= 4'sd4 || a < -4'sd4." in verilog


def test_a_long_chain_of_shared_values_stays_short():
    def body(m, self):
        value = self.b
        for _ in range(12):
            value = (value + (value ^ self.a))[:8]
        m.d.sync += self.y.eq(value)

    assert len(printed(sketch(body))) < 3000


def test_long_lines_break_between_their_loosest_parts():
    line = "  y <= " + " : ".join(f"(a{n} && b{n}) ? first{n} + second{n}" for n in range(9)) + ";"
    first, *rest = wrapped(line)
    assert max(map(len, [first, *rest])) <= WIDTH
    assert all(each.startswith("      : (a") for each in rest)
    assert " ".join([first, *map(str.strip, rest)]) == line


def add(m, domain, *statements):
    m.d[domain] += statements


def two_modules(m, self):
    m.submodules.inner = inner = Module()
    add(m, "comb", self.y.eq(1))
    add(inner, "comb", self.y.eq(2))


def loop_through_an_instance(m, self):
    m.submodules.inner = inner = sketch(
        lambda m, self: add(m, "comb", self.y.eq(~self.a)), a=In(1), y=Out(1)
    )
    add(m, "comb", self.y.eq(inner.y), inner.a.eq(self.y[0]))


def asynchronous_reset(m, self):
    m.domains.sync = ClockDomain(async_reset=True)


def inner_domain(m, self):
    m.submodules.inner = inner = Module()
    inner.domains.sync = ClockDomain()


REFUSED = {
    "Print": lambda m, self: add(m, "sync", Print(self.a)),
    "Assert": lambda m, self: add(m, "sync", Assert(self.a)),
    "Instance": lambda m, self: setattr(m.submodules, "pll", Instance("PLL")),
    "ClockSignal": lambda m, self: add(m, "comb", self.y.eq(ClockSignal())),
    "ResetSignal": lambda m, self: add(m, "comb", self.y.eq(ResetSignal("pixel"))),
    "an assignment to": lambda m, self: add(m, "comb", ResetSignal().eq(self.a)),
    "the domain 'pixel'": lambda m, self: add(m, "pixel", self.y.eq(1)),
    "// of signed": lambda m, self: add(m, "comb", self.y.eq(self.a // self.b)),
    "% of signed": lambda m, self: add(m, "comb", self.y.eq(self.b % self.a)),
    "a is an input": lambda m, self: add(m, "comb", self.a.eq(1)),
    "y is driven from two modules": two_modules,
    "y is driven from two domains": lambda m, self: (
        add(m, "comb", self.y[0].eq(1)),
        add(m, "sync", self.y[1].eq(1)),
    ),
    "loop: y feeds y": lambda m, self: add(m, "comb", self.y.eq(self.y + 1)),
    "a combinational loop": loop_through_an_instance,
    "synchronous reset": asynchronous_reset,
    "ClockDomain below the top": inner_domain,
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_it_cannot_print_it_refuses_by_name(name):
    with pytest.raises(UnprintableError, match=re.escape(name)) as refusal:
        printed(sketch(REFUSED[name]))
    assert refusal.value.location[0] in (__file__, examples.__file__)
