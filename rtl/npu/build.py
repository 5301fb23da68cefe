"""The NPU's sizes, and the ports that follow from them."""

from dataclasses import dataclass, field, replace
from math import ceil
from typing import NamedTuple

from ...model.formats import Choice, require_within
from ..ports import Build

MODULE = "qmac_npu"
BUFFER_KIB = range(8, 1025)
BURST_BYTES = 128
"""A read never leaves an aligned block of this size, so it never crosses 4 kB either."""
BURSTS_IN_FLIGHT = 8
WRITES_IN_FLIGHT = 64
URGENT_BYTES = 4 * BURST_BYTES
"""A buffer that has asked for less than this past what is being read goes first on the bus."""
LEAP_BYTES = 4 * BURST_BYTES
"""With `input_leaps`, a gap this long in the input is skipped."""
QUEUE_PIECES = 64
"""Places in the queue of results that wait for the bus."""
REGISTER_ADDRESS_BITS = 8
PARAMETER_BYTES = 9
"""An output channel's bias, multiplier and shift."""


class BusWidth(Choice):
    NARROW = "32"
    USUAL = "64"
    WIDE = "128"


BUS_BITS = tuple(map(int, BusWidth))


class Capacities(NamedTuple):
    """The bytes in each on-chip buffer."""

    input: int
    weights: int
    parameters: int


@dataclass(frozen=True)
class NpuBuild:
    """What is fixed when the NPU's Verilog is generated."""

    array: Build = field(default_factory=Build)
    bus_bits: int = 64
    buffer_kib: int = 64

    def __post_init__(self) -> None:
        object.__setattr__(self, "bus_bits", int(BusWidth(str(self.bus_bits))))
        # The lanes take a row in whole steps, and codes are stored as bytes.
        lanes = max(n for n in range(1, self.array.lanes + 1) if self.array.cols % n == 0)
        object.__setattr__(self, "array", replace(self.array, lanes=lanes, code_bits=8))
        least = next(kib for kib in BUFFER_KIB if min(self._shares(kib)) >= self._least_capacity)
        require_within("buffer_kib", self.buffer_kib, range(least, BUFFER_KIB.stop))

    @property
    def bus_bytes(self) -> int:
        return self.bus_bits // 8

    @property
    def depthwise_channels(self) -> int:
        """The channels in a depthwise tile: whole rows, enough for 9 taps to fill the lanes."""
        return self.array.cols * min(self.array.rows, ceil(8 * self.array.lanes / self.array.cols))

    @property
    def chunk_bytes(self) -> int:
        """The codes that a row of a convolution's tile takes from one read of the input."""
        return 2 * self.array.rows

    @property
    def input_read_bytes(self) -> int:
        return max(self.chunk_bytes, self.depthwise_channels)

    @property
    def record_bytes(self) -> int:
        """The parameters of all lanes, which are read together."""
        return PARAMETER_BYTES * self.array.lanes

    @property
    def piece_bytes(self) -> int:
        """The most results that one write carries."""
        return 8 * self.array.lanes

    @property
    def widest_read(self) -> int:
        return max(self.input_read_bytes, self.record_bytes)

    def line_bytes(self, read_bytes: int) -> int:
        """The width of a buffer that gives `read_bytes` from any offset in one clock."""
        words = max(2, ceil((read_bytes - 1) / self.bus_bytes) + 1)
        return self.bus_bytes << (words - 1).bit_length()

    @property
    def capacities(self) -> Capacities:
        """The buffers' shares. With the queue of results they come to `buffer_kib`."""
        return self._shares(self.buffer_kib)

    @property
    def ahead(self) -> Capacities:
        """How far each buffer fetches past what is being read. A command may choose for input."""
        return Capacities(*(min(1024, max(256, size // 8)) for size in self.capacities))

    @property
    def _least_capacity(self) -> int:
        return 8 * max(BURST_BYTES, self.line_bytes(self.widest_read))

    def _shares(self, kib: int) -> Capacities:
        total, line = 1024 * kib, self.line_bytes(self.widest_read)
        codes, parameters = total * 23 // 64, max(self._least_capacity, total // 32)
        weights = total - codes - parameters - QUEUE_PIECES * self.piece_bytes
        return Capacities(*(size - size % line for size in (codes, weights, parameters)))

    def __str__(self) -> str:
        array = self.array
        return (
            f"{array.rows}x{array.cols} NPU, {array.lanes} lane{'s' * (array.lanes > 1)}, "
            f"{array.acc_bits}-bit accumulators, {self.bus_bits}-bit bus, "
            f"{self.buffer_kib} KiB of buffers"
        )


class PinWidths(NamedTuple):
    """The width of each signal of a port, by its name in the AXI specification."""

    inputs: dict[str, int]
    outputs: dict[str, int]


CONTROL_PINS = PinWidths(
    {"awvalid": 1, "awaddr": REGISTER_ADDRESS_BITS, "awprot": 3}
    | {"wvalid": 1, "wdata": 32, "wstrb": 4, "bready": 1}
    | {"arvalid": 1, "araddr": REGISTER_ADDRESS_BITS, "arprot": 3, "rready": 1},
    {"awready": 1, "wready": 1, "bvalid": 1, "bresp": 2}
    | {"arready": 1, "rvalid": 1, "rdata": 32, "rresp": 2},
)
"""The AXI4-Lite slave, `s_axi_*`."""


def _address_pins(channel: str) -> dict[str, int]:
    widths = {"valid": 1, "id": 1, "addr": 32, "len": 8, "size": 3, "burst": 2}
    widths |= {"lock": 1, "cache": 4, "prot": 3}
    return {channel + name: bits for name, bits in widths.items()}


def read_pins(build: NpuBuild) -> PinWidths:
    """The read channels of the AXI4 master, `m_axi_*`."""
    return PinWidths(
        {"arready": 1, "rvalid": 1, "rid": 1, "rdata": build.bus_bits, "rresp": 2, "rlast": 1},
        _address_pins("ar") | {"rready": 1},
    )


def write_pins(build: NpuBuild) -> PinWidths:
    """The write channels of the AXI4 master, `m_axi_*`."""
    return PinWidths(
        {"awready": 1, "wready": 1, "bvalid": 1, "bid": 1, "bresp": 2},
        _address_pins("aw")
        | {"wvalid": 1, "wdata": build.bus_bits, "wstrb": build.bus_bytes, "wlast": 1, "bready": 1},
    )
