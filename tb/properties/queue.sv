// From the output queue to the port: under any stalls and resets, no result is lost, repeated,
// reordered or altered. The assertions named lemma_ look inside the queue, for the induction.
module properties (input clk);
  `include "device.svh"
  `include "work.svh"

  typedef logic [$clog2(`DEPTH)-1:0] address;
  wire [$clog2(`DEPTH)-1:0] \queue.head , \queue.tail , \queue.booked ;
  wire \queue.has_left ;

  // How many results have been begun, have reached the queue, and have been given.
  count begun = 0, arrived = 0, given = 0;
  wire arrives = \queue.i_valid , gives = m_axis_y_tvalid && m_axis_y_tready;
  always @(posedge clk) begin
    begun   <= rst ? 0 : begun + begins;
    arrived <= rst ? 0 : arrived + arrives;
    given   <= rst ? 0 : given + gives;
  end
  count owed, queued, stored;
  assign owed = begun - given, queued = arrived - given, stored = queued - m_axis_y_tvalid;

  // Follow any one result.
  (* anyseq *) wire choose;
  logic watching = 0;
  logic [`WORD-1:0] expected;
  count place, ahead;
  assign ahead = place - given;
  wire on_show = watching && ahead == 0 && m_axis_y_tvalid;
  always @(posedge clk)
    if (rst || (on_show && gives)) watching <= 0;
    else if (!watching && choose && arrives)
      {watching, place, expected} <= {1'b1, arrived, \queue.i_payload };

  logic [`WORD-1:0] shown, shown_before;
  logic stalled = 0, kept_waiting = 0;
  assign shown = `SHOWN;
  always @(posedge clk) begin
    stalled <= !rst && m_axis_y_tvalid && !m_axis_y_tready;
    kept_waiting <= !rst && !m_axis_y_tvalid && queued != 0;
    shown_before <= shown;
  end

  always_comb begin
    assume (!arrives || arrived != begun);  // pipeline.sv proves that none arrives unbegun

    none_is_invented : assert (!m_axis_y_tvalid || queued != 0);
    none_is_lost : assert (!kept_waiting || m_axis_y_tvalid);
    none_is_altered : assert (!on_show || shown == expected);
    held_in_a_stall : assert (!stalled || (m_axis_y_tvalid && shown == shown_before));

    lemma_in_order : assert (queued <= owed && owed <= `DEPTH);
    lemma_booked : assert (\queue.booked == count'(owed - m_axis_y_tvalid + \queue.has_left ));
    lemma_tail : assert (\queue.tail == address'(arrived));
    lemma_head : assert (\queue.head == address'(arrived - stored));
    lemma_watched : assert (!watching || ahead < queued);
    lemma_stored : assert (!watching || on_show || storage[address'(place)] == expected);

    gives_a_stalled_beat : cover (on_show && gives && stalled);
    fills_and_pushes_back : cover (pushed_back && stored > `DEPTH / 2);
    reset_with_beats_inside : cover (rst && queued > 1);
  end
endmodule
