// One lane of the requantizer, on each side of its multiplier. The multiplier is cut out,
// so that the product is any number at all.
module properties (input clk);
  `include "arithmetic.svh"
  `include "device.svh"
  `include "one_shot.svh"

  wire signed [32:0] \multiplier.i_a ;
  wire [30:0] \multiplier.i_b ;
  wire signed [63:0] multiplier_o_value, \rounder.i_value ;

  `SCALE c;
  whole a, product, rounded_once;
  logic tag;
  always @(posedge clk) begin
    if (clock == 0) {c, tag} <= {i_scale, i_tag};
    if (clock == 0) a <= $signed(i_acc);
    if (clock == `MULTIPLIED) product <= multiplier_o_value;
    if (clock == `ROUND) rounded_once <= \rounder.i_value ;
  end

  // A raw accumulator is one that is multiplied by 1, and not rounded.
  wire [1:0] method = s.raw ? SINGLE : s.method;

  // `double` first rounds to a multiple of 2^t, and `float32` to a float. All then divide by 2^n.
  // The proof stops half way, at `rounded_once`: in one piece it does not finish.
  wire [6:0] t = method != DOUBLE ? 0 : c.shift < 31 ? c.shift : 31;
  whole first, exact, low, high, code;
  assign first = method == FLOAT32 ? f32(product) : round(product, t, HALF_UP) <<< t;
  assign exact = round(rounded_once, c.shift, s.rounding) + $signed(s.zero_point);
  assign low = $signed(s.activation_min), high = $signed(s.activation_max);
  assign code = limit(fit(exact, s.bits, s.is_signed, s.overflow), low, high);

  always_comb begin
    if (clock == 1 && !s.raw) begin
      assume (s.method <= FLOAT32 && s.rounding <= HALF_EVEN && c.shift <= MAX_SHIFT);
      assume (2 <= s.bits && s.bits <= `CODE_BITS);
      assume (fits($signed(s.zero_point), s.bits, s.is_signed));
      assume (fits(low, s.bits, s.is_signed) && fits(high, s.bits, s.is_signed) && low <= high);
    end
    if (entered && clock == `MULTIPLY) begin
      right_multiplicand : assert (\multiplier.i_a == (method == FLOAT32 ? f32(a) : a));
      right_multiplier : assert (\multiplier.i_b == (s.raw ? 1 : c.multiplier));

      float32_rounds_the_accumulator : cover (\multiplier.i_a != a);
    end
    if (entered && clock == `ROUND) begin
      assume (-power(62) < product && product < power(62));  // as |a| <= 2^31 and m < 2^31

      right_first_rounding : assert (\rounder.i_value == first);

      double_rounds_the_product : cover (method == DOUBLE && first != product);
      float32_rounds_the_product : cover (method == FLOAT32 && first != product);
    end
    if (leaves) begin
      right_code : assert ($signed(o_y) == (s.raw ? $signed(rounded_once[31:0]) : code));
      right_flag : assert (o_overflowed == (!s.raw && !fits(exact, s.bits, s.is_signed)));
      tag_travels : assert (o_tag == tag);

      gives_an_accumulator : cover (s.raw && $signed(o_y) < -1000);
      gives_a_code_in_range : cover (!s.raw && !o_overflowed && low < code && code < high);
      wraps_into_the_activation : cover (o_overflowed && s.overflow == WRAP && code == low && low < high);
    end
  end
endmodule
