import re

import numpy as np
import pytest
from pywellen import Waveform

from qmac.model import MatmulJob, Quantization, QuantizeJob, Requantization, RequantizeJob
from qmac.rtl.ports import ports_of
from qmac.sim.engines import Build, RtlEngine, Top
from qmac.sim.tools.wave_views import write_views

SMALL = Build(rows=2, cols=2, lanes=2)
MATMUL = MatmulJob([[1, 2], [3, -4]], [[50, 6], [70, 8]])


def record(folder, simulator, top, job):
    with RtlEngine(simulator, SMALL, waves=folder / "wävé s") as engine:
        engine.observe([job], top)
    return engine.wave_files[0]


def named_by_gtkwave(view):
    traces = [line for line in view.read_text().splitlines() if line[0] not in "[*@-"]
    return {name for line in traces for name in re.findall(r"\w+(?:\.\w+)+(?:\[\d+:0\])?", line)}


@pytest.mark.parametrize(
    ("simulator", "top", "job", "expected"),
    [
        ("icarus", Top.ARRAY, MATMUL, {"s_axis_x_tlast", "product", "acc_overflow_count"}),
        ("icarus", Top.QUANTIZER, QuantizeJob([1.0], Quantization(1)), {"s_axis_r_tdata"}),
        pytest.param(
            "verilator",
            Top.ARRAY,
            MATMUL,
            {"x", "w", "product", "last", "m_axis_y_tdata"},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_views_name_real_signals(tmp_path, simulator, top, job, expected):
    waveform = record(tmp_path, simulator, top, job)
    gtkwave, surfer = write_views(waveform, top, SMALL)
    widths = {v.full_name: v.bitwidth for v in Waveform(str(waveform)).all_vars()}

    in_surfer = re.findall(r"variable_add (.*)", surfer.read_text())
    assert set(in_surfer) <= widths.keys()
    assert {name.rpartition(".")[2] for name in in_surfer} >= {"clk", "m_axis_y_tuser", *expected}
    assert any(".cell_0_0.acc" in name for name in in_surfer) == (top is Top.ARRAY)
    assert named_by_gtkwave(gtkwave) == {
        name + f"[{widths[name] - 1}:0]" * (widths[name] > 1) for name in in_surfer
    }
    assert f'[dumpfile] "{waveform}"' in gtkwave.read_text()


def test_numbers_are_shown_as_numbers(tmp_path):
    waveform = record(tmp_path, "icarus", Top.ARRAY, MATMUL)
    gtkwave, surfer = write_views(waveform, Top.ARRAY, SMALL)

    beats = [
        f"{value:064b}" for _, value in Waveform(str(waveform))["qmac_array.m_axis_y_tdata"].tv
    ]
    [lane] = [line for line in gtkwave.read_text().splitlines() if line.startswith("#{y_1}")]
    picked = [int(index) for index in re.findall(r"\((\d+)\)", lane)]
    shown = np.array([int("".join(beat[i] for i in picked), 2) for beat in beats]).astype("i4")
    assert {3 * 50 - 4 * 70, 3 * 6 - 4 * 8} <= set(shown)

    commands = surfer.read_text().splitlines()
    row = commands.index("variable_add qmac_array.array.grid.cell_0_0.product")
    focus = commands.index(f"item_focus {chr(97 + row // 16)}{chr(97 + row % 16)}")
    assert commands[focus + 1] == "item_set_format Signed"


def last_value(waveform, name):
    variable = Waveform(str(waveform))[name]
    value, bits = list(variable.tv)[-1][1], variable.bitwidth
    return value - (value >> bits - 1 << bits)


@pytest.mark.parametrize(
    ("top", "job"),
    [
        (Top.ARRAY, MATMUL),
        (Top.ACCELERATOR, MATMUL),
        (Top.REQUANTIZER, RequantizeJob([1], Requantization(1, 0))),
        (Top.QUANTIZER, QuantizeJob([1.0], Quantization(1))),
    ],
)
def test_every_setting_is_shown_by_name(tmp_path, top, job):
    gtkwave, surfer = write_views(record(tmp_path, "icarus", top, job), top, SMALL)
    header = [field.name for field in ports_of(top, SMALL).inputs[-1].header]
    assert set(header) <= set(re.findall(r"#{(\w+)}", gtkwave.read_text()))
    under_settings = surfer.read_text().split("divider_add settings\n")[1].split("divider_add")[0]
    shown = under_settings.splitlines()
    assert len(shown) == len(header)
    assert all(map(str.endswith, shown, header, strict=True))
    accumulators = re.findall(r"cell_._.\.acc$", surfer.read_text(), re.MULTILINE)
    assert len(accumulators) == 4 * (job is MATMUL)


def test_the_requantizers_stages_show_its_working(tmp_path):
    job = RequantizeJob([-1001], Requantization(3, 4, zero_point=5))
    waveform = record(tmp_path, "icarus", Top.REQUANTIZER, job)
    _, surfer = write_views(waveform, Top.REQUANTIZER, SMALL)
    steps = re.findall(r"variable_add (.*lane0\.\w+\.o_(?:value|code))", surfer.read_text())
    # -3003 / 16 is -187.7, and -188 + 5 saturates.
    assert [last_value(waveform, step) for step in steps] == [-1001, -3003, -3003, -183, -128]


def test_a_waveform_cut_short_gets_no_view(tmp_path):
    (tmp_path / "killed.fst").write_bytes(b"")
    assert write_views(tmp_path / "killed.fst", Top.ARRAY, SMALL) == []
    assert len(list(tmp_path.iterdir())) == 1
