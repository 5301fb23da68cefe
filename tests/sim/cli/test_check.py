import pytest

from qmac.sim.cli.options.diagnosis import verilog_constant
from qmac.tb.device.inputs import ShiftMeaning
from tests.shared import ROOT

DEVICES = ROOT / "tests/sim/devices"
X_TO_Y = "--port acc=x --port out=y"
SCALED = "--port acc=acc --port multiplier=scale --port shift=shift --port out=y --clock clk"
PLANTED = "--port acc=acc --port multiplier=m --port shift=n --port zero_point=zp --port out=y"
APPLY_SCALE = "apply_scale --port acc=value --port multiplier=multiplier --port shift=shift "
APPLY_SCALE += "--port out=result"


def command(file, arguments, samples=1600):
    return ["check", DEVICES / f"{file}.sv", "--samples", samples, "--top", *arguments.split()]


def modes(report):
    return [(m["method"], m["rounding"], m["overflow"]) for m in report["matches"]]


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ("symmetric", ["it clamps to -127, not -128"]),
        ("unsigned_acc", ["the accumulator is read as unsigned, in 32 bits"]),
        ("narrow_acc", ["the accumulator wraps at 24 bits"]),
        ("narrow_product", ["the product wraps at 48 bits"]),
        ("narrow_result", ["the rounded value wraps at 16 bits"]),
        ("short_multiplier", ["the multiplier is truncated: its low 16 bits are lost"]),
        ("long_shift", ["the shift is off by one: n + 1"]),
        ("zero_point_first", ["the zero point is added before rounding"]),
        ("zero_point_last", ["the zero point is added after the clamp, and the sum wraps"]),
        ("logical_shift", ["the product is shifted as unsigned, in 64 bits: >> in place of >>>"]),
    ],
)
def test_a_planted_fault_is_named(qmac, fault, named):
    arguments = f'planted {PLANTED} --parameter FAULT="{fault}"'
    report = qmac.json(*command("planted", arguments), status=1)
    assert report["matches"] and all(match["faults"] == named for match in report["matches"])
    assert report["mismatches"] > 0 and report["profiles"] == []


@pytest.mark.parametrize(
    ("arguments", "arithmetic", "found"),
    [
        (
            "gemmlowp --parameter LANES=1 --port acc=acc --port multiplier=mult --port out=y "
            "--port shift=exponent --port zero_point=offset --clock clk --reset-n rst_n "
            "--tie in_valid=1'b1 --profile tflite-micro --max-latency 8",
            ("double", "half-away", "saturate"),
            (4, "31-s", "int8"),
        ),
        (
            "two_shifts --port acc=acc --port bias=bias --port multiplier=mult --port shift=right "
            "--tie left=0 --port zero_point=zp --port out=y --clock clk --reset rst "
            "--max-latency 8",
            ("double", "half-away", "saturate"),
            (2, "31+s", "uint8"),
        ),
        (
            f"{APPLY_SCALE} --limit shift=2:62 --parameter DOUBLE=1 --profile tflite-micro",
            ("double", "half-away", "saturate"),
            (0, "s", "int32"),
        ),
        (
            f"q15 {SCALED} --profile tflite-micro --max-latency 8",
            ("double", "half-away", "saturate"),
            (2, "15+s", "int16"),
        ),
        (
            f"deep {SCALED} --tie ce=1 --parameter POINT=16",
            ("single", "half-even", "saturate"),
            (37, "16+s", "int8"),
        ),
        (f"rounder {X_TO_Y} --shift 5", ("single", "toward-zero", "wrap"), (0, None, "int4")),
        (f"typed {X_TO_Y} --shift 8", ("single", "floor", "wrap"), (0, None, "int8")),
        (f"saturator {X_TO_Y}", ("single", "floor", "saturate"), (0, None, "int12")),
        (
            f"shifter {X_TO_Y} --port shift=by --zero-point 3 --activation-min 3 --rounding floor",
            ("single", "floor", "saturate"),
            (0, "-s", "int8"),
        ),
    ],
    ids=lambda value: value.split()[0] if isinstance(value, str) else "",
)
def test_no_correct_device_is_accused(qmac, arguments, arithmetic, found):
    report = qmac.json(*command("styles", arguments))
    assert (report["latency"], report["shift_means"], report["format"]) == found
    assert report["mismatches"] == 0 and arithmetic in modes(report)
    assert not any(match["faults"] for match in report["matches"])
    assert (report["left_out"] > 0) == arguments.startswith("gemmlowp")


