// The three inputs of the array and of the accelerator, which must be taken in step.
`X x;
`W w;
`CFG cfg;
assign x = `X_BEAT, w = `W_BEAT, cfg = `CFG_BEAT;

wire takes_x = s_axis_x_tvalid && s_axis_x_tready, takes_w = s_axis_w_tvalid && s_axis_w_tready;
wire starts = s_axis_cfg_tvalid && s_axis_cfg_tready;
count left = 0;
always @(posedge clk)
  left <= rst ? 0 : starts ? (`ROWS * cfg.cols + `LANES - 1) / `LANES : left - begins;
assign begins = left != 0, begins_the_last = left == 1;
assign any_ready = s_axis_x_tready || s_axis_w_tready || s_axis_cfg_tready;
assign pushed_back = s_axis_x_tvalid && s_axis_w_tvalid && s_axis_cfg_tvalid && !takes_x;

wire [1:0] \array.sequencer.drain_state ;

always_comb begin
  assume (!s_axis_cfg_tvalid || (1 <= cfg.cols && cfg.cols <= `COLS));

  x_and_w_go_together : assert (takes_x == takes_w && (!takes_x || s_axis_cfg_tvalid));
  cfg_goes_with_the_last : assert (starts == (takes_x && s_axis_x_tlast));
  tiles_never_overlap : assert (left <= `MOST_BEATS && (!starts || left <= 1));
  lemma_one_of_three_states : assert (\array.sequencer.drain_state < 3);
end

`ifdef FOLLOW_DATA
// The first cell multiplies each pair of beats once, and multiplies by zero on every other clock.
wire [8:0] \array.grid.cell_0_0.x , \array.grid.cell_0_0.w ;
wire \array.grid.cell_0_0.saturate , \array.grid.cell_0_0.last ;

function automatic [8:0] less(input [7:0] code, input [7:0] zero_point, input is_signed);
  less = {is_signed && code[7], code} - {is_signed && zero_point[7], zero_point};
endfunction

wire multiplies, settled, adds, ends_sum, wraps;
wire [17:0] operands, at_cell = {\array.grid.cell_0_0.x , \array.grid.cell_0_0.w };
wire [8:0] x_step = less(x.x_0, cfg.x_zero_point, cfg.x_signed);
wire [8:0] w_step = less(w.w_0, cfg.w_zero_point_0, cfg.w_signed);
delay #(19, 1) to_cell (clk, 1'b0, {takes_x, x_step, w_step}, {multiplies, operands});
// A reset ends a sum too, behind the products that were on their way.
wire [3:0] control = {1'b1, takes_x, starts || rst, cfg.acc_overflow};
delay #(4, 1 + `LAG) to_adder (clk, 1'b0, control, {settled, adds, ends_sum, wraps});

always_comb begin
  beat_reaches_the_cell : assert (!multiplies || at_cell == operands);
  stall_adds_nothing : assert (multiplies || \array.grid.cell_0_0.x == 0);
  mode_meets_its_product : assert (!adds || \array.grid.cell_0_0.saturate == !wraps);
  sum_ends_with_its_tile : assert (!settled || \array.grid.cell_0_0.last == ends_sum);
end
`endif
