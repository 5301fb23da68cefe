// The NPU's AXI4-Lite slave keeps the rules with any master that does, and answers each access once.
module properties (input clk);
  `include "device.svh"
  `include "npu_channel.svh"

  `CHANNEL(assume, aw, awvalid, awready, {awaddr, awprot})
  `CHANNEL(assume, w, wvalid, wready, {wdata, wstrb})
  `CHANNEL(assume, ar, arvalid, arready, {araddr, arprot})
  `CHANNEL(assert, b, bvalid, bready, bresp)
  `CHANNEL(assert, r, rvalid, rready, {rdata, rresp})

  // What has been taken and not yet answered.
  logic [1:0] addresses = 0, words = 0, reads = 0;
  logic write_ignored = 0;
  always @(posedge clk) begin
    addresses <= rst ? 0 : addresses + aw_moves - b_moves;
    words <= rst ? 0 : words + w_moves - b_moves;
    reads <= rst ? 0 : reads + ar_moves - r_moves;
    write_ignored <= !rst && awvalid && wvalid && !bvalid && !awready;
  end

  always_comb begin
    one_answer_for_each_write : assert (addresses == bvalid && words == bvalid);
    one_answer_for_each_read : assert (reads == rvalid);
    a_write_is_taken_in_a_clock : assert (!write_ignored || (awready && wready));
    a_read_is_taken_at_once : assert (rst || rvalid || arready);
    never_exclusive : assert (bresp != 1 && rresp != 1);

    lemma_ready_for_an_offer : assert (!awready || (aw_stalled && w_stalled && !bvalid));

    refuses_a_write_after_a_stall : cover (b_moves && b_stalled && bresp == 2);
    reads_after_a_stall : cover (r_moves && r_stalled && rdata != 0);
    reset_with_an_answer_due : cover (rst && bvalid && rvalid);
  end
endmodule
