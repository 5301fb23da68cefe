// The NPU on Verilator, with a memory and a processor that writes and reads its registers.
// It follows tb/npu/protocol.py, and keeps the same time as tb/npu/server.py.

#include <cstdio>
#include <cstdlib>

#include "Vtop.h"
#include "ports.h"  // axi_memory.h, under the name that every harness's header has
#include "verilated.h"
#if VM_TRACE
#include "verilated_vcd_c.h"
#endif

namespace {

constexpr int RESET_CLOCKS = 2;
FILE *requests, *replies;

template <class T> std::vector<T> read_items(size_t count) {
  std::vector<T> items(count);
  if (fread(items.data(), sizeof(T), count, requests) != count) exit(1);
  return items;
}

std::vector<uint8_t> read_block() { return read_items<uint8_t>(read_items<uint64_t>(1)[0]); }

void write_number(uint64_t number) { fwrite(&number, sizeof number, 1, replies); }

class System {
 public:
  System() {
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
    struct {
      uint64_t base, latency, limit, writes, reads;
    } request;
    if (!fread(&request, sizeof request, 1, requests)) return false;
    const auto writes = read_items<uint64_t>(2 * request.writes);
    const auto reads = read_items<uint64_t>(request.reads);
    memory = AxiMemory();
    memory.base = request.base;
    memory.latency = request.latency;
    memory.bytes = read_block();
    memory.stalls = read_block();

    top.rst = 1;
    top.m_axi_rvalid = top.m_axi_bvalid = 0;
    for (int clock = 0; clock < RESET_CLOCKS; clock++) edge();
    top.rst = 0;
    for (size_t i = 0; i < writes.size(); i += 2) write_register(writes[i], writes[i + 1]);
    while (!top.irq && memory.now < request.limit) tick();

    write_number(top.irq);
    write_number(memory.beats_read);
    write_number(memory.beats_written);
    const auto contents = memory.bytes;  // all must have been written by the time of the interrupt
    for (const uint64_t offset : reads) write_number(read_register(offset));
    write_number(contents.size());
    fwrite(contents.data(), 1, contents.size(), replies);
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
  int incoming, outgoing;
  const char* pipes = getenv("QMAC_PIPES");
  if (!pipes || sscanf(pipes, "%d %d", &incoming, &outgoing) != 2) return 2;
  requests = fdopen(incoming, "rb");
  replies = fdopen(outgoing, "wb");
  static System system;
  write_number(0);  // ready
  do fflush(replies);
  while (system.serve());
}
