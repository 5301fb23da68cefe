"""The formal properties, in SystemVerilog. `qmac formal` proves them."""
