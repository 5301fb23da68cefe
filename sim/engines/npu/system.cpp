// The NPU on Verilator, with a memory and a processor that writes and reads its registers.
// It follows tb/npu/protocol.py, and keeps the same time as tb/npu/server.py.

#include "Vtop.h"
#include "pipes.h"
#include "ports.h"  // axi_memory.h, under the name that every harness's header has
#include "verilated.h"
#if VM_TRACE
#include "verilated_vcd_c.h"
#endif

namespace {

using namespace pipes;
constexpr int RESET_CLOCKS = 2;

class Processor {
 public:
  Processor() {
    top.s_axi_bready = top.s_axi_rready = 1;
    top.s_axi_wstrb = 0b1111;
#if VM_TRACE
    Verilated::traceEverOn(true);
    top.trace(&waves, 99);
    waves.open("waves.vcd");
#endif
  }

  // Run one request, and say whether there was one.
  bool serve() {
    memory = AxiMemory();
    if ((memory.base = read_number()) == CLOSED) return false;
    memory.latency = read_number();
    const uint64_t limit = read_number(), write_count = read_number(), read_count = read_number();
    std::vector<uint64_t> writes, reads;
    read_onto(writes, 2 * write_count);
    read_onto(reads, read_count);
    read_block_onto(memory.bytes);
    memory.stalls.clear();
    read_block_onto(memory.stalls);

    top.rst = 1;
    top.m_axi_rvalid = top.m_axi_bvalid = 0;
    for (int clock = 0; clock < RESET_CLOCKS; clock++) edge();
    top.rst = 0;
    for (size_t i = 0; i < writes.size(); i += 2) write_register(writes[i], writes[i + 1]);
    while (!top.irq && memory.now < limit) tick();

    write_number(top.irq);
    write_number(memory.beats_read);
    write_number(memory.beats_written);
    const auto contents = memory.bytes;  // all must have been written by the time of the interrupt
    for (const uint64_t offset : reads) write_number(read_register(offset));
    write_block(contents);
    return true;
  }

 private:
  Vtop top;
  AxiMemory memory;
#if VM_TRACE
  VerilatedVcdC waves;
  uint64_t picoseconds = 0;
#endif

  void edge() {
    for (const bool level : {false, true}) {
      top.clk = level;
      top.eval();
#if VM_TRACE
      waves.dump(picoseconds += 5000);
#endif
    }
  }

  void tick() {
    memory.step(top);
    edge();
  }

  void write_register(uint32_t offset, uint32_t word) {
    top.s_axi_awaddr = offset;
    top.s_axi_wdata = word;
    top.s_axi_awvalid = top.s_axi_wvalid = 1;
    while (!top.s_axi_bvalid) tick();
    top.s_axi_awvalid = top.s_axi_wvalid = 0;
    tick();
  }

  uint32_t read_register(uint32_t offset) {
    top.s_axi_araddr = offset;
    top.s_axi_arvalid = 1;
    while (!top.s_axi_rvalid) tick();
    top.s_axi_arvalid = 0;
    const uint32_t word = top.s_axi_rdata;
    tick();
    return word;
  }
};

}  // namespace

int main() {
  pipes::open();
  static Processor processor;
  say_ready();
  while (processor.serve()) send();
}
