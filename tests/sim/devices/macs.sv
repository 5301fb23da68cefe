// MAC units in many styles. Each is right unless its FAULT says otherwise.

// Streams in and out. Results leave a row a beat, the last row first.
module stream #(parameter N = 2, parameter FAULT = "") (
    input clk, rst_n, in_valid, in_last, c_ready,
    input [8*N-1:0] a, b,
    output in_ready, c_valid,
    output [32*N-1:0] c
);
  localparam ACC = FAULT == "narrow" ? 20 : 32, PRODUCT = FAULT == "cut" ? 15 : 17;
  reg taken = 0, closing, first, was_first;
  reg [7:0] left;
  wire [31:0] sums[N*N];
  wire take = in_valid && in_ready;
  wire leave = c_valid && (c_ready || FAULT == "backpressure");
  assign c_valid = left != 0;
  assign in_ready = !c_valid && !closing;
  always @(posedge clk)
    if (!rst_n) begin
      {closing, left, first} <= 1;
      if (FAULT != "reset") taken <= 0;
    end else begin
      taken <= take || (FAULT == "pause" && taken && !closing);
      closing <= take && in_last;
      was_first <= first;
      if (take) first <= in_last;
      left <= closing ? N : left - leave;
    end
  for (genvar i = 0; i < N; i++)
    for (genvar j = 0; j < N; j++) begin
      wire signed [8:0] x = {a[8*i+7], a[8*i+:8]}, w = {b[8*j+7], b[8*j+:8]};
      reg signed [PRODUCT-1:0] product = 0;
      reg signed [ACC-1:0] acc;
      wire signed [31:0] wide = acc;
      assign sums[N*i+j] = FAULT == "cell" && i == 1 && j == 0 ? wide & ~32'd4 : wide;
      always @(posedge clk) begin
        if (take) product <= x * w;
        if (!rst_n && FAULT != "unknown") acc <= 0;
        else if (leave && left == 1 && FAULT != "uncleared") acc <= 0;
        else if (taken && FAULT == "repeated" && was_first) acc <= acc + 2 * product;
        else if (taken && !(FAULT == "dropped" && closing)) acc <= acc + product;
      end
    end
  for (genvar j = 0; j < N; j++) assign c[32*j+:32] = c_valid ? sums[N*(left-1)+j] : 0;
endmodule

// Free-running, with no reset. The user skews the operands.
module grid #(parameter FAULT = "") (
    input clk, zero,
    input signed [7:0] a0, a1, b0, b1,
    output reg signed [19:0] c00, c01, c10, c11
);
  reg signed [7:0] a0r, a1r, b0r, b1r;
  function automatic signed [19:0] times(input signed [7:0] x, w);
    if (FAULT == "unsigned") times = x * $signed({1'b0, w});
    else times = x * w;
  endfunction
  always @(posedge clk) begin
    {a0r, a1r, b0r, b1r} <= {a0, a1, b0, b1};
    c00 <= zero ? 20'sd0 : c00 + times(a0, b0);
    c01 <= zero || FAULT == "dead" ? 20'sd0 : c01 + times(a0r, b1);
    c10 <= zero ? 20'sd0 : c10 + times(a1, b0r);
    c11 <= zero ? 20'sd0 : c11 + times(a1r, b1r);
  end
endmodule

// Weights are shifted in from the top. The user skews the operands and the results.
module shifted #(parameter K = 3, parameter N = 2, parameter FAULT = "") (
    input clk, rst, fill,
    input [8*K-1:0] left,
    input [8*N-1:0] top,
    output [24*N-1:0] bottom
);
  reg signed [7:0] x[K][N], w[K][N];
  reg signed [23:0] sum[K][N];
  reg signed [7:0] from_left;
  always @(posedge clk)
    for (int k = 0; k < K; k++)
      for (int n = 0; n < N; n++) begin
        from_left = n ? x[k][n-1] : left[8*k+:8];
        x[k][n] <= rst ? 0 : from_left;
        if (rst) w[k][n] <= 0;
        else if (fill) w[k][n] <= k ? w[k-1][n] : top[8*n+:8];
        if (FAULT == "cell" && k == 1 && n == 1) from_left[6] = 0;
        sum[k][n] <= rst ? 24'sd0 : (k ? sum[k-1][n] : 24'sd0) + from_left * w[k][n];
      end
  for (genvar n = 0; n < N; n++) assign bottom[24*n+:24] = sum[K-1][n];
