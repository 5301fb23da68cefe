"""Outputs made by naive Python, with and without faults, must be traced to what made them."""

import math
from fractions import Fraction

import numpy as np
import pytest

from qmac.model import INT8, PROFILES, Case, Format, InputError
from qmac.model.diagnose import RequantizeSamples, diagnose, diagnose_samples, search
from qmac.model.diagnose.reading import samples_of
from qmac.tb import Datapath, random_matmul_job, random_quantize_job, random_requantize_job
from qmac.tb.device.stimulus import steered_inputs
from tests.shared import VECTORS, needs_shared

HALF = Fraction(1, 2)


def up(value):
    return math.floor(value + HALF)


def away(value):
    return up(value) if value >= 0 else -up(-value)


def clamp(value, low=-128, high=127):
    return max(low, min(high, value))


def wrap(value, bits=8):
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def exact(a, m, n):
    return Fraction(a * m, 2**n)


def twice(a, m, n, first=up):
    return away(Fraction(first(exact(a, m, min(n, 31))), 2 ** max(n - 31, 0)))


def observe(device, size=1600):
    spans = Datapath(limits={"bias": (0, 0)}).spans
    columns = steered_inputs(np.random.default_rng(1), size, spans, INT8)
    del columns["bias"]
    y = [device(*row) for row in zip(*(c.tolist() for c in columns.values()), strict=True)]
    return RequantizeSamples(columns | {"y": np.array(y)}, INT8)


def faults_of(diagnosis):
    return {" & ".join(fault.text for fault in match.faults) for match in diagnosis.matches}


FAULTY = {
    "the zero point is added before rounding": lambda a, m, n, z: clamp(round(exact(a, m, n) + z)),
    "the zero point is added after the clamp, and the sum saturates": lambda a, m, n, z: clamp(
        clamp(twice(a, m, n)) + z
    ),
    "the zero point is subtracted": lambda a, m, n, z: clamp(twice(a, m, n) - z),
    "the accumulator saturates at 20 bits": lambda a, m, n, z: clamp(
        twice(clamp(a, -(2**19), 2**19 - 1), m, n) + z
    ),
    "the product saturates at 40 bits": lambda a, m, n, z: clamp(
        up(exact(clamp(a * m, -(2**39), 2**39 - 1), 1, n)) + z
    ),
    "the sum with the zero point wraps at 10 bits": lambda a, m, n, z: clamp(
        wrap(twice(a, m, n) + z, 10)
    ),
    "the first rounding is floor, not half-up": lambda a, m, n, z: clamp(
        twice(a, m, n, math.floor) + z
    ),
    "ties go down, not up": lambda a, m, n, z: clamp(-up(-exact(a, m, n)) + z),
    "only the top saturates; the bottom wraps": lambda a, m, n, z: wrap(
        min(twice(a, m, n) + z, 127)
    ),
    "the shift is off by one: n - 1": lambda a, m, n, z: clamp(twice(a, m, max(n - 1, 0)) + z),
    "the accumulator wraps at 24 bits & it clamps to -127, not -128": lambda a, m, n, z: clamp(
        twice(wrap(a, 24), m, n) + z, -127
    ),
}


@pytest.mark.parametrize("fault", FAULTY)
def test_a_fault_is_named(fault):
    diagnosis = diagnose_samples(observe(FAULTY[fault]))
    assert faults_of(diagnosis) == {fault}
    assert not diagnosis.profiles
    *_, (_, without, observed) = diagnosis.example.steps
    assert int(observed) == FAULTY[fault](*map(int, diagnosis.example.inputs.values()))
    assert without != observed


def test_the_difference_from_a_profile_is_put_in_words_and_worked():
    samples = observe(lambda a, m, n, z: clamp(up(exact(a, m, n)) + z), 4000)
    diagnosis = diagnose_samples(samples, PROFILES["tflite-micro"])
    assert str(diagnosis) == (
        "rounds once, half-up, where tflite-micro rounds twice, half-up and then half-away; "
        "saturates; the same as profile tosa"
    )
    a, m, n, z = map(int, diagnosis.example.inputs.values())
    assert abs(a) == 1
    assert diagnosis.example.steps[-1][1:] == (str(twice(a, m, n) + z), str(up(exact(a, m, n)) + z))


