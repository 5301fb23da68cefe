// After any number of terms, a cell holds their sum, saturated or wrapped after every addition,
// and a flag that says whether any addition overflowed.
module properties (input clk);
  `include "arithmetic.svh"
  `include "device.svh"

  // The induction needs to see the running sum.
  wire [`ACC_BITS-1:0] acc;
  wire overflowed;

  // A solver is slow to see that two multipliers agree, unless they have the very same inputs.
  wire signed [8:0] x_held, w_held;
  wire [17:0] operands;
  wire signed [17:0] product = x_held * w_held, term;
  delay #(18, 1) holding (clk, 1'b0, {x, w}, operands);
  delay #(18, `LAG - 1) lag (clk, 1'b0, product, term);

  logic signed [`ACC_BITS-1:0] sum = 0;
  logic flag = 0;
  logic [`ACC_BITS:0] expected = 0;
  whole exact;
  assign exact = sum + term;
  wire overflows = !fits(exact, `ACC_BITS, 1);
  wire [`ACC_BITS-1:0] fitted = fit(exact, `ACC_BITS, 1, saturate ? SATURATE : WRAP);

  always @(posedge clk)
    if (last) {expected, flag, sum} <= {flag || overflows, fitted, 1'b0, `ACC_BITS'b0};
    else {flag, sum} <= {flag || overflows, fitted};

  always_comb begin
    right_result : assert ({result_overflowed, result} == expected);
    right_operands : assert ({x_held, w_held} == operands);
    lemma_running_sum : assert ({overflowed, acc} == {flag, sum});

    gives_a_negative_sum : cover (expected[`ACC_BITS-1]);
    saturates_up : cover (saturate && exact > qmax(`ACC_BITS, 1));
    wraps_down : cover (!saturate && exact < qmin(`ACC_BITS, 1));
    recovers : cover (saturate && flag && sum == qmax(`ACC_BITS, 1) && term < 0 && !overflows);
  end
endmodule