endmodule

// Weights are loaded at once, by columns. Unsigned 4-bit x, unpacked ports, and an enable.
module loaded #(parameter FAULT = "") (
    input clk, en, load_n,
    input [3:0] x[2],
    input signed [7:0] w[6],
    output reg signed [13:0] y[3]
);
  reg signed [7:0] kept[6];
  reg signed [13:0] early[3];
  always @(posedge clk)
    for (int n = 0; n < 3; n++) begin
      if (!load_n) {kept[2*n], kept[2*n+1]} <= {w[2*n], w[2*n+1]};
      if (en || FAULT == "enable") begin
        early[n] <= $signed({1'b0, x[0]}) * kept[2*n];
        y[n] <= early[n] + $signed({1'b0, x[1]}) * kept[2*n+1];
      end
    end
endmodule

// A pipelined dot product, whose w lanes run the other way.
module dot #(parameter FAULT = "") (
    input clk, rst, go,
    input [31:0] a, b,
    output reg got,
    output reg [17:0] y
);
  reg going;
  reg [31:0] ar, br;
  wire [31:0] bs = FAULT == "skipped" ? b : br;
  reg signed [17:0] sum;
  always @* begin
    sum = 0;
    for (int k = 0; k < 4; k++)
      if (FAULT != "lane" || k != 2) sum += $signed(ar[8*k+:8]) * $signed(bs[24-8*k+:8]);
  end
  always @(posedge clk) begin
    {ar, br, y} <= {a, b, sum};
    {going, got} <= rst ? 0 : {go, going};
  end
endmodule

// One saturating MAC of 16 bits. Its valid is an enable, its clear loads the product, and its
// reset works only while it is disabled.
module single #(parameter FAULT = "") (
    input clk, rst, valid, first,
    input signed [15:0] a, b,
    output reg signed [35:0] acc
);
  localparam signed [36:0] MOST = 37'h7_ffff_ffff;
  reg signed [31:0] product;
  reg restart;
  wire signed [36:0] sum = (restart ? 37'sd0 : acc) + product;
  always @(posedge clk)
    if (valid) begin
      product <= a * b;
      restart <= first;
      acc <= sum > MOST ? MOST : sum < ~MOST && FAULT != "one side" ? ~MOST : sum;
    end else if (rst) {product, restart, acc} <= 0;
endmodule

// Whole 2x3 by 3x2 matrices of 4 bits, with no clock. The result is transposed.
module matrices #(parameter FAULT = "") (input [23:0] a, b, output reg [39:0] c);
  always @* begin
    c = 0;
    for (int i = 0; i < 2; i++)
      for (int j = 0; j < 2; j++)
        for (int k = 0; k < 3; k++) c[10*(2*j+i)+:10] += a[4*(3*i+k)+:4] * b[4*(2*k+j)+:4];
    if (FAULT == "swapped") c[19:0] = {c[9:0], c[19:10]};
  end
endmodule

// Whole matrices, a term a clock, between start and done. The operands must be held.
module stepping #(parameter FAULT = "") (
    input clk, rst, start,
    input [31:0] a, b,
    output reg done,
    output reg [79:0] c
);
  reg busy;
  reg i, j, k;
  wire signed [19:0] product = $signed(a[8*{i, k}+:8]) * $signed(b[8*{k, j}+:8]);
  always @(posedge clk)
    if (rst) {busy, done, i, j, k, c} <= 0;
    else if (busy) begin
      c[20*{i, j}+:20] <= c[20*{i, j}+:20] + product;
      {done, i, j, k} <= {i, j, k} + 4'd1;
      busy <= !(i && j && k);
    end else if (start) begin
      {busy, done} <= 2'b10;
      if (FAULT != "uncleared") c <= 0;
    end
endmodule

// A systolic array whose cells pass their operands on. It says that it is done, 3N - 2
// clocks after its reset. `shift` moves the sums down and out.
module systolic #(parameter N = 3, parameter FAULT = "") (
    input clk, rst, en, shift,
    input [8*N-1:0] a, b,
    output [32*N*N-1:0] c,
    output [32*N-1:0] row,
    output done
);
  wire [7:0] x[N][N+1], w[N+1][N];
  reg [7:0] count;
  assign done = count == 3 * N - 2 - (FAULT == "early") - 2 * (FAULT == "earlier");
  assign row = c[32*N*(N-1)+:32*N];
  always @(posedge clk) count <= rst ? 0 : count + (en && !done);
  for (genvar i = 0; i < N; i++) begin
    assign x[i][0] = a[8*i+:8];
    assign w[0][i] = b[8*i+:8];
    for (genvar j = 0; j < N; j++) begin
      reg [7:0] xr, wr;
      reg signed [31:0] acc;
      assign x[i][j+1] = xr;
      assign w[i+1][j] = wr;
      assign c[32*(N*i+j)+:32] = acc;
      always @(posedge clk)
        if (rst) {xr, wr, acc} <= 0;
        else if (shift) acc <= i ? c[32*(N*(i-(i>0))+j)+:32] : 0;
        else if (en || FAULT == "enable") begin
          {xr, wr} <= {x[i][j], w[i][j]};
          acc <= acc + $signed(x[i][j]) * $signed(w[i][j]);
        end
    end
  end
endmodule

// Adds up four valid beats, and then starts again. Its x has a register that its w lacks, if asked.
module counting #(parameter FAULT = "") (
    input clk, rst, valid,
    input [7:0] a, b,
    output reg got,
    output reg [19:0] y
);
  reg [1:0] count;
  reg [7:0] late;
  wire [7:0] x = FAULT == "late" ? late : a;
  always @(posedge clk) begin
    late <= a;
    got <= !rst && valid && &count;
    if (rst) count <= 0;
    else if (valid) begin
      count <= count + 1;
      if (FAULT != "dropped" || count != 3) y <= (count ? y : 0) + x * b;
    end
  end
