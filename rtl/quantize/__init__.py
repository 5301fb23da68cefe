"""The requantizer, the quantizer, and the steps that they share. Read `clamp` first."""
