"""From `--port ROLE=NAMES` to the ports of a design."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from ....model import InputError
from ....tb.device.inputs import INPUT_ROLES
from ....tb.device.wiring import ACTIVE_LOW, CONTROL_INPUTS, CONTROL_OUTPUTS, OUTPUT_ROLES
from ...engines.device import listed
from ...tools.elaboration import Port

HANDSHAKES = ("enable", "valid", "ready", "out_valid", "out_ready")
MAC_ROLES = ("x", "w", "out", "clear", "load", "last", *HANDSHAKES)
REQUANTIZER_ROLES = (*INPUT_ROLES, "out", *HANDSHAKES)
DRIVER_ROUTE = "For any other interface, write a driver and run `qmac regress --driver`."

_RANGE = re.compile(r"\{(\d{1,4})\.\.(\d{1,4})\}")


def is_mac(given: Mapping[str, object]) -> bool:
    return bool(given.keys() & {"x", "w"})


def ports_by_role(
    given: Mapping[str, str], top: str, ports: Mapping[str, Port]
) -> dict[str, list[str]]:
    """Each text is a list of names and patterns, with commas between."""
    kind, roles = ("MAC unit", MAC_ROLES) if is_mac(given) else ("requantizer", REQUANTIZER_ROLES)
    choices = (
        f"A MAC unit has {', '.join(MAC_ROLES)}. A requantizer has "
        f"{', '.join(REQUANTIZER_ROLES)}. Hold other inputs with --tie. {DRIVER_ROUTE}"
    )
    for role in given:
        if role not in roles:
            raise InputError(f"a {kind} has no role {role!r}. {choices}")
    for role in ("x", "w", "out") if is_mac(given) else ("acc", "out"):
        if role not in given:
            mac = " for a requantizer, or x and w for a MAC unit" * (role == "acc")
            raise InputError(f"add --port {role}=NAME{mac}; the ports of {top} are {listed(ports)}")
    return {
        role: [name for word in text.split(",") for name in _named(role, word.strip(), top, ports)]
        for role, text in given.items()
    }


def _named(role: str, word: str, top: str, ports: Mapping[str, Port]) -> list[str]:
    if word.startswith((ACTIVE_LOW, "!")):
        if role not in (*CONTROL_INPUTS, *CONTROL_OUTPUTS):
            raise InputError(f"only a control port can be active low, and {role} is none")
        return [ACTIVE_LOW + name for name in _named(role, word[1:].lstrip("~!"), top, ports)]
    if span := _RANGE.search(word):
        first, last = map(int, span.groups())
        numbers = range(first, last + 1) if first <= last else range(first, last - 1, -1)
        words = (f"{word[: span.start()]}{number}{word[span.end() :]}" for number in numbers)
        return [name for each in words for name in _named(role, each, top, ports)]
    is_input = role not in OUTPUT_ROLES
    like = [n for n, port in ports.items() if port.is_input == is_input and fnmatchcase(n, word)]
    if word in ports or not like:
        if word not in ports:
            raise InputError(f"{top} has no port {word}; its ports are {listed(ports)}")
        return [word]
    return sorted(like, key=lambda name: re.sub(r"\d+", lambda number: number[0].zfill(12), name))
