// From the input ports to the output queue: under any stalls and resets, each result that is owed
// arrives exactly once, LATENCY clocks after it was begun, and nothing else arrives.
module properties (input clk);
  `define FOLLOW_DATA
  `include "device.svh"
  `include "work.svh"

  wire arrives, ends_work;
  delay #(2, `LATENCY) pipeline (clk, rst, {begins, left == 1}, {arrives, ends_work});

  always_comb begin
    each_result_comes_once : assert (\queue.i__valid == arrives);
`ifdef CFG
    last_ends_the_tile : assert (!arrives || \queue.i__payload [`WORD-1] == ends_work);
`endif

    work_ends : cover (arrives && ends_work);
    reset_in_mid_work : cover (rst && begins);
  end
endmodule
