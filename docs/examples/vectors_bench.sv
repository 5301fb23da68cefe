// Plays the files of `qmac vectors --kind requantize` into requant.sv.
// Compile it with their folder as an include path, and run it in that folder.
module vectors_bench;
  `include "qmac_vectors.svh"
  localparam N = REQUANTIZE_Y_WORDS;

  reg [REQUANTIZE_ACC_BITS-1:0] acc[0:N-1];
  reg [REQUANTIZE_MULTIPLIER_BITS-1:0] multiplier[0:N-1];
  reg [REQUANTIZE_SHIFT_BITS-1:0] shift[0:N-1];
  reg [REQUANTIZE_Y_BITS-1:0] zero_point[0:N-1], expected[0:N-1];
  reg clk = 0;
  integer i, wrong = 0;
  wire [7:0] y;

  requant dut (
      .clk(clk), .rst_n(1'b1), .en(1'b1), .acc_in(acc[i]), .mult(multiplier[i]),
      .sh(6'd31 - shift[i]), .zp(zero_point[i]), .y(y)
  );

  initial begin
    $readmemh("requantize_acc.hex", acc);
    $readmemh("requantize_multiplier.hex", multiplier);
    $readmemh("requantize_shift.hex", shift);
    $readmemh("requantize_zero_point.hex", zero_point);
    $readmemh("requantize_y.hex", expected);
    for (i = 0; i < N; i = i + 1) begin
      repeat (4) #1 clk = !clk;
      if (y !== expected[i] || ^y === 1'bx) wrong = wrong + 1;
    end
    if (wrong) $fatal(1, "%0d of %0d differ", wrong, N);
    $display("all %0d agree", N);
  end
endmodule
