// The clamp saturates or wraps any value to any format, and flags it if it did not fit.
module properties (input clk);
  `include "arithmetic.svh"
  `include "device.svh"
  `include "one_shot.svh"

  whole given;
  always @(posedge clk) if (clock == 0) given <= $signed(i_value);

  always_comb
    if (leaves) begin
      assume (2 <= s.bits && s.bits <= `CODE_BITS);

      right_code : assert ($signed(o_code) == fit(given, s.bits, s.is_signed, s.overflow));
      right_flag : assert (o_overflowed == !fits(given, s.bits, s.is_signed));

      wraps_past_qmax : cover (s.overflow == WRAP && given == qmax(s.bits, s.is_signed) + 1);
      saturates_past_qmin : cover (s.overflow == SATURATE && given == qmin(s.bits, s.is_signed) - 1);
      widest_code_fits : cover (s.bits == `CODE_BITS && !o_overflowed && given == qmax(s.bits, 0));
    end
endmodule
