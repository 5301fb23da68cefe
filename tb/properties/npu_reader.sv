// The read channels of the NPU's master keep the rules, whatever the rest of the NPU asks for.
module properties (input clk);
  `include "device.svh"
  `include "npu_channel.svh"

  `CHANNEL(assert, ar, arvalid, arready, {arid, araddr, arlen, arsize, arburst, arcache, arprot})

  wire [$clog2(`IN_FLIGHT + 1)-1:0] \askers.level ;
  wire serving;
  logic [7:0] unanswered = 0;
  always @(posedge clk) unanswered <= rst ? 0 : unanswered + ar_moves - (rvalid && rready && rlast);

  always_comb begin
    assume (!rvalid || unanswered != 0);

    bursts_are_legal : assert (!arvalid || `LEGAL(araddr, arlen, arsize, arburst, arlock));
    data_never_waits : assert (rst || rready);
    few_in_flight : assert (unanswered + arvalid <= `IN_FLIGHT);
    idle_when_all_is_answered : assert (idle == (!arvalid && unanswered == 0));

    lemma_serving : assert (!serving || (!arvalid && unanswered < `IN_FLIGHT));
    lemma_level : assert (\askers.level == unanswered + arvalid);

    a_burst_stops_at_a_page : cover (
      ar_moves && ar_stalled && arlen != 0 && araddr[11:0] + (arlen + 1) * `BUS_BYTES == 4096);
    all_in_flight : cover (unanswered == `IN_FLIGHT);
    reset_with_reads_in_flight : cover (rst && unanswered > 1);
  end
endmodule
