// Verilator's player: plays packed beats into any AXI4-Stream design and records what comes out.
// It follows tb/streams/protocol.py, and keeps the same time as tb/streams/player.py. ports.h lists the ports.

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "Vtop.h"
#include "verilated.h"
#if VM_TRACE
#include "verilated_vcd_c.h"
#endif
#if VM_COVERAGE
#include "verilated_cov.h"
#endif

#include "ports.h"

namespace {

using Bytes = std::vector<uint8_t>;
constexpr uint64_t RESET = 0, NEVER = UINT64_MAX, MORE_TO_COME = NEVER, QUIET_CLOCKS = 64;
enum Fault : uint64_t { NONE, HANG, RETRACTED, UNKNOWN_BITS, VALID_IN_RESET, FLOOD };

FILE *requests, *replies;

uint64_t read_number() {
  uint64_t number;
  return fread(&number, sizeof number, 1, requests) ? number : NEVER;
}

void read_block(Bytes& onto) {
  const size_t start = onto.size(), size = read_number();
  onto.resize(start + size);
  if (fread(onto.data() + start, 1, size, requests) != size) exit(1);
}

void write_number(uint64_t number) { fwrite(&number, sizeof number, 1, replies); }

template <class T> void write_block(const std::vector<T>& block) {
  write_number(block.size() * sizeof(T));
  fwrite(block.data(), sizeof(T), block.size(), replies);
}

struct Stream {
  uint64_t beats = 0, gaps = 0, waits = 0;
  Bytes queue;       // an input's beats to come, or the output's beats so far
  size_t next = 0;   // where an input's next beat starts
  bool held = false; // a beat is valid and not yet taken
};

#define STREAM(valid, ready, fields) +1
constexpr int SOURCES = 0 EACH_SOURCE;
#undef STREAM

struct Player {
  VerilatedContext& context;
  Vtop top{&context};
  Stream sources[SOURCES], sink;
  Bytes pattern, waiting_beat;
  std::vector<uint64_t> clocks;
  uint64_t patience = 0, clock = 0, first_clock = 0, moved_at = 0;
  size_t phase = 0;
  Fault fault = NONE;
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
    read_block(pattern);
    std::fill(sources, sources + SOURCES, Stream());
    sink = Stream();
    clock = moved_at = phase = 0;
    first_clock = NEVER;
#define STREAM(valid, ready, fields) top.valid = 0;
    EACH_SOURCE
#undef STREAM
#define STREAM(valid, ready, fields)                                                               \
  top.ready = 0, top.rst = 1;                                                                      \
  settle(0), settle(1);                                                                            \
  top.rst = 0, fault = top.valid ? VALID_IN_RESET : NONE;
    THE_SINK
#undef STREAM
  }

