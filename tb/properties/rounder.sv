// The rounder gives round(value / 2^shift) + offset. Where that is beyond every code, it may give
// another number that is beyond them on the same side and has the same low bits.
module properties (input clk);
  `include "arithmetic.svh"
  `include "device.svh"
  `include "one_shot.svh"

  whole exact, lowest, highest, got;
  logic tie, negative;
  logic [2:0] mode;
  always @(posedge clk)
    if (clock == 0) begin
      assume (shift <= MAX_SHIFT && rounding <= HALF_EVEN);
      exact <= round($signed(value), shift, rounding) + $signed(offset);
      tie <= past_tie($signed(value), shift) == 0;
      {negative, mode} <= {$signed(value) < 0, rounding};
    end

  assign lowest = qmin(`CODE_BITS, 1), highest = qmax(`CODE_BITS, 0), got = $signed(rounded);
  wire in_reach = lowest <= exact && exact <= highest;

  always_comb
    if (clock == `LATENCY) begin
      exact_in_reach : assert (!in_reach || got == exact);
      same_side : assert ((got < lowest) == (exact < lowest) && (got > highest) == (exact > highest));
      same_low_bits : assert (got[`CODE_BITS-1:0] == exact[`CODE_BITS-1:0]);

      negative_tie_to_even : cover (in_reach && tie && negative && mode == HALF_EVEN);
      positive_tie_away : cover (in_reach && tie && !negative && mode == HALF_AWAY);
      far_below : cover (exact < -power(40));
      far_above : cover (exact > power(40));
    end
endmodule
