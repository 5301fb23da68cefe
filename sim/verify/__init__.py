"""Regression, proofs, mutation, and checks of other people's Verilog."""
