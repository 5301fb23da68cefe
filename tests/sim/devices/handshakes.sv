// Requantizers with handshakes, and one that supports only some shifts.

// Two stages that stall together.
module streamed #(parameter FAULT = "") (
    input clk, rst, in_valid, out_ready,
    input signed [15:0] acc,
    input [2:0] shift,
    output in_ready,
    output reg out_valid,
    output reg signed [7:0] y
);
  reg signed [15:0] scaled;
  reg full;
  assign in_ready = !out_valid || out_ready || FAULT == "lost";
  always @(posedge clk) begin
    if (in_ready || FAULT == "spoiled") scaled <= acc >>> shift;
    if (in_ready) y <= scaled > 127 ? 127 : scaled < -128 ? -128 : scaled;
    if (rst) {full, out_valid} <= 0;
    else if (in_ready) {full, out_valid} <= {in_valid, full};
  end
endmodule

// Beyond shifts of 5 to 9, it does as OTHERWISE says.
module some_shifts #(parameter OTHERWISE = "") (
    input signed [31:0] acc,
    input [4:0] shift,
    output signed [7:0] y
);
  wire supported = shift >= 5 && shift <= 9;
  wire [4:0] nearest = shift < 5 ? 5 : 9;
  wire [4:0] n = supported ? shift : OTHERWISE == "nearest" ? nearest : OTHERWISE == "none" ? 0 : 7;
  wire signed [32:0] scaled = (acc + (33'sd1 <<< n >>> 1)) >>> n;
  wire signed [7:0] code = scaled > 127 ? 127 : scaled < -128 ? -128 : scaled;
  assign y = supported ? code : OTHERWISE == "zero" ? 0 : OTHERWISE == "full" && acc > 0 ? 127 : code;
endmodule

// Wrong for one pattern of a positive accumulator, at any shift. No limit should hide that.
module one_sided (input signed [15:0] acc, input [2:0] shift, output signed [7:0] y);
  wire signed [15:0] scaled = acc >>> shift;
  assign y = (scaled > 127 ? 127 : scaled < -128 ? -128 : scaled) ^ (acc > 0 && acc[2:1] == 2);
endmodule
