"""The cocotb tests that run inside a simulator."""
