// For a pipeline with no feedback. The device starts in any state at all, and every input is free
// on every clock, so what holds for the element that enters first holds for every element.
logic [7:0] clock = 0;
always @(posedge clk) clock <= clock + 1;
