// Each lane of the drain gives the sum of the cell that was asked for, plus its bias, saturated or
// wrapped. It is flagged if that cell was, or if the bias overflowed it.
module properties (input clk);
  `include "arithmetic.svh"
  `include "device.svh"
  `include "one_shot.svh"

  (* anyconst *) wire [$clog2(`LANES)-1:0] lane;
  wire [`ACC_BITS*`LANES*`BEATS-1:0] sums = `SUMS;
  wire [`LANES*`BEATS-1:0] flags = `FLAGS;

  logic [7:0] element;
  logic overflow, flag;
  whole bias, sum, exact;
  always @(posedge clk) begin
    if (clock == 0) begin
      assume (i_beat < `BEATS);
      element <= i_beat * `LANES + lane;
      bias <= $signed(i_biases[32*lane+:32]);
      overflow <= i_overflow;
    end
    if (clock == `WAIT) begin
      sum  <= $signed(sums[`ACC_BITS*element+:`ACC_BITS]);
      flag <= flags[element];
    end
  end
  assign exact = sum + bias;

  always_comb
    if (leaves) begin
      right_acc : assert ($signed(o_accs[32*lane+:32]) == fit(exact, `ACC_BITS, 1, overflow));
      right_flag : assert (o_overflowed[lane] == (flag || !fits(exact, `ACC_BITS, 1)));
      settings_travel : assert (o_settings == s);

      bias_saturates_up : cover (!flag && overflow == SATURATE && exact > qmax(`ACC_BITS, 1));
      bias_wraps_down : cover (!flag && overflow == WRAP && exact < qmin(`ACC_BITS, 1));
      last_cell_fits : cover (element == `LANES * `BEATS - 1 && !o_overflowed[lane]);
    end
endmodule
