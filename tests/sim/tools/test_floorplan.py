"""The floorplan suits both the NPU and the FPGA."""

import json
import shutil

import pytest

from qmac.rtl.npu.build import NpuBuild
from qmac.rtl.ports import Top
from qmac.sim.tools.errors import SimulationError
from qmac.sim.tools.floorplan import NPU_FLOORPLAN, Region, fix_sites
from qmac.sim.tools.synthesis import place_and_route, yosys
from qmac.sim.tools.verilog import generate, generate_npu
from tests.wrong_rtl import SMALL

SITES = [site for region in NPU_FLOORPLAN for site in region.sites]


def test_no_site_is_given_twice():
    assert len(set(SITES)) == len(SITES)


def test_cells_of_one_lane_are_neighbours_and_other_logic_is_left_alone():
    types = {f"grid.cell_0_{col}.m": "MULT18X18D" for col in (0, 1, 4)}
    types |= {"grid.cell_0_0.acc": "TRELLIS_FF", "other.m": "MULT18X18D"}
    cells = {name: {"type": type, "attributes": {}} for name, type in types.items()}
    fix_sites(cells, [Region("grid.", "abcd")])
    assert [cell["attributes"].get("BEL") for cell in cells.values()] == ["a", "c", "b", None, None]


@pytest.mark.eda
def test_each_multiplier_and_block_ram_of_the_npu_is_in_one_region(tmp_path):
    shutil.copy(generate_npu(NpuBuild()), tmp_path / "npu.v")
    yosys("read_verilog npu.v; hierarchy -top qmac_npu; proc; write_json npu.json", tmp_path)
    modules = json.loads((tmp_path / "npu.json").read_text())["modules"]

    def holders(module, path=""):
        memories = module.get("memories", {}).values()
        if any(memory["attributes"].get("ram_style") == "block" for memory in memories):
            yield path
        for name, cell in module["cells"].items():
            if cell["type"] in modules:
                yield from holders(modules[cell["type"]], f"{path}{name}.")
            elif cell["type"] == "$mul" and {"0", "1"}.isdisjoint(cell["connections"]["B"][:1]):
                yield path

    parts = [region.part for region in NPU_FLOORPLAN]
    regions = {tuple(filter(path.startswith, parts)) for path in holders(modules["qmac_npu"])}
    assert regions == {(part,) for part in parts}


@pytest.mark.eda
def test_nextpnr_follows_a_floorplan():
    def fit(*sites):
        floorplan = [Region("", sites)]
        return place_and_route(generate(Top.ARRAY, SMALL), Top.ARRAY.module, floorplan=floorplan)

    multipliers = [site for site in SITES if "MULT" in site]
    log = fit(multipliers[0], multipliers[-1]).log.read_text()
    assert "Placed 2 cells based on constraints" in log
    with pytest.raises(SimulationError, match="X1/Y1/MULT18_0"):
        fit("X1/Y1/MULT18_0")
