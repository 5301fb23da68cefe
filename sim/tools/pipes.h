// The two pipes between Python and a harness on Verilator. They carry 64-bit numbers, and blocks
// of bytes that each follow their length. tb/streams/protocol.py is the other end.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace pipes {

constexpr uint64_t CLOSED = UINT64_MAX;
static FILE *requests, *replies;

inline void open() {
  int incoming, outgoing;
  const char* numbers = getenv("QMAC_PIPES");
  if (!numbers || sscanf(numbers, "%d %d", &incoming, &outgoing) != 2) exit(2);
  requests = fdopen(incoming, "rb");
  replies = fdopen(outgoing, "wb");
}

// The next number, or CLOSED if Python has no more to ask.
inline uint64_t read_number() {
  uint64_t number;
  return fread(&number, sizeof number, 1, requests) ? number : CLOSED;
}

template <class T> void read_onto(std::vector<T>& items, size_t count) {
  const size_t start = items.size();
  items.resize(start + count);
  if (fread(items.data() + start, sizeof(T), count, requests) != count) exit(1);
}

inline void read_block_onto(std::vector<uint8_t>& bytes) { read_onto(bytes, read_number()); }

inline void write_number(uint64_t number) { fwrite(&number, sizeof number, 1, replies); }

template <class T> void write_block(const std::vector<T>& block) {
  write_number(block.size() * sizeof(T));
  fwrite(block.data(), sizeof(T), block.size(), replies);
}

// Hand over what was written, and the log with it.
inline void send() { fflush(nullptr); }

inline void say_ready() { write_number(0), send(); }

}  // namespace pipes