def test_a_device_that_is_busy_between_inputs_gets_one_at_a_time(qmac):
    arguments = f"serial {SCALED} --reset rst --limit shift=14:15 --max-latency 40"
    report = qmac.json(*command("styles", arguments, samples=100))
    assert report["held"] and ("single", "floor", "saturate") in modes(report)


def test_another_arithmetic_is_a_mismatch_in_plain_words(qmac):
    arguments = f"planted {PLANTED} --profile tflite-micro"
    text = qmac(*command("planted", arguments), status=1).stdout
    assert "rounds once, half-up, where tflite-micro rounds twice" in text
    assert "m = " in text and "zp = " in text  # the example is in the device's own terms
    assert "the same as profile tosa" in text and "after the first rounding" in text


def test_unsupported_shifts_suggest_a_limit(qmac):
    text = qmac(*command("styles", APPLY_SCALE), status=1).stdout
    assert "Nothing that qmac knows explains" in text and "--limit shift=2:62" in text


def test_a_signal_that_skips_a_stage_is_caught(qmac):
    arguments = f"skewed {X_TO_Y} --clock clk --shift 2 --max-latency 8"
    report = qmac.json(*command("broken", arguments), status=1)
    assert report["matches"] == [] and "skip a pipeline stage" in report["notes"][0]


def test_includes_defines_and_awkward_paths(qmac, tmp_path):
    folder = tmp_path / "my déjà vu"
    folder.mkdir()
    (folder / "drop.vh").write_text("`define DROP (`BASE + 1)\n")
    source = tmp_path / "a b.v"
    source.write_text(
        '`include "drop.vh"\n'
        "module m (input signed [11:0] x, output [8:0] y); assign y = x >>> `DROP; endmodule\n"
    )
    flags = f"--top m {X_TO_Y} -DBASE=2 --shift 3 --rounding floor --samples 200"
    assert qmac.json("check", source, "-I", folder, *flags.split())["mismatches"] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("hangs --timeout 1", "hung"),
        ("finishes", "$finish"),
        ("enabled --clock clk --max-latency 4", "always X or Z. Nothing drives en"),
        ("stuck", "never follows the accumulator"),
        ("integrates --clock clk --max-latency 4", "still changes"),
        ("short_table --port shift=n", "--limit shift=0:11"),
    ],
)
def test_a_device_that_gives_no_codes_fails_with_the_cause(qmac, arguments, message):
    assert message in qmac.json(*command("broken", f"{arguments} {X_TO_Y}"), status=1)["error"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"nowhere {X_TO_Y}", "the files define carry_lost, enabled"),
        ("stuck --port acc=a --port out=y", "no port a; its ports are x (16-bit input), y"),
        ("stuck --port acc=x", "add --port out=NAME"),
        ("stuck --port acc=y --port out=x", "y is an output"),
        (f"stuck {X_TO_Y} --port scale=x", "no role 'scale'"),
        (f"stuck {X_TO_Y} --tie x=0", "more than one use"),
        (f"stuck {X_TO_Y} --parameter W=3", "parameter W"),
        (f"stuck {X_TO_Y} --parameter W=wide", "is not NAME=NUMBER"),
        (f"stuck {X_TO_Y} --limit acc=5:1", "is empty"),
        (f"stuck {X_TO_Y} --limit acc=70000:80000", "outside what it can take"),
        (f"stuck {X_TO_Y} --limit shift=0:3", "no input has that role"),
        (f"stuck {X_TO_Y} --shift 63", "shift must be from 0 to 62"),
        (f"stuck {X_TO_Y} --bits 9", "bits must be from 2 to 8"),
        (f"enabled {X_TO_Y} --tie en=2", "does not fit"),
        (f"short_table {X_TO_Y} --port shift=n --shift 2", "has a port"),
    ],
)
def test_bad_flags_are_refused(qmac, arguments, message):
    refusal = qmac.refusal(*command("broken", arguments))
    assert message in refusal.replace("`", "")  # Icarus 13 refuses a parameter itself, in quotes


