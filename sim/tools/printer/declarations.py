"""Gives each net that a module touches a variable, named as the designer would look for it."""

from typing import NamedTuple

from amaranth.hdl import Signal

from . import memories
from .description import Instance, Module, Variable
from .scope import Scope
from .survey import Net, Part, Survey


class Placed(NamedTuple):
    """A module where it stands in the design."""

    part: Part
    module: Module
    ports: list[Net]
    variables: dict[Net, Variable]
    children: list[Placed]


def declare(
    scope: Scope, survey: Survey, part: Part, children: list[Placed]
) -> tuple[list[Net], list[Instance]]:
    """Its ports, besides `clk` and `rst`, and its instances. The first name given to a net wins."""
    for usage, name in ((survey.clock, "clk"), (survey.reset, "rst")):
        scope.declare(usage.nets[0], name, attributes=part is survey.top)
    ports = _ports(scope, part, children)
    names = [scope.names.claim(child.part.name or child.part.kind) for child in children]
    for name, child in zip(names, children, strict=True):
        _pins(scope, part, child, name)
    _signals(scope, survey, part)
    instances = [
        Instance(name, child.module, tuple(map(scope.value, child.ports)))
        for name, child in zip(names, children, strict=True)
    ]
    return ports, instances


def _ports(scope: Scope, part: Part, children: list[Placed]) -> list[Net]:
    """Those of its signature, and any other signal that crosses its boundary."""
    nets = [net for usage in (*part.declared, *part.used) for net in usage.nets]
    nets += [net for child in children for net in child.ports]
    ports = []
    for net in nets:
        path = part.declared.get(net.usage)
        if net not in scope.variables and (path or part.is_crossed_by(net)):
            own = bool(path) or net.driver == part.number
            scope.declare(net, *path or [net.usage.signal.name], attributes=own)
            ports.append(net)
    return ports


def _pins(scope: Scope, part: Part, child: Placed, instance: str) -> None:
    for net in child.ports:
        if net.driver is None or net in scope.variables:
            continue
        if path := child.part.declared.get(net.usage):
            register = net.clocked and net.driver == part.number
            variable = scope.declare(net, instance, *path, attributes=register)
            (scope.plumbing if net.driver == part.number else scope.driven_pins).add(variable)
        elif child.part.holds(net.driver):
            scope.declare(net, net.usage.signal.name, attributes=False)


def _signals(scope: Scope, survey: Survey, part: Part) -> None:
    """Those that it drives itself."""
    memory_ports = {
        survey.usage(signal): (name, role)
        for name, memory in part.memories.items()
        for signal, role in memories.port_names(memory)
        if isinstance(signal, Signal)
    }
    for usage in part.used:
        name = usage.signal.name
        for net in usage.nets:
            if net.driver == part.number and net not in scope.variables:
                variable = scope.declare(net, *memory_ports.get(usage, [name]))
                if usage in memory_ports or not name or name.startswith("$"):
                    scope.plumbing.add(variable)
