"""The quantizer, the requantizer, and the steps that they share."""
