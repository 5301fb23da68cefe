// The input of the quantizer and of the requantizer: one output beat for each beat in.
assign begins = `VALID && `READY, begins_the_last = begins;
assign any_ready = `READY, pushed_back = `VALID && !`READY;

`ifdef FOLLOW_DATA
`ifdef ACC
`ACC beat;
assign beat = `ACC_BEAT;

// A raw accumulator goes through unchanged, which ties each result to the beat that it is from.
wire was_raw;
wire [31:0] accumulator;
delay #(33, `LATENCY) sent (clk, rst, {begins && beat.raw, beat.acc_0}, {was_raw, accumulator});
always_comb result_is_of_its_beat : assert (!was_raw || \queue.i_payload [31:0] == accumulator);
`endif
`endif
