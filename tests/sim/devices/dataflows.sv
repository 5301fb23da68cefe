// One unit for every dataflow and every fault. A beat multiplies an MxK block by a KxN block.
module dataflows #(
    parameter M = 1, K = 1, N = 1,
    parameter ACCUMULATES = 0,  // until `last`
    parameter STATIONARY = 0,   // its weights are taken on `load`
    parameter FAULT = ""
) (
    input clk, rst, load, valid, last, out_ready,
    input signed [8*M*K-1:0] x,
    input signed [8*K*N-1:0] w,
    output ready,
    output reg out_valid,
    output [24*M*N-1:0] y
);
  localparam PRODUCT = FAULT == "cut" ? 14 : 17, ACC = FAULT == "narrow" ? 16 : 24;
  reg [8*K*N-1:0] kept;
  wire [8*K*N-1:0] weights = STATIONARY ? kept : w;
  reg taken = 0, first, opening, closing;
  wire take = valid && ready, ends = last || !ACCUMULATES;
  wire leave = out_valid && (out_ready || FAULT == "backpressure");
  assign ready = !out_valid && !closing;
  always @(posedge clk) begin
    if (load) kept <= w;
    if (rst) {out_valid, closing, first} <= 1;
    else begin
      {opening, closing} <= {first, take && ends};
      if (take) first <= ends;
      out_valid <= closing || out_valid && !leave;
    end
    if (!rst || FAULT != "reset") taken <= take && !rst;
  end
  for (genvar i = 0; i < M; i++)
    for (genvar j = 0; j < N; j++) begin
      reg signed [PRODUCT-1:0] products[K];
      reg signed [ACC-1:0] acc = FAULT == "unknown" ? 'x : 0, sum;
      reg signed [8:0] a, b;
      assign y[24*(N*i+j)+:24] = 24'(acc);
      always @(posedge clk) begin
        sum = acc;
        for (int k = 0; k < K; k++) begin
          a = $signed(x[8*(K*i+k)+:8]);
          b = $signed(weights[8*(N*k+j)+:8]);
          if (FAULT == "unsigned") b[8] = 0;
          if (FAULT == "cell" && i == M - 1 && j == N - 1 && k == K - 1) a[5] = 0;
          if (take) products[k] <= a * b;
          if (!(FAULT == "dropped" && closing && k == K - 1)) sum += products[k];
          if (FAULT == "repeated" && opening && k == 0) sum += products[k];
        end
        if (rst && FAULT != "unknown" || leave && FAULT != "uncleared") acc <= 0;
        else if (taken) acc <= sum;
      end
    end
endmodule
