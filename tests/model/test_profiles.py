from dataclasses import replace

import pytest

from qmac.model import PROFILES, InputError, Quantization, quantize


def test_a_profile_takes_its_modes_by_name():
    floors = replace(PROFILES["fbgemm"], quantize_method="divide", quantize_rounding="floor")
    codes, _ = quantize([1.75, -0.25], Quantization(1.0, 0), floors)
    assert codes.tolist() == [1, -1]
    with pytest.raises(InputError, match="flor"):
        replace(floors, quantize_rounding="flor")
