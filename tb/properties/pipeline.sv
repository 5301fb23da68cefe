// From the input ports to the output queue: under any stalls and resets, each result that is owed
// arrives exactly once, LATENCY clocks after it was begun, and nothing else arrives. The counters
// total the flags of those that arrive.
module properties (input clk);
  `define FOLLOW_DATA
  `include "device.svh"
  `include "work.svh"

  wire arrives, ends_work;
  delay #(2, `LATENCY) pipeline (clk, rst, {begins, begins_the_last}, {arrives, ends_work});

  wire [`FLAGS-1:0] flagged = arrives ? \queue.i_payload [32+:`FLAGS] : `FLAGS'b0;
  logic [32*`FLAGS-1:0] totals = 0;
  always @(posedge clk)
    for (int i = 0; i < `FLAGS; i++) totals[32*i+:32] <= rst ? 0 : totals[32*i+:32] + flagged[i];

  always_comb begin
    counters_total_the_flags : assert (`COUNTERS == totals);
    each_result_comes_once : assert (\queue.i_valid == arrives);
`ifdef CFG
    last_ends_the_tile : assert (!arrives || \queue.i_payload [`WORD-1] == ends_work);
`endif

    counts_a_flag : cover (totals[0]);
    work_ends : cover (arrives && ends_work);
    reset_in_mid_work : cover (rst && arrives);
  end
endmodule
