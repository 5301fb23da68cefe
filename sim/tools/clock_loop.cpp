// Verilator's player: plays packed beats into any AXI4-Stream design and records what comes out.
// It follows tb/streams/protocol.py, and keeps the same time as tb/streams/player.py.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "Vtop.h"
#include "pipes.h"
#include "verilated.h"
#if VM_TRACE
#include "verilated_vcd_c.h"
#endif
#if VM_COVERAGE
#include "verilated_cov.h"
#endif

namespace {

using namespace pipes;
using Bytes = std::vector<uint8_t>;
constexpr uint64_t RESET = 0, NEVER = UINT64_MAX, MORE_TO_COME = NEVER, QUIET_CLOCKS = 64;
enum Breach : uint64_t { NONE, HANG, RETRACTED, UNKNOWN_BITS, VALID_IN_RESET, FLOOD };

// One signal that travels with a beat.
struct Field {
  void* signal;
  unsigned bits;

  size_t size() const { return (bits + 7) / 8; }
  uint8_t* bytes() const { return static_cast<uint8_t*>(signal); }
};

struct Progress {
  uint64_t beats = 0, gaps = 0, waits = 0;
  Bytes queue;       // an input's beats to come, or the output's beats so far
  size_t next = 0;   // where an input's next beat starts
  bool held = false; // a beat is valid and not yet taken
};

struct Stream : Progress {
  CData &valid, &ready;
  std::vector<Field> fields;

  Stream(CData& valid, CData& ready, std::vector<Field> fields)
      : valid(valid), ready(ready), fields(fields) {}

  void restart() { static_cast<Progress&>(*this) = {}; }
  bool starved() const { return !held && next == queue.size(); }

  // Drive the next beat or, in a stall, its inverse, which the RTL must ignore.
  void offer(bool stalled) {
    if (!held && next < queue.size()) {
      size_t at = next;
      for (const Field& field : fields) {
        memcpy(field.signal, &queue[at], field.size());
        at += field.size();
        if (stalled)
          for (size_t i = 0; i < field.size(); i++) field.bytes()[i] ^= field.bits == 1 ? 1 : 0xff;
      }
      held = !stalled;
      held ? next = at : gaps++;
    }
    valid = held;
  }
};

struct Ports {
  std::vector<Stream> sources;
  Stream sink;
  std::vector<const IData*> counters;
};

#include "ports.h" // ports_of(top), the table of this design's ports

std::string scratch_file(const char* name) {
  const char* folder = getenv("QMAC_SCRATCH");
  return std::string(folder ? folder : ".") + "/" + name;
}

struct Player {
  VerilatedContext& context;
  Vtop top{&context};
  Ports ports = ports_of(top);
  std::vector<Stream>& sources = ports.sources;
  Stream& sink = ports.sink;
  Bytes pattern, waiting_beat;
  std::vector<uint64_t> clocks;
  uint64_t patience = 0, clock = 0, first_clock = 0, moved_at = 0;
  size_t phase = 0;
  Breach breach = NONE;
#if VM_TRACE
  VerilatedVcdC waves{nullptr};
#endif

  void settle(bool level) {
    top.clk = level;
    top.eval();
#if VM_TRACE
    waves.dump(context.time());
    context.timeInc(5000);
#endif
  }

  void reset() {
    patience = read_number();
    pattern.clear();
    read_block_onto(pattern);
    for (Stream& source : sources) source.restart(), source.valid = 0;
    sink.restart(), sink.ready = 0;
    clock = moved_at = phase = 0;
    first_clock = NEVER;
    top.rst = 1;
    settle(0), settle(1);
    top.rst = 0;
    breach = sink.valid ? VALID_IN_RESET : NONE;
  }

  // Bit i of `stalls` is for source i, and the next is for the sink.
  void drive(unsigned stalls) {
    for (Stream& source : sources) source.offer(stalls & 1), stalls >>= 1;
    sink.ready = !(stalls & 1), sink.gaps += stalls & 1;
  }

  Breach sample() {
    for (Stream& source : sources) {
      if (source.held && source.ready) {
        source.held = false, source.beats++;
        moved_at = clock, first_clock = std::min(first_clock, clock);
      }
      source.waits += source.held;
    }
    if (!sink.valid) return sink.held ? RETRACTED : NONE;
    const size_t start = sink.queue.size();
    for (const Field& field : sink.fields)
      sink.queue.insert(sink.queue.end(), field.bytes(), field.bytes() + field.size());
    const auto beat = sink.queue.begin() + start;
    if (sink.held && !std::equal(beat, sink.queue.end(), waiting_beat.begin())) return RETRACTED;
    sink.held = !sink.ready;
    if (sink.ready) {
      sink.beats++, moved_at = clock;
      clocks.push_back(clock);
    } else {
      sink.waits++;
      waiting_beat.assign(beat, sink.queue.end());
      sink.queue.resize(start);
    }
    return NONE;
  }

  Breach run(uint64_t beats_out, uint64_t stop_at) {
    const auto starved = [](const Stream& s) { return s.starved(); };
    while (clock < stop_at) {
      if (sink.beats > beats_out || sink.beats > patience * (sources[0].beats + 1)) return FLOOD;
      const uint64_t idle = clock - moved_at;
      if (beats_out == MORE_TO_COME && std::any_of(sources.begin(), sources.end(), starved)) break;
      if (sink.beats == beats_out && idle >= QUIET_CLOCKS && !sink.held) break;
      if (idle > patience) return HANG;

      drive(pattern[phase]);
      if (++phase == pattern.size()) phase = 0;
      settle(0);
      clock++;
      if (const Breach found = sample()) return found;
      settle(1);
    }
    return NONE;
  }

  void play() {
    const uint64_t beats_out = read_number(), stop_at = read_number();
    for (Stream& s : sources) {
      s.queue.erase(s.queue.begin(), s.queue.begin() + s.next);
      s.next = 0;
      read_block_onto(s.queue);
    }
    sink.queue.clear();
    clocks.clear();
    if (!breach) breach = run(beats_out, stop_at);

    for (uint64_t number : {uint64_t(breach), clock, first_clock}) write_number(number);
    for (size_t i = 0; i <= sources.size(); i++) {
      const Stream& s = i < sources.size() ? sources[i] : sink;
      for (uint64_t number : {s.beats, s.gaps, s.waits}) write_number(number);
    }
    for (const IData* counter : ports.counters) write_number(*counter);
    write_block(sink.queue);
    write_block(clocks);
    send();
  }
};

} // namespace

int main(int argc, char** argv) {
  pipes::open();
  VerilatedContext context;
  context.threads(1);
  context.commandArgs(argc, argv);
  context.traceEverOn(VM_TRACE);
  Player player{context};
#if VM_TRACE
  player.top.trace(&player.waves, 99);
  player.waves.open(scratch_file("waves.vcd").c_str());
#endif
  say_ready();

  for (uint64_t request; (request = read_number()) != CLOSED;)
    request == RESET ? player.reset() : player.play();

  player.top.final();
#if VM_TRACE
  player.waves.close();
#endif
#if VM_COVERAGE
  context.coveragep()->write(scratch_file("coverage.dat").c_str());
#endif
}