def test_what_nothing_explains_is_shown_with_the_nearest():
    samples = observe(lambda a, m, n, z: clamp(twice(a, m, n) + z))
    spoiled = np.flatnonzero(np.abs(samples["y"]) < 100)[::150]
    samples["y"][spoiled] += 3
    report = diagnose_samples(samples).report()
    assert report["matches"] == []
    assert report["nearest"]["profiles"] == ["tflite-micro"]
    assert report["nearest"]["unexplained"] == len(spoiled)
    assert all(row["observed"] == row["nearest"] + 3 for row in report["nearest"]["examples"])


def test_open_questions_come_with_inputs_that_settle_them():
    case = Case({"acc": [4, 8], "multiplier": 1 << 30, "shift": 32, "y": [1, 2]})
    diagnosis = diagnose(case)
    assert len(diagnosis.matches) == 40
    assert str(diagnosis).startswith("shows no rounding; shows no overflow")
    for inputs, codes in diagnosis.separators:
        for match, code in zip(diagnosis.matches, codes, strict=True):
            modes = {key: getattr(match, key) for key in ("method", "rounding", "overflow")}
            fields = {key: inputs[key] for key in ("acc", "multiplier", "shift")}
            assert Case(fields | modes).job().compute().y == code
    answers = set(zip(*(separator.codes for separator in diagnosis.separators), strict=True))
    assert len(answers) == 40


@pytest.mark.parametrize("make", [random_requantize_job, random_quantize_job, random_matmul_job])
def test_the_model_is_among_the_matches_for_its_own_outputs(make):
    for seed in range(40):
        job = make(np.random.default_rng(seed))
        diagnosis = diagnose(Case.from_job(job, job.compute().y))
        assert diagnosis.nearest == diagnosis.expected
        assert not diagnosis.mismatches.size


def matmul_case(**changes):
    rng = np.random.default_rng(2)
    fields = {
        "x": rng.integers(-128, 128, (24, 40), np.int8),
        "w": rng.integers(-128, 128, (40, 16), np.int8),
        "bias": rng.integers(-5000, 5000, 16, np.int32),
        "x_zero_point": -7,
    }
    return Case(fields | changes)


def naive_sums(case, add=lambda total: total, read_w=lambda w: w):
    f = case.fields
    sums = np.zeros((len(f["x"]), len(f["bias"])), np.int64)
    for x, w in zip(f["x"].T.astype(int) - f["x_zero_point"], f["w"].astype(int), strict=True):
        sums = add(sums + np.outer(x, read_w(w)))
    return add(sums + f["bias"])


@pytest.mark.parametrize(
    ("fault", "how"),
    [
        ("the accumulator saturates at 16 bits", {"add": lambda s: s.clip(-32768, 32767)}),
        ("the accumulator wraps at 17 bits", {"add": lambda s: wrap(s, 17)}),
        ("w is read as unsigned", {"read_w": lambda w: w % 256}),
    ],
)
def test_faults_in_a_matmul_are_found_before_and_after_requantizing(fault, how):
    sums = naive_sums(matmul_case(), **how)
    assert faults_of(diagnose(matmul_case(y=sums))) == {fault}
    y = np.clip(np.rint(sums / 2048), -128, 127)
    assert fault in faults_of(diagnose(matmul_case(multiplier=1, shift=11, y=y)))


def test_a_fault_is_found_in_a_case_with_scales():
    case = matmul_case(x_scale=0.02, w_scale=np.linspace(0.01, 0.02, 16), y_scale=0.11)
    y = case.override(profile="tflite-micro").job().compute().y
    diagnosis = diagnose(case.override(y=np.maximum(y, -127)))
    assert faults_of(diagnosis) == {"it clamps to -127, not -128"}


