// The SoC's memory. It runs the image on standard input, and passes the firmware's bytes out.
//
// The processor works on a copy, as through a write-back cache that never evicts, so firmware is
// right only if it cleans and invalidates. The NPU sees the memory at BUS_BASE.

#include <cstdio>

#include "Vtop.h"
#include "ports.h"  // the NPU's simulated memory
#include "verilated.h"

constexpr uint32_t SIZE = 4 << 20, BUS_BASE = 0x80000000, MOST_CLOCKS = 30'000'000;
enum Device : uint32_t { SEND = 0x20000000, EXIT = SEND + 4, START = SEND + 8, CLEAN = SEND + 12, INVALIDATE = SEND + 16 };

int main() {
  Vtop top;
  AxiMemory memory;
  memory.base = BUS_BASE;
  memory.bytes.assign(SIZE, 0xA5);
  std::vector<uint8_t> cache(SIZE);
  if (!fread(cache.data(), 1, SIZE, stdin)) return 2;

  uint32_t start = 0;
  for (uint32_t clock = 0; clock < MOST_CLOCKS && !top.trap; clock++) {
    top.rst = clock < 4;
    if (!top.rst) memory.step(top);
    if (const uint32_t address = top.cpu_address, data = top.cpu_wdata; top.cpu_valid) {
      if (address == EXIT) return data;
      if (address == SEND) putchar(data);
      if (address == START) start = data;
      if (address == CLEAN) memcpy(&memory.bytes.at(start), &cache.at(start), data);
      if (address == INVALIDATE) memcpy(&cache.at(start), &memory.bytes.at(start), data);
      if (address < SIZE) {
        for (int i = 0; i < 4; i++)
          if (top.cpu_wstrb >> i & 1) cache[address + i] = data >> 8 * i;
        memcpy(&top.cpu_rdata, &cache[address], 4);
      }
    }
    for (const bool level : {false, true}) top.clk = level, top.eval();
  }
  fprintf(stderr, top.trap ? "the processor trapped\n" : "the firmware hung\n");
  return 100;
}
