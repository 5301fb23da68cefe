// The three inputs of the array and of the accelerator, which must be taken in step.
`X x;
`W w;
`CFG cfg;
assign x = `X_BEAT, w = `W_BEAT, cfg = `CFG_BEAT;

wire takes_x = s_axis_x_tvalid && s_axis_x_tready, takes_w = s_axis_w_tvalid && s_axis_w_tready;
assign starts = s_axis_cfg_tvalid && s_axis_cfg_tready;
assign beats = (`ROWS * cfg.cols + `LANES - 1) / `LANES;
assign pushed_back = s_axis_x_tvalid && s_axis_w_tvalid && s_axis_cfg_tvalid && !takes_x;

always_comb begin
  assume (!s_axis_cfg_tvalid || (1 <= cfg.cols && cfg.cols <= `COLS));

  x_and_w_go_together : assert (takes_x == takes_w && (!takes_x || s_axis_cfg_tvalid));
  cfg_goes_with_the_last : assert (starts == (takes_x && s_axis_x_tlast));
end

`ifdef FOLLOW_DATA
// The first cell multiplies each pair of beats once, and multiplies by zero on every other clock.
wire [8:0] \array.cell_0_0.x , \array.cell_0_0.w ;
wire \array.cell_0_0.first ;

function automatic [8:0] less(input [7:0] code, input [7:0] zero_point, input is_signed);
  less = {is_signed && code[7], code} - {is_signed && zero_point[7], zero_point};
endfunction

wire running, multiplies, settled, ends_sum;
wire [17:0] operands, at_cell = {\array.cell_0_0.x , \array.cell_0_0.w };
wire [8:0] x_step = less(x.x_0, cfg.x_zero_point, cfg.x_signed);
wire [8:0] w_step = less(w.w_0, cfg.w_zero_point_0, cfg.w_signed);
delay #(20, `TO_CELL) to_cell (clk, rst, {1'b1, takes_x, x_step, w_step}, {running, multiplies, operands});
delay #(2, `TO_NEXT_SUM) to_next_sum (clk, rst, {1'b1, starts}, {settled, ends_sum});

always_comb begin
  beat_reaches_the_cell : assert (!multiplies || at_cell == operands);
  stall_adds_nothing : assert (!running || multiplies || at_cell[17:9] == 0 || at_cell[8:0] == 0);
  sum_ends_with_its_tile : assert (!settled || \array.cell_0_0.first == ends_sum);
end
`endif
