"""The NPU: the array and the requantizer, running whole layers from memory over AXI4.

`build`, `registers` and `commands` are its declarations, and import no Amaranth.
"""
