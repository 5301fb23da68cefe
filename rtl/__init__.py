"""The hardware, in Amaranth. `ports` describes it without importing Amaranth."""
