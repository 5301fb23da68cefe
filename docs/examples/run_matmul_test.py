"""Runs matmul_test.py on matmul_unit.v, or on the Verilog file given, with cocotb's runner."""

import sys
from pathlib import Path

from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner

source = sys.argv[1] if sys.argv[1:] else Path(__file__).with_name("matmul_unit.v")
runner = get_runner("icarus")
runner.build(sources=[source], hdl_toplevel="matmul_unit", timescale=("1ns", "1ps"), always=True)
tests, failures = get_results(runner.test("matmul_test", "matmul_unit"))
sys.exit(failures or not tests)  # the runner itself returns normally when a test fails
