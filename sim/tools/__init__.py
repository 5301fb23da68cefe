"""Verilog generation, simulators, synthesis and the build cache."""
