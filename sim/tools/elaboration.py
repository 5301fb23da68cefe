"""The ports of a design, as a simulator elaborates them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import prod
from typing import NamedTuple

from ...model import InputError
from . import icarus
from .design import Design, modules_in
from .programs import require
from .verilator import verilated

_OTHER_PORTS = "For a module with other ports, use `qmac check`, or `qmac regress --driver`."


class Port(NamedTuple):
    width: int
    is_input: bool


def read_ports(design: Design, simulator: str) -> dict[str, Port]:
    return _from_icarus(design) if simulator == "icarus" else _from_verilator(design)


def require_ports(design: Design, simulator: str, expected: Mapping[str, int]) -> None:
    """Refuse Verilog that does not have the ports, of the widths, that its top should."""
    actual = read_ports(design, simulator)
    for name, width in expected.items():
        if name not in actual:
            ports = ", ".join(actual)
            raise InputError(
                f"{design.top} has no port {name}; its ports are {ports}. {_OTHER_PORTS}"
            )
        if actual[name].width != width:
            raise InputError(
                f"{design.top}'s port {name} is {actual[name].width} bits wide, not {width}: "
                f"do --rows, --cols and --lanes match the Verilog? {_OTHER_PORTS}"
            )


@contextmanager
def _compiling(design: Design, advice: str = "") -> Iterator[None]:
    modules = sorted(modules_in(design.sources))
    try:
        yield
    except InputError as error:
        if modules and design.top not in modules:
            cause = f"there is no module {design.top}; the files define {', '.join(modules)}"
            raise InputError(cause) from error
        raise InputError(f"{design.top} does not compile. {error}{advice}") from error


def _from_icarus(design: Design) -> dict[str, Port]:
    with _compiling(design, "\nFor SystemVerilog that Icarus cannot read, try --on verilator."):
        text = icarus.compile_design(design).read_text("utf-8", "replace")
    _, _, from_top = text.partition(f'.scope module, "{design.top}" "{design.top}"')
    scope, _, _ = from_top.partition(".scope")
    # Icarus only warns of a parameter that it cannot set.
    settable = re.findall(r'\.param/\w+ "(.*?)" 0 ', scope)
    for name in design.parameters:
        if name not in settable:
            known = ", ".join(settable) or "none"
            raise InputError(f"{design.top} has no parameter {name}; its parameters are {known}")
    ports = re.findall(r'\.port_info \d+ /(\w+) (\d+) "(.*)"', scope)
    return {name: Port(int(width), direction == "INPUT") for direction, width, name in ports}


def _from_verilator(design: Design) -> dict[str, Port]:
    with _compiling(design), verilated(require("verilator"), design, ["--public-flat-rw"]) as work:
        header = (work / "Vtop.h").read_text()
        symbols = "".join(file.read_text() for file in work.glob("Vtop__Syms*.cpp"))
    scalars = re.findall(r"VL_(INOUT|IN|OUT)\w*\(&(\w+),(\d+),(\d+)", header)
    ports = {name: Port(int(hi) - int(lo) + 1, way == "IN") for way, name, hi, lo in scalars}
    # The header gives the sizes of an unpacked array, and the table of symbols its direction.
    for high, low, sizes, name in re.findall(r"VlUnpacked<.*/\*(\d+):(\d+)\*/(.*) &(\w+);", header):
        elements = prod(map(int, re.findall(r", (\d+)>", sizes)))
        is_input = bool(re.search(rf"\b{name}\b.*VLVD_IN\b", symbols))
        ports[name] = Port(elements * (int(high) - int(low) + 1), is_input)
    return {name.removeprefix("__SYM__"): port for name, port in ports.items()}
