// The simulated memory on Verilator. It keeps the same time as tb/npu/memory.py.
//
// It answers `latency` clocks after an address or a burst's last write, and moves one beat a
// clock. Reads and writes share that beat, and writes go first. The NPU's outputs are registers
// and it is always ready for a response, so all of a clock's transfers are known before its edge.

#include <cstdint>
#include <cstring>
#include <deque>
#include <vector>

class AxiMemory {
 public:
  uint64_t base = 0, latency = 32;
  std::vector<uint8_t> bytes;
  std::vector<uint8_t> stalls{0};  // a byte for each clock, with a bit for AR, R, AW, W and B
  uint64_t now = 0, beats_read = 0, beats_written = 0;

  // Look at the `m_axi_*` ports between two edges, and drive what the next edge will see.
  template <class Top> void step(Top& top) {
    const unsigned open = ~stalls[now % stalls.size()];
    top.m_axi_arready = open & 1;
    top.m_axi_awready = open >> 2 & 1;
    if (top.m_axi_arready && top.m_axi_arvalid)
      reads.push_back({top.m_axi_araddr, top.m_axi_arlen + 1u, now + latency});
    if (top.m_axi_awready && top.m_axi_awvalid)
      writes.push_back({top.m_axi_awaddr, top.m_axi_awlen + 1u});
    top.m_axi_wready = open >> 3 & 1 && !writes.empty() && top.m_axi_wvalid;
    top.m_axi_rvalid = open >> 1 & 1 && !top.m_axi_wready && is_due(reads);
    top.m_axi_bvalid = open >> 4 & 1 && is_due(answers);
    if (top.m_axi_wready) write(top);
    if (top.m_axi_rvalid) read(top);
    if (top.m_axi_bvalid) {
      top.m_axi_bresp = answers.front().response;
      answers.pop_front();
    }
    now++;
  }

 private:
  static constexpr uint8_t OKAY = 0, NO_SUCH_ADDRESS = 3;
  struct Burst {
    uint64_t address, beats, due = 0;
    uint8_t response = OKAY;
  };
  std::deque<Burst> reads, writes, answers;

  bool is_due(const std::deque<Burst>& queue) const {
    return !queue.empty() && queue.front().due <= now;
  }

  uint8_t* next_word(Burst& burst, size_t width) {
    const uint64_t address = burst.address;
    burst.address += width;
    burst.beats--;
    const bool inside = address >= base && address - base + width <= bytes.size();
    return inside ? &bytes[address - base] : nullptr;
  }

  template <class Top> void read(Top& top) {
    constexpr size_t width = sizeof top.m_axi_rdata;
    static const uint8_t zeros[width] = {};
    const uint8_t* word = next_word(reads.front(), width);
    memcpy(static_cast<void*>(&top.m_axi_rdata), word ? word : zeros, width);
    top.m_axi_rresp = word ? OKAY : NO_SUCH_ADDRESS;
    top.m_axi_rlast = !reads.front().beats;
    beats_read++;
    if (top.m_axi_rlast) reads.pop_front();
  }

  template <class Top> void write(Top& top) {
    constexpr size_t width = sizeof top.m_axi_wdata;
    Burst& burst = writes.front();
    if (uint8_t* word = next_word(burst, width)) {
      const auto* data = reinterpret_cast<const uint8_t*>(&top.m_axi_wdata);
      for (size_t index = 0; index < width; index++)
        if (top.m_axi_wstrb >> index & 1) word[index] = data[index];
    } else {
      burst.response = NO_SUCH_ADDRESS;
    }
    beats_written++;
    if (!burst.beats) {
      burst.due = now + latency;
      answers.push_back(burst);
      writes.pop_front();
    }
  }
};
