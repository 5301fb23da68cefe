// The arithmetic as the manual defines it, in integers so wide that nothing overflows.

typedef logic signed [71:0] whole;

localparam FLOOR = 0, TOWARD_ZERO = 1, HALF_UP = 2, HALF_AWAY = 3, HALF_EVEN = 4;
localparam SINGLE = 0, DOUBLE = 1, FLOAT32 = 2;
localparam SATURATE = 0, WRAP = 1;
localparam MAX_SHIFT = 62;

function automatic whole power(input [6:0] n);
  power = 72'sd1 <<< n;
endfunction

// Twice the fraction of value / 2^n, less one, in units of 2^-n: zero on a tie.
function automatic whole past_tie(input whole value, input [6:0] n);
  past_tie = ((value & (power(n) - 1)) <<< 1) - power(n);
endfunction

// value / 2^n, rounded.
function automatic whole round(input whole value, input [6:0] n, input [2:0] rounding);
  whole down, past;
  logic up;
  down = value >>> n;
  past = past_tie(value, n);
  case (rounding)
    FLOOR:       up = 0;
    TOWARD_ZERO: up = value < 0 && (down <<< n) != value;
    HALF_UP:     up = past >= 0;
    HALF_AWAY:   up = past > 0 || (past == 0 && value > 0);
    default:     up = past > 0 || (past == 0 && down[0]);
  endcase
  round = up ? down + 1 : down;
endfunction

// The nearest float32: the magnitude to 24 significant bits, ties to even.
function automatic whole f32(input whole value);
  whole size;
  logic [6:0] spare;
  integer i;
  size  = value < 0 ? -value : value;
  spare = 0;
  for (i = 24; i < 64; i = i + 1) if (size[i]) spare = i - 23;
  size = round(size, spare, HALF_EVEN) <<< spare;
  f32  = value < 0 ? -size : size;
endfunction

function automatic whole qmin(input [6:0] bits, input is_signed);
  qmin = is_signed ? -power(bits - 1) : 72'sd0;
endfunction

function automatic whole qmax(input [6:0] bits, input is_signed);
  qmax = qmin(bits, is_signed) + power(bits) - 1;
endfunction

function automatic logic fits(input whole value, input [6:0] bits, input is_signed);
  fits = qmin(bits, is_signed) <= value && value <= qmax(bits, is_signed);
endfunction

function automatic whole limit(input whole value, input whole low, input whole high);
  limit = value < low ? low : value > high ? high : value;
endfunction

// Saturated to the nearer end, or wrapped to the one code that is congruent modulo 2^bits.
function automatic whole fit(input whole value, input [6:0] bits, input is_signed, input overflow);
  whole low;
  low = qmin(bits, is_signed);
  if (overflow == WRAP) fit = low + ((value - low) & (power(bits) - 1));
  else fit = limit(value, low, qmax(bits, is_signed));
endfunction
