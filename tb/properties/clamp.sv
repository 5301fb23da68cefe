// The clamp saturates or wraps any value to any format, and flags it if it did not fit.
module properties (input clk);
  `include "arithmetic.svh"
  `include "device.svh"
  `include "one_shot.svh"

  logic [6:0] width;
  logic is_signed, overflow;
  whole given;
  always @(posedge clk) begin
    if (clock == 0) begin
      assume (2 <= bits && bits <= `CODE_BITS);
      width <= bits;
      {is_signed, overflow} <= {\signed , wrap};
    end
    if (clock == `LEAD) given <= $signed(value);
  end

  always_comb
    if (clock == `LEAD + `LATENCY) begin
      right_code : assert ($signed(code) == fit(given, width, is_signed, overflow));
      right_flag : assert (overflowed == !fits(given, width, is_signed));

      wraps_past_qmax : cover (overflow == WRAP && given == qmax(width, is_signed) + 1);
      saturates_past_qmin : cover (overflow == SATURATE && given == qmin(width, is_signed) - 1);
      widest_code_fits : cover (width == `CODE_BITS && !overflowed && given == qmax(width, 0));
    end
endmodule