  // Each source drives its next beat or, in a stall, its inverse, which the RTL must ignore.
  void drive(unsigned stalls) {
    Stream* s = sources;
#define FIELD(signal, size)                                                                        \
  {                                                                                                \
    auto* bytes = reinterpret_cast<uint8_t*>(&top.signal);                                         \
    memcpy(bytes, &s->queue[at], size);                                                            \
    if (!s->held)                                                                                  \
      for (int i = 0; i < size; i++) bytes[i] ^= strstr(#signal, "_tlast") ? 1 : 0xff;             \
    at += size;                                                                                    \
  }
#define STREAM(valid, ready, fields)                                                               \
  if (!s->held && s->next < s->queue.size()) {                                                     \
    size_t at = s->next;                                                                           \
    s->held = !(stalls & 1);                                                                       \
    fields;                                                                                        \
    s->held ? s->next = at : s->gaps++;                                                            \
  }                                                                                                \
  top.valid = s->held, stalls >>= 1, s++;
    EACH_SOURCE
#undef STREAM
#undef FIELD
#define STREAM(valid, ready, fields) top.ready = !(stalls & 1), sink.gaps += stalls & 1;
    THE_SINK
#undef STREAM
  }

  Fault sample() {
    Stream* s = sources;
#define STREAM(valid, ready, fields)                                                               \
  if (s->held && top.ready) {                                                                      \
    s->held = false, s->beats++;                                                                   \
    moved_at = clock, first_clock = std::min(first_clock, clock);                                  \
  }                                                                                                \
  s->waits += s->held, s++;
    EACH_SOURCE
#undef STREAM
    const size_t start = sink.queue.size();
    bool taken;
#define FIELD(signal, size)                                                                        \
  {                                                                                                \
    auto* bytes = reinterpret_cast<const uint8_t*>(&top.signal);                                   \
    sink.queue.insert(sink.queue.end(), bytes, bytes + size);                                      \
  }
#define STREAM(valid, ready, fields)                                                               \
  if (!top.valid) return sink.held ? RETRACTED : NONE;                                             \
  fields;                                                                                          \
  taken = top.ready;
    THE_SINK
#undef STREAM
#undef FIELD
    const auto beat = sink.queue.begin() + start;
    if (sink.held && !std::equal(beat, sink.queue.end(), waiting_beat.begin())) return RETRACTED;
    sink.held = !taken;
    if (taken) {
      sink.beats++, moved_at = clock;
      clocks.push_back(clock);
    } else {
      sink.waits++;
      waiting_beat.assign(beat, sink.queue.end());
      sink.queue.resize(start);
    }
    return NONE;
  }

  Fault run(uint64_t beats_out, uint64_t stop_at) {
    const auto starved = [](const Stream& s) { return !s.held && s.next == s.queue.size(); };
    while (clock < stop_at) {
      if (sink.beats > beats_out || sink.beats > patience * (sources[0].beats + 1)) return FLOOD;
      const uint64_t idle = clock - moved_at;
      if (beats_out == MORE_TO_COME && std::any_of(sources, sources + SOURCES, starved)) break;
      if (sink.beats == beats_out && idle >= QUIET_CLOCKS && !sink.held) break;
      if (idle > patience) return HANG;

      drive(pattern[phase]);
      if (++phase == pattern.size()) phase = 0;
      settle(0);
      clock++;
      if (const Fault found = sample()) return found;
      settle(1);
    }
    return NONE;
  }

  void play() {
    const uint64_t beats_out = read_number(), stop_at = read_number();
    for (Stream& s : sources) {
      s.queue.erase(s.queue.begin(), s.queue.begin() + s.next);
      s.next = 0;
      read_block(s.queue);
    }
    sink.queue.clear();
    clocks.clear();
    if (!fault) fault = run(beats_out, stop_at);

    for (uint64_t number : {uint64_t(fault), clock, first_clock}) write_number(number);
    for (int i = 0; i <= SOURCES; i++) {
      const Stream& s = i < SOURCES ? sources[i] : sink;
      for (uint64_t number : {s.beats, s.gaps, s.waits}) write_number(number);
    }
#define COUNTER(signal) write_number(top.signal);
    EACH_COUNTER
    write_block(sink.queue);
    write_block(clocks);
    fflush(replies);
  }
};

} // namespace

int main(int argc, char** argv) {
  int incoming, outgoing;
  const char* pipes = getenv("QMAC_PIPES");
  if (!pipes || sscanf(pipes, "%d %d", &incoming, &outgoing) != 2) return 2;
  requests = fdopen(incoming, "rb");
  replies = fdopen(outgoing, "wb");

  VerilatedContext context;
  context.threads(1);
  context.commandArgs(argc, argv);
  context.traceEverOn(VM_TRACE);
  Player player{context};
#if VM_TRACE
  player.top.trace(&player.waves, 99);
  player.waves.open("waves.vcd");
#endif
  write_number(0); // ready
  fflush(replies);

  for (uint64_t request; (request = read_number()) != NEVER;)
    request == RESET ? player.reset() : player.play();

  player.top.final();
#if VM_TRACE
  player.waves.close();
#endif
#if VM_COVERAGE
  context.coveragep()->write("coverage.dat");
#endif
}
