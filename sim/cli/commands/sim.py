"""`qmac sim`."""

from functools import partial
from typing import Any

import click

from ....model import MatmulJob
from ....model.arrays import Array
from ....model.lectures import matmul_example
from ....rtl.ports import Top
from ....tb.stimulus.scenarios import scenarios
from ...engines import RtlEngine, SimulationError
from ...engines.benches import run_axi_client
from ...engines.npu import NpuEngine
from ...tools.launch import SIMULATORS
from ...verify.lectures import work_lectures
from .. import options
from ..options.engine import WAVES_FOLDER, EngineFlags, Verdict, engine_flags
from ..reports.display import print_table, say, this_command
from ..reports.lectures import show_lectures


@click.command("sim")
@options.seed
@engine_flags("icarus", SIMULATORS)
@click.option("--cocotb", is_flag=True, help="Drive Verilator from cocotb, as Icarus always is.")
@options.as_json
def command(seed: int, where: EngineFlags, cocotb: bool, as_json: bool) -> None:
    """Run the lectures' examples and random tensors through the RTL, against the model."""
    verdict = Verdict()
    with where.simulated(verdict, partial(where.factory(), cocotb=cocotb)) as engine:
        lectures = work_lectures(engine, engine.build.acc_bits)
        benches = [row for top in Top for row in _bench(engine, top, seed)]
        client = (cocotb or where.on == "icarus") and _client(engine, seed, where.waves)

    npu_sums, npu = (None, None) if where.rtl else _on_npu(where)
    verdict.lines += [
        (False, f"MISMATCH: {name} differs from the lecture.") for name in lectures.wrong
    ]
    verdict.lines += [line for line in (client, npu) if line]
    if not as_json:
        show_lectures(lectures, npu_sums)
        title = f"Random tensors, seed {seed}, on {engine.build}"
        print_table(title, list(benches[0]), [list(row.values()) for row in benches], left=2)
        for top in engine.hardware.own_tops:
            say(f"{top.module} is your own Verilog.")
    verdict.conclude(as_json, {"seed": seed, "benches": benches})


def _bench(engine: RtlEngine, top: Top, seed: int) -> list[dict[str, Any]]:
    rows, board = [], engine.scoreboard
    for name, jobs, traffic in scenarios(top, engine.build, seed):
        checked, mismatches = board.checked, board.mismatches
        seen = engine.observe(jobs, top, traffic)
        rows.append(
            {
                "top": top.value,
                "traffic": name,
                "elements": board.checked - checked,
                "overflowed": sum(
                    int((r.overflowed | r.acc_overflowed).sum()) for r in seen.results
                ),
                "cycles": seen.cycles,
                "mismatches": board.mismatches - mismatches,
            }
        )
    return rows


def _on_npu(where: EngineFlags) -> tuple[Array, tuple[bool, str]]:
    """The accumulators of the lecture's matmul on the default NPU, and whether they are right."""
    printed = matmul_example().printed
    with NpuEngine(where.on, waves=WAVES_FOLDER if where.waves else None) as npu:
        [result] = npu.run([MatmulJob(printed["x_codes"], printed["w_codes"])])
    if npu.scoreboard.failures or result.y.tolist() != printed["accumulators"]:
        line = False, f"MISMATCH: the NPU gives {result.y.tolist()} for the lecture's matmul."
    else:
        line = True, f"So does the NPU, on the lecture's matmul in memory: {result.cycles} cycles."
    return result.y, line


def _client(engine: RtlEngine, seed: int, waves: bool) -> tuple[bool, str]:
    try:
        run_axi_client(engine.hardware, engine.name, seed, WAVES_FOLDER if waves else None)
    except SimulationError as error:
        return False, f"FAILED: {error}\nReplay it with waves: {this_command('--waves')}"
    return True, "So it does for an outside client, driving it through cocotbext-axi."
