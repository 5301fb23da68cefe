// One requantizer, with a different fault for each value of FAULT. With "none" it is tosa's.
module planted #(
    parameter FAULT = "none"
) (
    input  signed [31:0] acc,
    input  signed [31:0] m,
    input         [ 5:0] n,
    input  signed [ 7:0] zp,
    output reg    [ 7:0] y
);
  reg signed [95:0] a, factor, product, half, rounded, sum;
  reg [6:0] by;

  function automatic signed [95:0] clamp(input signed [95:0] value, low, high);
    clamp = value < low ? low : value > high ? high : value;
  endfunction

  always @* begin
    a = acc;
    factor = m;
    by = n;
    if (FAULT == "unsigned_acc") a = $unsigned(acc);
    if (FAULT == "narrow_acc") a = $signed(acc[23:0]);
    if (FAULT == "short_multiplier" || FAULT == "two") factor = m[31:16] << 16;
    if (FAULT == "long_shift") by = n + 1;

    product = a * factor;
    if (FAULT == "narrow_product") product = $signed(product[47:0]);
    if (FAULT == "zero_point_first") product = product + (zp <<< by);
    half = (96'sd1 <<< by) >>> 1;
    rounded = (product + half) >>> by;
    if (FAULT == "zero_point_first") rounded = product < 0 ? -((half - product) >>> by) : rounded;
    if (FAULT == "half_then_floor" && product < 0) rounded = (product - half) >>> by;
    if (FAULT == "logical_shift") rounded = $signed(64'(product + half) >> by);
    if (FAULT == "narrow_result") rounded = $signed(rounded[15:0]);
    if (FAULT == "zero_point_last") rounded = clamp(rounded, -128, 127);

    sum = FAULT == "zero_point_first" ? rounded : rounded + zp;
    if (FAULT == "unsigned_zero_point") sum = rounded + $signed({1'b0, zp});
    if (FAULT == "noise" && acc[6:0] == 7'd77) sum = sum + 1;
    y = FAULT == "zero_point_last" ? sum :
        clamp(sum, FAULT == "symmetric" || FAULT == "two" ? -127 : -128, 127);
  end
endmodule
