// What AXI asks of whoever drives a channel: no valid after a clock of reset, and a transfer that
// waits keeps its valid and its payload. `check` is assert for the device, and assume for its peer.
`define CHANNEL(check, name, valid, ready, payload) \
  wire name``_moves = valid && ready; \
  logic name``_stalled = 0, name``_was_reset = 1; \
  logic [255:0] name``_before; \
  always @(posedge clk) begin \
    name``_stalled <= !rst && valid && !ready; \
    name``_was_reset <= rst; \
    name``_before <= payload; \
  end \
  always_comb begin \
    name``_low_in_reset : check (!(name``_was_reset && valid)); \
    name``_held_in_a_stall : check (!name``_stalled || (valid && name``_before == payload)); \
  end

// An aligned, incrementing burst of whole words that stays within its 4 kB page.
`define LEGAL(addr, len, size, burst, lock) \
  (1 << size == `BUS_BYTES && burst == 1 && !lock && addr % `BUS_BYTES == 0 \
   && addr[11:0] + (len + 1) * `BUS_BYTES <= 4096)
