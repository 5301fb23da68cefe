"""What every benchmark uses. Each module here has `comparisons()`, which yields `Comparison`s."""

import time
from typing import NamedTuple


class Comparison(NamedTuple):
    measure: str
    ours: str
    peer: str
    figure: str
    target: str
    met: bool | None
    """None where there is no target."""


def side_by_side(*functions, rounds=7):
    """The best time of each function, taking turns so that all see the same machine."""
    best = [float("inf")] * len(functions)
    for _ in range(rounds + 1):
        for index, function in enumerate(functions):
            started = time.perf_counter()
            function()
            best[index] = min(best[index], time.perf_counter() - started)
    return best


def speedup(measure, ours, peer, peer_name, target=None, rounds=7):
    """How many times as fast `ours` is as `peer`."""
    our_time, peer_time = side_by_side(ours, peer, rounds=rounds)
    ratio = peer_time / our_time
    return Comparison(
        measure,
        f"{our_time * 1e3:.3g} ms",
        f"{peer_name}: {peer_time * 1e3:.3g} ms",
        f"{ratio:.2f}x",
        f"{target}x" if target else "",
        ratio >= target if target else None,
    )
