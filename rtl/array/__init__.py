"""The MAC array: its cell, and the sequencer that fills and drains it."""
