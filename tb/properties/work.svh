// A piece of work is an input beat, or for the array and the accelerator a tile. It owes a known
// number of results, which are begun one a clock. The arithmetic is cut out of these proofs, so
// that a result is any word at all.
typedef logic [$clog2(`DEPTH)+1:0] count;

wire \queue.issue , \queue.i_valid ;
wire [`WORD-1:0] \queue.i_payload ;

wire begins, begins_the_last, any_ready, pushed_back;
`ifdef CFG
`include "tile_inputs.svh"
`else
`include "element_inputs.svh"
`endif

always_comb begin
  each_result_is_booked : assert (\queue.issue == begins);
  not_ready_in_reset : assert (!(rst && any_ready));
end
