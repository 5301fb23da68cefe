// A weight-stationary systolic array. Weights shift in from the top while `load` is high. Rows of
// activations then enter from the left, each lane a clock after the one above it, and the sums
// leave at the bottom, each a clock after the one on its left.
module systolic #(parameter N = 2) (
    input             clk, rst, en, load,
    input  [ 8*N-1:0] left, top,
    output [24*N-1:0] bottom
);
  wire signed [ 7:0] x[N][N+1], w[N+1][N];
  wire signed [23:0] sum[N+1][N];

  for (genvar i = 0; i < N; i++) begin : edges
    assign x[i][0] = left[8*i+:8];
    assign w[0][i] = top[8*i+:8];
    assign sum[0][i] = 0;
    assign bottom[24*i+:24] = sum[N][i];
  end

  for (genvar k = 0; k < N; k++) begin : rows
    for (genvar n = 0; n < N; n++) begin : cells
      reg signed [ 7:0] passed, weight;
      reg signed [23:0] partial;
      assign x[k][n+1] = passed;
      assign w[k+1][n] = weight;
      assign sum[k+1][n] = partial;

      always @(posedge clk)
        if (rst) {passed, weight, partial} <= 0;
        else if (load) weight <= w[k][n];
        else if (en) begin
          passed  <= x[k][n];
          partial <= sum[k][n] + $signed(x[k][n]) * weight;
        end
    end
  end
endmodule
