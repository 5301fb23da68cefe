// A two-stage requantizer that rounds once, with ties going up.
// `shift` is TFLite's signed exponent: the scale is multiplier * 2^(shift - 31).
module requant (
    input  logic               clk,
    input  logic               rst_n,
    input  logic               en,
    input  logic signed [31:0] acc_in,
    input  logic signed [31:0] mult,
    input  logic signed [ 5:0] sh,
    input  logic signed [ 7:0] zp,
    output logic signed [ 7:0] y
);
  logic signed [63:0] product;
  wire        [ 5:0] n = 31 - sh;
  wire signed [63:0] half = (64'sd1 << n) >> 1;
  wire signed [63:0] sum = ((product + half) >>> n) + zp;

  always_ff @(posedge clk or negedge rst_n)
    if (!rst_n) begin
      product <= 0;
      y <= 0;
    end else if (en) begin
      product <= acc_in * mult;
      y <= sum > 127 ? 8'sd127 : sum < -128 ? -8'sd128 : sum[7:0];
    end
endmodule
