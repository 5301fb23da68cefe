"""Proofs on the generated Verilog, of the properties in tb/properties."""
