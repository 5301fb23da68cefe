// What `now` was CLOCKS ago. A `clear` makes all of its past zero.
module delay #(
    parameter WIDTH = 1,
    parameter CLOCKS = 1
) (
    input clk,
    input clear,
    input [WIDTH-1:0] now,
    output [WIDTH-1:0] then
);
  logic [WIDTH*CLOCKS:0] history = 0;
  wire [WIDTH*(CLOCKS+1)-1:0] line = {history, now};
  always @(posedge clk) history <= clear ? 0 : line;
  assign then = line[WIDTH*CLOCKS+:WIDTH];
endmodule
