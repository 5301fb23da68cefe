// The rounder gives round(value / 2^shift) + zero_point, whenever that fits its width.
module properties (input clk);
  `include "arithmetic.svh"
  `include "device.svh"
  `include "one_shot.svh"

  whole value, exact;
  logic [6:0] shift;
  always @(posedge clk) if (clock == 0) {value, shift} <= {72'($signed(i_value)), 7'(i_shift)};
  assign exact = round(value, shift, s.rounding) + $signed(s.zero_point);
  wire tie = past_tie(value, shift) == 0;

  always_comb
    if (leaves) begin
      assume (shift <= MAX_SHIFT && s.rounding <= HALF_EVEN && fits(exact, $bits(o_value), 1));

      right_value : assert ($signed(o_value) == exact);

      negative_tie_to_even : cover (tie && value < 0 && s.rounding == HALF_EVEN);
      positive_tie_away : cover (tie && value > 0 && s.rounding == HALF_AWAY);
      far_below : cover (exact < -power(40));
      far_above : cover (exact > power(40));
    end
endmodule
