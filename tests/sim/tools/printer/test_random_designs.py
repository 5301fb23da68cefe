"""The printed Verilog does what Amaranth's simulator does, and lint finds no fault of width."""

from functools import partial

import pytest

from tests.sim.tools.printer.random_designs import RandomDesign
from tests.sim.tools.printer.side_by_side import assert_same_behaviour, lint

SEEDS = [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 50))]
# Random logic has comparisons that only algebra shows to be fixed, and bits that feed nothing.
POINTLESS = ("CMPCONST", "UNSIGNED")


@pytest.mark.parametrize("seed", SEEDS)
def test_expressions_of_mixed_width_and_sign(seed, tmp_path):
    assert_same_behaviour(partial(RandomDesign, seed, outputs=100), tmp_path, 20, seed)
    assert lint(tmp_path / "top.v", *POINTLESS) == ""


@pytest.mark.parametrize("seed", SEEDS)
def test_statements(seed, tmp_path):
    design = partial(RandomDesign, seed, outputs=12, inner=16, depth=1, nesting=2)
    assert_same_behaviour(design, tmp_path, 20, seed)
    assert lint(tmp_path / "top.v", *POINTLESS) == ""
