"""Each rule that the page's prose states, held to the model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qmac.model import (
    Format,
    Quantization,
    Rounding,
    calibrate,
    fit,
    quantize,
    real_matmul,
    running_sum,
)
from qmac.model.lectures import matmul_example
from qmac.model.rounding import round_float
from qmac.sim.teach.lesson import accumulator, cost, outliers

INT8 = Format(8)
formats = st.builds(Format, st.integers(2, 16), st.booleans())
terms = st.lists(st.integers(-300, 300), min_size=1, max_size=8)


def final(terms, mode):
    return running_sum(terms, INT8, mode).values[-1]


@given(st.integers(-128, 127), st.floats(-0.49, 0.49))
def test_every_real_in_a_funnel_gets_the_same_code(code, steps):
    assert quantize([0.3 * (code - 5 + steps)], Quantization(0.3, 5)).values == code


@pytest.mark.parametrize("zero_point", range(-3, 4))
def test_adding_z_first_moves_ties_when_z_is_odd(zero_point):
    reals, q = np.arange(-9, 9, 0.25), Quantization(1, zero_point)
    moved = quantize(reals, q, "lecture").values != quantize(reals, q, "fbgemm").values
    assert moved.tolist() == [r % 1 == 0.5 and zero_point % 2 == 1 for r in reals]


@given(formats, st.integers(-(2**18), 2**18))
def test_saturate_errs_by_the_overshoot_and_wrap_by_a_turn_for_each_crossing(format, whole):
    saturated, wrapped = (int(fit(whole, format, mode).values) for mode in ("saturate", "wrap"))
    assert abs(whole - saturated) == max(0, whole - format.qmax, format.qmin - whole)
    turn = 2**format.bits
    assert whole - wrapped == (whole - format.qmin) // turn * turn
    assert fit(format.qmax + 1, format, "wrap").values == format.qmin


def test_the_half_modes_differ_only_on_ties_and_only_half_even_is_fair_above_zero():
    reals = np.arange(-400, 401) / 4
    halves = np.array([round_float(reals, mode) for mode in Rounding if "half" in mode])
    assert len(halves) == 3
    assert np.abs(halves - reals).max() == 0.5
    assert (reals[np.ptp(halves, axis=0) > 0] % 1 == 0.5).all()
    positive = reals[reals > 0]
    assert [m for m in Rounding if (round_float(positive, m) - positive).sum() == 0] == [
        "half-even"
    ]


@given(st.lists(st.integers(-999, 999), min_size=1).filter(any))
def test_zero_point_at_best_about_halves_the_step(reals):
    assert calibrate(reals, "absmax").scale / calibrate(reals, "zero-point").scale < 2.01


def test_a_scale_for_each_token_confines_an_outlier_to_its_row():
    example = matmul_example()
    worse = example.x.copy()
    worse[3, 1] *= 10
    before, after = (real_matmul(x, example.w, per_token=True) for x in (example.x, worse))
    assert np.flatnonzero((before.dequantized != after.dequantized).any(axis=1)).tolist() == [3]


def test_each_cure_lowers_the_error_and_frees_codes():
    one_scale, per_token, set_apart = outliers.section()["cures"].values()
    printed = matmul_example().printed
    assert one_scale["codes"] == printed["x_codes"]
    assert float(one_scale["mse"]) == pytest.approx(printed["mse_against_float16_matmul"], 0.01)
    assert float(one_scale["mse"]) > float(per_token["mse"]) > 100 * float(set_apart["mse"])
    assert set_apart["in_float"] == [1]
    assert np.abs(np.delete(one_scale["codes"], 1, axis=1)).max() == 2
    assert (np.abs(set_apart["codes"]).max(axis=1) == 127).all()


@given(terms, st.randoms())
def test_wrap_ignores_order_and_is_exact_whenever_the_total_fits(terms, rng):
    assert final(terms, "wrap") == final(rng.sample(terms, len(terms)), "wrap")
    assert (final(terms, "wrap") == sum(terms)) == (-128 <= sum(terms) <= 127)


@given(terms, st.sampled_from([-1, 1]))
def test_terms_of_one_sign_saturate_to_the_nearer_limit(terms, sign):
    terms = [sign * abs(term) for term in terms]
    assert final(terms, "saturate") == min(max(sum(terms), -128), 127)


def test_the_table_shows_that_order_matters_and_that_mixed_signs_end_anywhere():
    first, second, _, last = accumulator.section()["totals"].values()
    assert (first, second, last) == ([100, 27, 100], [100, 100, 100], [200, 27, -56])


def test_the_overflow_that_is_followed_ends_in_a_wrong_answer():
    neuron = cost.section()["neuron"]
    exact, saturated, wrapped = (np.array(line)[:, 1] for line in neuron["plot"]["lines"].values())
    k, (qmin, qmax) = neuron["first_overflow"] - 1, neuron["plot"]["limits"]
    assert np.flatnonzero((exact < qmin) | (exact > qmax))[0] == k
    assert saturated[k] in (qmin, qmax)
    assert wrapped[k] * exact[k] < 0
    (_, _, code, read), _, (_, _, wrapped_code, misread) = neuron["outcomes"]
    assert code != wrapped_code
    assert read == neuron["label"] != misread
