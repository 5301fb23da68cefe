"""The NPU from outside: layers as commands and bytes, the memory that it reads, and its benches."""
