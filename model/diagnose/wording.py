"""Behaviours in plain words."""

from ..formats import Overflow, Rounding
from .behaviour import Behaviour, ObservedSamples
from .output_faults import VERBS

_ARITHMETIC = {
    "single": "rounds once, {}",
    "double": "rounds twice, half-up and then {}",
    "float32": "multiplies in float32 and rounds {}",
    "float64": "multiplies in float64 and rounds {}",
    "divide": "divides by the scale and rounds {}",
    "multiply": "multiplies by 1 / scale and rounds {}",
    "multiply-add": "adds the zero point in a fused multiply-add and rounds {}",
}
_SCALE_RULES = {
    "float64": "combines the scales in float64",
    "float32": "combines the scales in float32",
    "float32-product": "rounds Sx Sw to float32 and divides by Sy in float64",
    "float32-reciprocal": "combines the scales in float32, through 1 / Sy",
}


def in_words(
    samples: ObservedSamples,
    behaviour: Behaviour,
    others: list[Behaviour],
    expected: Behaviour,
    name: str,
    guess: bool,
) -> str:
    """What `behaviour` does, and where `expected`, called `name`, does otherwise.

    Nothing is claimed of a mode if `others`, which fit as well, have every choice of it.
    """
    clauses = [
        own if own == other else f"{own}, where {name} {other}"
        for own, other in zip(_clauses(behaviour), _clauses(expected), strict=True)
    ]
    if {other.rounding for other in others if other.method != "double"} == set(Rounding):
        clauses[0] = "shows no rounding"
    if behaviour.method and all(behaviour._replace(overflow=mode) in others for mode in Overflow):
        clauses[1] = "shows no overflow"
    faults = " and ".join(fault.text for fault in behaviour.faults)
    if guess:
        faults = f"perhaps {faults} (a guess: too few values are wrong to be sure)"
    if profiles := samples.distinct_profiles(behaviour.faultless):
        same = f"the same as profile{'s' * (len(profiles) > 1)} {', '.join(profiles)}"
        clauses.append(f"{same}, except that {faults}" if faults else same)
    elif faults:
        clauses.append(f"but {faults}")
    return "; ".join(clauses)


def _clauses(behaviour: Behaviour) -> list[str]:
    if behaviour.method is None:
        return ["adds up the products"]
    clauses = [_ARITHMETIC[behaviour.method].format(behaviour.rounding), VERBS[behaviour.overflow]]
    if behaviour.scale:
        clauses.append(_SCALE_RULES[behaviour.scale])
    if behaviour.nan_to_qmax is not None:
        clauses.append(f"gives the {'largest' if behaviour.nan_to_qmax else 'least'} code for NaN")
    return clauses