endmodule

// A 2x2 array with both a reset and a clear, and a register after each multiplier.
module cleared #(parameter FAULT = "") (
    input clk, rst, clr,
    input [15:0] a, b,
    output [95:0] c
);
  reg started;  // if asked, it adds nothing until its first clear
  always @(posedge clk) started <= !rst && (started || clr);
  for (genvar n = 0; n < 4; n++) begin
    localparam int OFFSET = FAULT == "offset" && n == 2;
    reg signed [15:0] product;
    reg signed [23:0] acc;
    assign c[24*n+:24] = FAULT == "stuck" && n == 0 ? acc | 24'd4 : acc;
    always @(posedge clk) begin
      product <= $signed(a[8*(n/2)+:8]) * $signed(b[8*(n%2)+:8]);
      if (FAULT == "dead" && n == 3 || clr || rst && FAULT != "product") product <= 0;
      if (rst && FAULT == "preset") acc <= n == 1;
      else if (clr || rst && FAULT != "sums" && FAULT != "started") acc <= 0;
      else if (started || FAULT != "started") acc <= acc + product + OFFSET;
    end
  end
endmodule

// Weights come down the port for partial sums, of which they use the low 8 bits.
module shared (input clk, rst, fill, input [15:0] left, input [47:0] top, output [47:0] bottom);
  wire [23:0] down[3][2];
  assign {down[0][1], down[0][0]} = top;
  assign bottom = {down[2][1], down[2][0]};
  for (genvar k = 0; k < 2; k++)
    for (genvar n = 0; n < 2; n++) begin
      reg signed [7:0] w;
      reg signed [23:0] sum;
      assign down[k+1][n] = sum;
      always @(posedge clk)
        if (rst) {w, sum} <= 0;
        else if (fill) {w, sum} <= {down[k][n][7:0], down[k][n]};
        else sum <= $signed(down[k][n]) + $signed(left[8*k+:8]) * w;
    end
endmodule

// Accumulates four products a clock. Four of (-128)^2 need all 18 bits of its adder tree.
module tree #(parameter FAULT = "") (
    input clk, rst, first,
    input signed [31:0] a, b,
    output reg signed [31:0] y
);
  reg signed [(FAULT == "short" ? 16 : 17):0] four;
  always @(posedge clk) begin
    four = 0;
    for (int k = 0; k < 4; k++) four += $signed(a[8*k+:8]) * $signed(b[8*k+:8]);
    y <= rst ? 0 : (first ? 0 : y) + four;
  end
endmodule
