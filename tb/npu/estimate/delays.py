"""The fixed delays of rtl/npu/, in clocks. A buffer grants a read once it has the bytes.

They are counted from its registers. The testbench may not import the hardware, so tests hold them
to it.
"""

BUFFER = 7
"""From a grant to its data: `Buffer.latency`."""
ARITHMETIC = 28
"""From a beat of sums to its codes: `Arithmetic.latency`."""
SLOTS = 16
"""Not a delay, but the chunks that may wait for the array: `loader.SLOTS`."""

# The dispatcher.
START = 1
"""Once for a list of commands."""
COMMAND = 6
"""From the end of the one before to a layer's first clock, besides its command's own trip."""
END = 4
"""From the memory's last answer to the layer's end."""

# The pipeline.
FIRST_READ = 10
"""From the layer's first clock to its first read of the input."""
LOAD_TO_STEP = BUFFER + 5
"""From a chunk's last read to its first step."""
LOAD_TO_DRAIN = BUFFER + 7
"""From a tile's last read until its first parameters are wanted."""
STEP_TO_LOAD = 2
"""From a chunk's last step until its slot is free."""
DRAIN_TO_PIECE = BUFFER + 1 + ARITHMETIC + 4
"""From the grant of a beat of results until the collector joins it to a piece."""
QUEUE_RESERVE = DRAIN_TO_PIECE + 5
"""The places that the queue of pieces keeps for results on their way."""
QUEUE = 2
"""Through that queue. It is also the time between two pieces, and about the lag of `room`."""

# A fetcher, and the reader.
FIRST_LOOK = 3
"""From the layer's first clock until a fetcher looks at what is wanted."""
LOOK_TO_ASK = 3
"""From then until it asks the reader for a burst."""
ASK_TO_LOOK = 2
"""From the reader's choice of it until it looks again."""
LOOK_TO_RESTART = 3
"""For a read below what the buffer holds. A leap takes a clock more."""
RESTART_TO_LOOK = 2
ASK_TO_BUS = 2
"""It is also the time between two bursts."""
BUS_TO_GRANT = 4
"""From a word on the bus until a read of it is granted."""
