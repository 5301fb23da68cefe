"""Where the default NPU's multipliers and block RAMs go on the ECP5-85F.

Left to itself, nextpnr chooses their sites last, and many land far from their registers. With
them fixed from the start, the logic gathers around them.

    row 10   cells, of lanes 0 and 1
    row 22                               queue of results
    row 34   cells, of lanes 2 and 3     requantizer
    row 46   weights
    row 58                           vector lanes
    row 70     input                  parameters
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...rtl.ports import Build

# Multipliers and block RAMs come in fours, which start in these columns.
_COLUMNS = (*range(4, 59, 9), *range(69, 115, 9))
_BLOCKS = ("MULT18X18D", "DP16KD")


class Region(NamedTuple):
    """The blocks whose names start with `part` take these `sites`."""

    part: str
    sites: Sequence[str]


def _multipliers(row: int) -> list[str]:
    return [f"X{column + n}/Y{row}/MULT18_{n}" for column in _COLUMNS for n in (0, 1, 4, 5)]


def _rams(row: int) -> list[str]:
    return [f"X{column + 2 * n}/Y{row}/EBR{n}" for column in _COLUMNS for n in range(4)]


NPU_FLOORPLAN = (
    Region("layer.arithmetic.grid.", _multipliers(10)[:32] + _multipliers(34)[:32]),
    Region("layer.arithmetic.requantizer.", _multipliers(34)[36:]),
    Region("layer.arithmetic.vector_lane", _multipliers(58)[28:36]),
    Region("layer.stepper.", _rams(46)[:32]),
    Region("layer.loader.", _rams(70)[4:20]),
    Region("layer.drainer.", _rams(70)[30:46]),
    Region("layer.collector.", _rams(22)[40:49]),
)


def fix_sites(cells: dict[str, Any], floorplan: Sequence[Region]) -> None:
    """`cells` are from Yosys's JSON. Blocks that have no site are left to nextpnr."""
    blocks = [name for name, cell in cells.items() if cell["type"] in _BLOCKS]
    for part, sites in floorplan:
        names = sorted((name for name in blocks if name.startswith(part)), key=_neighbourhood)
        for name, site in zip(names, sites, strict=False):
            cells[name]["attributes"]["BEL"] = site


def _neighbourhood(name: str) -> list[int]:
    """A key by which blocks that share many wires come together."""
    numbers = [int(digits) for digits in re.findall(r"\d+", name)]
    if ".cell_" in name:  # the cells that drain into one lane
        return [numbers[1] % Build().lanes, *numbers]
    if ".ring." in name:  # the same bits of every bank
        return numbers[::-1]
    return numbers
