from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qmac.model import Format, Overflow, Rounding, fit
from qmac.model.rounding import round_float, shift_round
from tests import naive


@pytest.mark.parametrize("rounding", Rounding)
def test_every_small_value_and_shift(rounding):
    values, shifts = np.arange(-130, 131), np.arange(10)
    expected = [
        [naive.rounded(Fraction(int(v), 2 ** int(n)), rounding) for n in shifts] for v in values
    ]
    assert shift_round(values[:, None], shifts, rounding).tolist() == expected
    assert round_float(values[:, None] / 2.0**shifts, rounding).tolist() == expected


@given(st.integers(-(2**62), 2**62), st.integers(0, 62), st.sampled_from(Rounding))
def test_wide_values(value, shift, rounding):
    expected = naive.rounded(Fraction(value, 2**shift), rounding)
    assert shift_round(np.array([value]), shift, rounding).tolist() == [expected]


@pytest.mark.parametrize("rounding", Rounding)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_beside_ties(rounding, dtype):
    wholes = 2.0 ** np.arange(60)
    ties = np.array([0, 0.5, 1.5, *wholes, *(wholes + 0.5), *(wholes + 1)], dtype)
    values = np.concatenate([ties, np.nextafter(ties, dtype(np.inf)), np.nextafter(ties, dtype(0))])
    values = np.concatenate([values, -values])
    expected = [naive.rounded(Fraction(value), rounding) for value in values.tolist()]
    assert round_float(values, rounding).tolist() == expected


@pytest.mark.parametrize("overflow", Overflow)
@pytest.mark.parametrize("signed", [True, False])
@pytest.mark.parametrize("bits", range(2, 10))
def test_fitting_every_small_format(bits, signed, overflow):
    values = range(-1100, 1100)
    fitted, flags = fit(np.array(values), Format(bits, signed), overflow)
    expected = [naive.fit(value, bits, signed, overflow) for value in values]
    assert list(zip(fitted.tolist(), flags.tolist(), strict=True)) == expected