def test_a_compile_error_is_passed_on(qmac, tmp_path):
    (tmp_path / "bad.sv").write_text("module bad (input x);\n  assign = ;\nendmodule\n")
    message = qmac.refusal("check", "bad.sv", "--top", "bad", *X_TO_Y.split())
    assert "bad.sv:2" in message and "--on verilator" in message


def test_a_lost_carry_is_found_on_the_chosen_simulator(qmac, cocotb_simulator):
    arguments = f"carry_lost {X_TO_Y} --shift 4 --on {cocotb_simulator}"
    report = qmac.json(*command("broken", arguments), status=1)
    assert ["the addition that rounds wraps at 16 bits"] in [m["faults"] for m in report["matches"]]


@pytest.mark.parametrize("text", ["s", "-s", "31+s", "31-s", "s-1", "-s-2"])
def test_a_shifts_meaning_reads_back(text):
    meaning = ShiftMeaning.parse(text)
    assert str(meaning) == text
    assert meaning.shift(5) == eval(text, {"s": 5}) and meaning.port(meaning.shift(5)) == 5


def test_parameters_are_respelled_for_the_compiler():
    spelled = map(verilog_constant, ["0x10", "8'shf_f", "-3", '"a b"'])
    assert list(spelled) == ["16", "8'sd255", "-3", '"a b"']


@pytest.mark.parametrize(("define", "status"), [("RIGHT", 0), ("BUG", 1)])
def test_multipliers_of_one_and_more_are_compared(qmac, define, status):
    ports = "--port acc=a --port multiplier=m --port shift=s --port zero_point=z --port out=y"
    arguments = f"rq {ports} --profile tflite-micro -D {define}"
    report = qmac.json(*command("q15", arguments), status=status)
    assert (report["samples"], report["left_out"]) == (1600, 0)


SHIFTED = "--port acc=acc --port shift=shift --port out=y"
STREAMED = f"streamed {SHIFTED} --clock clk --reset rst --port valid=in_valid --port ready=in_ready"
STREAMED += " --port out_valid=out_valid --port out_ready=out_ready --max-latency 8"


@pytest.mark.parametrize(
    "otherwise",
    ["nearest", *(pytest.param(o, marks=pytest.mark.slow) for o in ("none", "zero", "full", "7"))],
)
def test_the_range_of_shifts_that_work_is_found(qmac, otherwise):
    arguments = f'some_shifts {SHIFTED} --parameter OTHERWISE="{otherwise}"'
    report = qmac.json(*command("handshakes", arguments), status=1)
    limits = [note.split("--limit ")[1] for note in report["notes"] if "--limit" in note]
    assert (report["shift_means"], limits) == ("s", ["shift=5:9."])
    assert qmac.json(*command("handshakes", f"{arguments} --limit shift=5:9", 400))["passed"]


def test_no_limit_is_advised_that_would_hide_a_fault(qmac):
    assert "--limit" not in qmac(*command("handshakes", f"one_sided {SHIFTED}"), status=1).stdout


def test_a_requantizers_handshakes_are_stalled(qmac):
    report = qmac.json(*command("handshakes", STREAMED, 400))
    assert (report["latency"], report["held"], report["samples"]) == (2, False, 400)
    lossy = command("handshakes", f'{STREAMED} --parameter FAULT="lost"', 400)
    assert "a beat is lost under backpressure" in qmac.json(*lossy, status=1)["error"]


@pytest.mark.slow
def test_a_code_that_a_stall_spoils_is_caught(qmac):
    spoiled = command("handshakes", f'{STREAMED} --parameter FAULT="spoiled"', 400)
    assert "no stalls" in qmac.json(*spoiled, status=1)["notes"][0]
    assert qmac.json(*spoiled, "--no-stalls")["passed"]


@pytest.mark.slow
def test_a_requantizers_enable_is_stalled(qmac):
    arguments = f"deep {SCALED} --port enable=ce --parameter POINT=16"
    assert qmac.json(*command("styles", arguments, 400))["latency"] == 37
