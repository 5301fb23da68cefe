// For a pipeline with no feedback. The device starts in any state at all, and every input is free
// on every clock, so what holds for the element that enters first holds for every element.
logic [7:0] clock = 0;
logic entered;
`SETTINGS s;  // that element's settings
always @(posedge clk) begin
  clock <= clock + 1;
  if (clock == 0) {entered, s} <= {i_valid, i_settings};
end
wire leaves = clock == `LATENCY && entered;

always_comb begin
  assume (!rst);
  if (clock == `LATENCY) valid_travels : assert (o_valid == entered);
end
