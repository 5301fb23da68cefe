// Devices that cannot be checked, or only with more flags.

module hangs (input [15:0] x, output reg [7:0] y);
  always @(x) while (x[15]) y = !y;
endmodule

module finishes (input [15:0] x, output [7:0] y);
  assign y = x;
  initial #3000 $finish;
endmodule

module enabled (input clk, en, input [15:0] x, output reg [7:0] y);
  always @(posedge clk) if (en) y <= x;
endmodule

module stuck (input [15:0] x, output [7:0] y);
  assign y = 0;
endmodule

module integrates (input clk, input [15:0] x, output reg [7:0] y = 0);
  always @(posedge clk) y <= y + x + 1;
endmodule

module short_table (input signed [15:0] x, input [3:0] n, output [15:0] y);
  assign y = n < 12 ? x >>> n : 16'shx;
endmodule

// Its sign skips the register that its magnitude goes through.
module skewed (input clk, input signed [15:0] x, output reg signed [15:0] y);
  reg [15:0] size;
  always @(posedge clk) begin
    size <= (x < 0 ? -x : x) / 16'd4;
    y <= x < 0 ? -size : size;
  end
endmodule

// The half is added in the input's own width.
module carry_lost (input signed [15:0] x, output signed [7:0] y);
  wire signed [15:0] nudged = x + 16'sd8, rounded = nudged >>> 4;
  assign y = rounded > 127 ? 127 : rounded < -128 ? -128 : rounded;
endmodule
