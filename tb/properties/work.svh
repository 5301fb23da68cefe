// A piece of work is an input beat, or for the array and the accelerator a tile. It owes a known
// number of results, which are begun one a clock. The arithmetic is cut out of these proofs, so
// that a result is any word at all.
typedef logic [$clog2(`DEPTH)+1:0] count;

wire \queue.issue , \queue.i__valid ;
wire [`WORD-1:0] \queue.i__payload ;

wire starts, pushed_back;
count beats;
`ifdef CFG
`include "tile_inputs.svh"
`else
`include "element_inputs.svh"
`endif

count left = 0;
wire begins = left != 0;
always @(posedge clk) left <= rst ? 0 : starts ? beats : left - begins;

always_comb begin
  work_never_overlaps : assert (left <= `MOST_BEATS && (!starts || left <= 1));
  each_result_is_booked : assert (\queue.issue == begins);
end
