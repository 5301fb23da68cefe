"""The MAC array. Read `cell` first, then `grid`, `sequencer` and `array`."""
