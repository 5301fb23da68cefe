// The write channels of the NPU's master keep the rules, whatever pieces it is given.
module properties (input clk);
  `include "device.svh"
  `include "npu_channel.svh"

  `CHANNEL(assert, aw, awvalid, awready, {awid, awaddr, awlen, awsize, awburst, awcache, awprot})
  `CHANNEL(assert, w, wvalid, wready, {wdata, wstrb, wlast})

  // A burst opens when its address is first shown. `owed` is its beats that have yet to move.
  wire opens = awvalid && !aw_stalled;
  logic [8:0] owed_before = 0, addresses = 0, bursts = 0;
  wire [8:0] owed = opens ? awlen + 1 : owed_before;
  always @(posedge clk) begin
    owed_before <= rst ? 0 : owed - w_moves;
    addresses <= rst ? 0 : addresses + aw_moves - (bvalid && bready);
    bursts <= rst ? 0 : bursts + (w_moves && wlast) - (bvalid && bready);
  end

  wire sending, starts, word_by_word;
  wire [$clog2(`WORDS + 1)-1:0] more;
  wire [31-$clog2(`BUS_BYTES):0] word_address;
  wire [$clog2(`IN_FLIGHT + 1)-1:0] unanswered;
  localparam PAGE_WORDS = 4096 / `BUS_BYTES;

  always_comb begin
    assume (!bvalid || (addresses != 0 && bursts != 0));

    bursts_are_legal : assert (!awvalid || `LEGAL(awaddr, awlen, awsize, awburst, awlock));
    a_burst_is_whole_before_the_next : assert (!opens || owed_before == 0);
    data_does_not_wait_for_the_address : assert (wvalid == (owed != 0));
    last_marks_the_last_beat : assert (!wvalid || wlast == (owed == 1));
    answers_never_wait : assert (rst || bready);
    idle_when_all_is_answered : assert (!idle || (!awvalid && !wvalid && addresses == 0));

    lemma_owed : assert (owed == (sending && !starts ? more + 2 : wvalid));
    lemma_starts : assert (!sending || !word_by_word || starts);
    lemma_in_page : assert (!sending || word_by_word || word_address % PAGE_WORDS + more < PAGE_WORDS);
    lemma_addresses : assert (unanswered == addresses + awvalid);
    lemma_bursts : assert (unanswered == bursts + wvalid);
    lemma_few : assert (unanswered <= `IN_FLIGHT && addresses <= unanswered && bursts <= unanswered);

    data_goes_ahead_of_its_address : cover (awvalid && !wvalid && awlen != 0);
    a_piece_crosses_a_page : cover (opens && word_by_word && awaddr[11:0] == 0 && addresses != 0);
    reset_in_a_burst : cover (rst && owed > 1);
  end
endmodule