@pytest.mark.parametrize(
    ("fault", "quantize"),
    [
        ("the quotient is kept in float64", lambda x, s: np.rint(x.astype(float) / s) + 3),
        ("the zero point is added before rounding", lambda x, s: np.rint(x / s + np.float32(3))),
        ("it clamps to -127, not -128", lambda x, s: np.maximum(np.rint(x / s) + 3, -127)),
    ],
)
def test_faults_in_a_quantizer_are_found(fault, quantize):
    scale = np.float32(0.0371)
    ties = (np.arange(-300, 300) / 2 * scale).astype(np.float32)
    x = np.concatenate([ties, np.nextafter(ties, 99), np.nextafter(ties, -99)])
    y = quantize(x, scale).clip(-128, 127)
    assert faults_of(diagnose(Case({"x": x, "scale": scale, "zero_point": 3, "y": y}))) == {fault}


def test_one_telling_sample_in_a_big_case_is_found_without_trying_all_on_all(monkeypatch):
    acc = np.random.default_rng(3).integers(-60000, 60000, 300_000)
    acc[234_567] = 1 << 20
    y = np.clip((wrap(acc, 17) + 128) >> 8, -128, 127)
    evaluated, predictions = [], search.predictions

    def counted(samples, behaviours):
        evaluated.append(len(samples) * len(behaviours))
        return predictions(samples, behaviours)

    monkeypatch.setattr(search, "predictions", counted)
    diagnosis = diagnose(Case({"acc": acc, "multiplier": 1, "shift": 8, "y": y}))
    assert "the accumulator wraps at 17 bits" in faults_of(diagnosis)
    assert diagnosis.mismatches.tolist() == [234_567]
    assert sum(evaluated) < 1000 * acc.size


def test_a_case_needs_outputs():
    with pytest.raises(InputError, match="has no y"):
        diagnose(matmul_case())


def test_a_code_may_be_wider_than_the_model_gives():
    acc = np.arange(-(2**31), 2**31, 2**22 + 1)
    columns = {"acc": acc, "multiplier": np.array(1), "shift": np.array(3), "y": acc >> 3}
    samples = RequantizeSamples(columns | {"zero_point": np.array(0)}, Format(32))
    assert {match.rounding for match in diagnose_samples(samples).matches} == {"floor"}


@needs_shared
@pytest.mark.parametrize("path", VECTORS, ids=lambda path: path.stem)
def test_each_runtime_is_recognized(path):
    case = Case.load(path)
    samples = samples_of(case)
    found = {name for match in search.search(samples).matches for name in samples.profiles(match)}
    assert path.parent.name in found
    if path.stem.endswith(("perchannel", "fullrange")):
        rows = [PROFILES[name] for name in found]
        assert (
            len(
                {
                    (p.rule_for(case.fields["w_scale"]), p.requantize_method, p.requantize_rounding)
                    for p in rows
                }
            )
            == 1
        )


def test_a_limit_fitted_to_one_value_is_called_a_guess():
    def clamped(acc):
        return diagnose(Case({"acc": acc, "multiplier": 1, "shift": 0, "y": np.maximum(acc, 15)}))

    unsure, sure = clamped([14, 14, 40, 90]), clamped([2, 14, 40, 90])
    assert unsure.report()["guess"] and "perhaps" in str(unsure) and "a guess" in str(unsure)
    assert not sure.guess and "it clamps to 15" in str(sure) and "guess" not in str(sure)


@pytest.mark.parametrize("profile", [None, "tflite-micro", "xnnpack"])
def test_integer_arithmetic_leads_where_floats_fit_too(profile):
    samples = observe(lambda a, m, n, z: clamp(away(exact(a, m, n)) + z), 400)
    matches = diagnose_samples(samples, profile).matches
    assert matches[0].method == "single" and "float64" in [match.method for match in matches]
