// Correct devices, each in the manner of some family of real ones.

// The doubling high multiply and rounding divide of gemmlowp, with C's 32-bit variables.
module gemmlowp #(parameter LANES = 4) (
    input clk, rst_n, in_valid,
    input [32*LANES-1:0] acc,
    input [31:0] mult,
    input [7:0] exponent,
    input [31:0] offset,
    output reg out_valid,
    output reg [8*LANES-1:0] y
);
  wire [4:0] left = exponent[7] ? 0 : exponent, right = exponent[7] ? -exponent : 0;
  reg signed [63:0] ab;
  reg signed [31:0] high, total;
  reg [2:0] valid;
  wire signed [31:0] shifted = acc[31:0] << left;
  wire signed [63:0] nudge = ab >= 0 ? 1 << 30 : 1 - (1 << 30);
  wire [31:0] mask = (32'd1 << right) - 1;
  wire up = (high & mask) > (mask >> 1) + high[31];

  always @(posedge clk or negedge rst_n)
    if (!rst_n) {valid, out_valid, y} <= 0;
    else begin
      {out_valid, valid} <= {valid, in_valid};
      if (in_valid) ab <= shifted * $signed(mult);
      if (valid[0]) high <= (ab + nudge) / (64'sd1 <<< 31);
      if (valid[1]) total <= (high >>> right) + $signed({1'b0, up}) + $signed(offset);
      if (valid[2]) y[7:0] <= total > 127 ? 127 : total < -128 ? -128 : total;
    end
endmodule

// The same arithmetic with a shift port for each direction, a bias, and unsigned codes.
module two_shifts (
    input clk, rst,
    input signed [31:0] acc, bias,
    input [30:0] mult,
    input [4:0] left, right,
    input [7:0] zp,
    output [7:0] y
);
  reg signed [32:0] biased;
  reg signed [95:0] high;
  wire [95:0] size = ((high < 0 ? -high : high) + ((96'd1 << right) >> 1)) >> right;
  wire signed [95:0] total = (high < 0 ? -size : size) + zp;
  always @(posedge clk) begin
    biased <= rst ? 0 : acc + bias;
    high <= ((biased <<< left) * $signed({1'b0, mult}) + (96'sd1 <<< 30)) >>> 31;
  end
  assign y = total < 0 ? 0 : total > 255 ? 255 : total[7:0];
endmodule

// TOSA's apply_scale, which is defined for shifts from 2 to 62, with an int32 result.
module apply_scale #(parameter DOUBLE = 0) (
    input signed [31:0] value, multiplier,
    input signed [7:0] shift,
    output reg signed [31:0] result
);
  reg signed [64:0] round, wide;
  always @* begin
    round = 65'sd1 <<< (shift - 1);
    if (DOUBLE && shift > 31) round = round + (value >= 0 ? 1 << 30 : -(1 << 30));
    wide = (value * multiplier + round) >>> shift;
    result = wide > 65'sh7fffffff ? 32'h7fffffff : wide < -65'sh80000000 ? 32'h80000000 : wide;
    if (shift < 2 || shift > 62) result = 0;
  end
endmodule

// A signed Q15 multiplier that rounds twice, with its settings registered before use.
module q15 (
    input clk,
    input signed [23:0] acc,
    input [15:0] scale,
    input [3:0] shift,
    output reg signed [15:0] y
);
  reg signed [15:0] scale_1, scale_2, scale_3, scale_4;
  reg signed [25:0] high;
  wire signed [39:0] product = acc * scale_4;
  wire signed [26:0] half = (27'sd1 << shift) >> 1;
  wire signed [26:0] rounded = (high + half - $signed({1'b0, high < 0 && shift != 0})) >>> shift;
  always @(posedge clk) begin
    {scale_4, scale_3, scale_2, scale_1} <= {scale_3, scale_2, scale_1, scale};
    high <= (product + 16384) >>> 15;
    y <= rounded > 32767 ? 32767 : rounded < -32768 ? -32768 : rounded;
  end
endmodule

// An unsigned 16-bit multiplier, convergent rounding, int8 codes on a wide port, and DEPTH stages.
module deep #(parameter DEPTH = 37, POINT = 0) (
    input clk, ce,
    input [31:0] acc,
    input [15:0] scale,
    input [4:0] shift,
    output [31:0] y
);
  reg [48*DEPTH-1:0] stages;
  wire signed [47:0] product = $signed(acc) * $signed({1'b0, scale});
  always @(posedge clk) if (ce) stages <= #1 {stages, product};
  wire [5:0] n = shift + POINT;
  wire signed [48:0] late = $signed(stages[48*DEPTH-1-:48]);
  wire signed [48:0] nudge = n == 0 ? 0 : (49'd1 << (n - 1)) - 1 + late[n];
  wire signed [48:0] rounded = (late + nudge) >>> n;
  assign y = rounded > 127 ? 127 : rounded < -128 ? -128 : rounded;
endmodule

// Takes an input every 17 clocks, and multiplies by shifting and adding.
module serial (
    input clk, rst,
    input signed [15:0] acc,
    input [14:0] scale,
    input [4:0] shift,
    output reg signed [7:0] y
);
  reg [4:0] step;
  reg signed [31:0] addend, product;
  reg [14:0] rest;
  wire signed [31:0] floored = product >>> shift;
  always @(posedge clk) begin
    step <= rst || step == 16 ? 0 : step + 1;
    addend <= step == 0 ? acc : addend <<< 1;
    rest <= step == 0 ? scale : rest >> 1;
    product <= step == 0 ? 0 : rest[0] ? product + addend : product;
    if (step == 16) y <= floored > 127 ? 127 : floored < -128 ? -128 : floored;
  end
endmodule

// Drops SHIFT bits, toward zero, and wraps.
module rounder #(parameter IN = 16, OUT = 4, SHIFT = 5) (input [IN-1:0] x, output [OUT-1:0] y);
  assign y = $signed(x) / (1 << SHIFT);
endmodule

module typed (input shortint x, output byte y);
  always @* y = x >>> 8;
endmodule

module saturator (input signed [19:0] x, output signed [11:0] y);
  assign y = x[19:11] == {9{x[19]}} ? x[11:0] : {x[19], {11{!x[19]}}};
endmodule

// Shifts left for a positive amount and right for a negative one, with a ReLU and a zero point of 3.
module shifter (input signed [17:0] x, input signed [4:0] by, output [7:0] y);
  wire signed [39:0] total = ((40'(x) <<< 16) >>> (16 - by)) + 3;
  assign y = total < 3 ? 3 : total > 127 ? 127 : total;
endmodule
