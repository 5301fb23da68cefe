"""The flags that wire up each unit of macs.sv, and dataflows.sv as each dataflow."""

from tests.shared import ROOT

SOURCE = ROOT / "tests/sim/devices/macs.sv"
_SYSTOLIC = "systolic --clock clk --reset rst --port x=a --port w=b"
WIRINGS = {
    "stream": "stream --clock clk --reset-n rst_n --port x=a --port w=b --port out=c "
    "--port valid=in_valid --port ready=in_ready --port last=in_last --port out_valid=c_valid "
    "--port out_ready=c_ready",
    "grid": "grid --clock clk --port clear=zero --port x=a0,a1 --port w=b{0..1} --port out=c*",
    "shifted": "shifted --clock clk --reset rst --port load=fill --port x=left --port w=top "
    "--port out=bottom",
    "shared": "shared --clock clk --reset rst --port load=fill --port x=left --port w=top "
    "--port out=bottom",
    "loaded": "loaded --clock clk --port enable=en --port load=~load_n --port x=x --port w=w "
    "--port out=y",
    "dot": "dot --clock clk --reset rst --port valid=go --port out_valid=got --port x=a --port w=b "
    "--port out=y",
    "single": "single --clock clk --reset rst --port valid=valid --port clear=first --port x=a "
    "--port w=b --port out=acc",
    "matrices": "matrices --port x=a --port w=b --port out=c",
    "stepping": "stepping --clock clk --reset rst --port valid=start --port out_valid=done "
    "--port x=a --port w=b --port out=c",
    "systolic": f"{_SYSTOLIC} --port enable=en --tie shift=0 --port out=c",
    "timed": f"{_SYSTOLIC} --tie en=1 --tie shift=0 --port out=c --port out_valid=done",
    "drained": f"{_SYSTOLIC} --port enable=en --port out_ready=shift --port out=row",
    "counting": "counting --clock clk --reset rst --port valid=valid --port out_valid=got "
    "--port x=a --port w=b --port out=y",
    "cleared": "cleared --clock clk --reset rst --port clear=clr --port x=a --port w=b "
    "--port out=c",
    "tree": "tree --clock clk --reset rst --port clear=first --port x=a --port w=b --port out=y",
}
_SHAPES = {
    "output-stationary": {"M": 2, "N": 2, "ACCUMULATES": 1},
    "weight-stationary": {"K": 3, "N": 2, "STATIONARY": 1},
    "dot product": {"K": 4},
    "single MAC": {"ACCUMULATES": 1},
    "whole matrices": {"M": 2, "K": 3, "N": 2},
}


def command(unit, fault="", flags=""):
    planted = ["--parameter", f'FAULT="{fault}"'] * bool(fault)
    return ["check", SOURCE, "--top", *WIRINGS[unit].split(), *planted, *flags.split()]


def dataflow_command(dataflow, fault):
    shape = _SHAPES[dataflow]
    flags = "--top dataflows --clock clk --reset rst --port out=y"
    for role in ("x", "w", "valid", "ready", "out_valid", "out_ready"):
        flags += f" --port {role}={role}"
    for role, parameter in (("last", "ACCUMULATES"), ("load", "STATIONARY")):
        flags += f" --port {role}={role}" if parameter in shape else f" --tie {role}=0"
    for name, value in (shape | {"FAULT": f'"{fault}"'}).items():
        flags += f" --parameter {name}={value}"
    return ["check", SOURCE.with_name("dataflows.sv"), *flags.split()]
