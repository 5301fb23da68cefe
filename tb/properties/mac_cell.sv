// After any number of terms, a cell holds their sum, saturated or wrapped after every addition,
// and a flag that says whether any addition overflowed.
module properties (input clk);
  `include "arithmetic.svh"
  `include "device.svh"

  // The induction needs to see the running sum.
`ifdef HALVES
  wire [17:0] acc_low;
  wire [`ACC_BITS-17:0] upper;  // the upper half, the flag, and whether that half is at an end
  wire [`ACC_BITS:0] running = {upper[`ACC_BITS-18:0], acc_low};
  wire signed [`ACC_BITS-19:0] high = upper[`ACC_BITS-19:0];
  wire at_an_end = high == qmin(`ACC_BITS - 18, 1) || high == qmax(`ACC_BITS - 18, 1);
  always_comb lemma_upper_end : assert (`ACC_BITS == 19 || upper[`ACC_BITS-17] == at_an_end);
`else
  wire [`ACC_BITS-1:0] acc;
  wire overflowed;
  wire [`ACC_BITS:0] running = {overflowed, acc};
`endif

  wire signed [17:0] product = $signed(x) * $signed(w), term;
  delay #(18, `LAG) lag (clk, 1'b0, product, term);

  logic signed [`ACC_BITS-1:0] sum = 0;
  logic flag = 0, finished = 0;
  logic [`ACC_BITS:0] expected;
  whole so_far, exact;
  assign so_far = first ? 72'sd0 : sum, exact = so_far + term;
  wire overflows = !fits(exact, `ACC_BITS, 1);

  always @(posedge clk) begin
    sum  <= fit(exact, `ACC_BITS, 1, saturate ? SATURATE : WRAP);
    flag <= overflows || (flag && !first);
    if (first) {finished, expected} <= {1'b1, flag, sum};
  end

  always_comb begin
    // An operand is a code less a zero point of the same type.
    assume ($signed(x) >= -255 && $signed(w) >= -255);

    right_result : assert (!finished || result == expected);
    lemma_running_sum : assert (running == {flag, sum});

    gives_a_negative_sum : cover (finished && expected[`ACC_BITS-1]);
    saturates_up : cover (saturate && exact > qmax(`ACC_BITS, 1));
    wraps_down : cover (!saturate && exact < qmin(`ACC_BITS, 1));
    recovers : cover (!first && saturate && flag && sum == qmax(`ACC_BITS, 1) && term < 0 && !overflows);
  end
endmodule
