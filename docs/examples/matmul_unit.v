// A dot-product unit with a protocol of its own. Give it a pair of operands on each clock that
// `valid` is high, and raise `last` with the final pair. One clock later, `done` is high and `y`
// holds the sum plus `bias`, scaled by multiplier / 2^shift with ties going up.
module matmul_unit (
    input                clk,
    input                rst,
    input                valid,
    input                last,
    input  signed [ 7:0] x,
    input  signed [ 7:0] w,
    input  signed [23:0] bias,
    input  signed [31:0] multiplier,
    input         [ 5:0] shift,
    output reg           done,
    output reg signed [7:0] y
);
  reg  signed [31:0] acc;
  wire signed [31:0] sum = acc + x * w;
  wire signed [63:0] half = (64'sd1 << shift) >> 1;
  wire signed [63:0] scaled = ((sum + bias) * multiplier + half) >>> shift;

  always @(posedge clk) begin
    done <= !rst && valid && last;
    if (rst || (valid && last)) acc <= 0;
    else if (valid) acc <= sum;
    y <= scaled > 127 ? 127 : scaled < -128 ? -128 : scaled;
  end
endmodule
