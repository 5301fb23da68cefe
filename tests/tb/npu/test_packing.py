"""What the NPU takes, how it is packed, and the planning of memory."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qmac.model import Format, InputError, Requantization
from qmac.model.network.operators import Call
from qmac.model.network.ops.elementwise import Add, Aligned
from qmac.model.network.ops.mac_layers import MatMul
from qmac.model.network.ops.pooling import AveragePool
from qmac.model.network.windows import Slide, Window
from qmac.rtl.npu.build import QUEUE_PIECES, NpuBuild
from qmac.rtl.npu.commands import COMMAND, COMMAND_BYTES, PARAMETERS, offsets
from qmac.rtl.ports import Build
from qmac.tb.npu.arena import Lifetime, plan_arena
from qmac.tb.npu.packing import pack, pack_command, struct_type, takes

DEFAULT = NpuBuild()


def test_a_command_is_an_aligned_struct():
    starts = offsets(COMMAND)
    assert all(starts[member.name] % member.size == 0 for member in COMMAND)
    packed = pack_command({"opcode": 2, "first_row": -2, "output": 0x11223344})
    assert len(packed) == COMMAND_BYTES
    assert packed[:1] + packed[16:20] + packed[56:60] == bytes.fromhex("02 44332211 feffffff")
    with pytest.raises(InputError, match="pixels is from 1 to"):
        pack_command({"pixels": 0})


def test_weights_go_block_by_block_after_their_zero_points():
    w = np.arange(1, 7, dtype=np.int8).reshape(2, 3)
    call = Call(MatMul(w=w, w_zero_point=np.array([7, 8, 9])), (np.zeros((1, 2), np.int8),))
    assert list(pack(call, NpuBuild(Build(2, 2))).weights) == [7, 8, 1, 2, 4, 5, 9, 0, 3, 0, 6, 0]


@pytest.mark.parametrize("cells", [1, 2, 3, 49, 125, 1000, 4097])
def test_an_average_by_its_reciprocal_rounds_as_the_division_does(cells):
    pool = AveragePool(Window(Slide(cells)), 0, 255)
    layer = pack(Call(pool, (np.zeros((1, cells, 1, 1), np.uint8),)), DEFAULT)
    _, multiplier, shift = np.frombuffer(layer.parameters, struct_type(PARAMETERS))[0].tolist()
    sums = np.arange(255 * cells + 1)
    assert (
        (sums * multiplier + (1 << shift - 1)) >> shift == (2 * sums + cells) // (2 * cells)
    ).all()


def test_what_it_cannot_compute_exactly_is_left_to_the_processor():
    x, w, half = np.zeros((1, 4), np.int8), np.ones((4, 2), np.int8), Aligned(0, 1 << 30, 31)
    double = Requantization(1 << 30, 50, method="double", rounding="half-away")
    assert takes(Call(Add(half, half, double), (x, x)), DEFAULT)
    for call in (
        Call(Add(half, half, double), (x, x[:, :1])),
        Call(Add(half, half, double, spare_bits=15), (x, x)),
        Call(Add(half, Aligned(0, 1 << 30, 29), double), (x, x)),
        Call(Add(half, half, Requantization(1 << 30, 50)), (x, x)),
        Call(MatMul(w=w, output=Requantization(1, 0, format=Format(16))), (x,)),
        Call(MatMul(w=w, output=Requantization(1, 0, method="float64")), (x,)),
        Call(MatMul(w=w), (np.broadcast_to(x, (1 << 26, 4)),)),
    ):
        assert not takes(call, DEFAULT)


def test_the_buffers_come_to_their_stated_size():
    assert sum(DEFAULT.capacities) + QUEUE_PIECES * DEFAULT.piece_bytes == 64 * 1024
    with pytest.raises(InputError, match="32, 64, 128"):
        NpuBuild(bus_bits=48)
    with pytest.raises(InputError, match=r"buffer_kib must be from \d+ to 1024, not 8"):
        NpuBuild(Build(32, 32, lanes=32), buffer_kib=8)


@given(st.lists(st.tuples(st.integers(1, 99), st.integers(0, 6), st.integers(0, 3)), max_size=9))
def test_tensors_that_are_needed_together_share_no_byte(tensors):
    lives = {
        i: Lifetime(size, first, first + more) for i, (size, first, more) in enumerate(tensors)
    }
    places, total = plan_arena(lives)
    for step in range(10):
        used = [
            byte
            for key, life in lives.items()
            if life.first <= step <= life.last
            for byte in range(places[key], places[key] + life.size)
        ]
        assert len(used) == len(set(used))
        assert max(used, default=-1) < total


def test_a_chain_needs_room_for_two_tensors():
    assert plan_arena({step: Lifetime(64, step, step + 1) for step in range(9)})[1] == 128
