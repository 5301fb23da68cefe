"""Jobs as AXI4-Stream beats, and the players that drive them."""
