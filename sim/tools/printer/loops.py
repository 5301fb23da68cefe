"""Refuses logic that feeds itself, on which a simulator would hang or give X."""

from graphlib import CycleError, TopologicalSorter

from amaranth.hdl import Fragment
from amaranth.hdl._ir import build_netlist
from amaranth.hdl._nir import CombinationalCycle

from .description import Module, UnprintableError, Variable, variables_in

Paths = dict[Variable, set[Variable]]
"""For each variable, the ports that it follows without waiting for a clock."""


def refuse_loops(top: Module, fragment: Fragment) -> None:
    """Looks at whole variables, which is quick. If they form a loop, Amaranth looks at bits."""
    try:
        _paths(top, {})
    except UnprintableError as suspicion:
        try:
            build_netlist(fragment, ports=())
        except CombinationalCycle:
            raise suspicion from None


def _paths(module: Module, known: dict[Module, Paths]) -> Paths:
    if module in known:
        return known[module]
    reads = {
        target: [*wire.reads] for wire in module.wires for target in variables_in([wire.target])
    }
    for instance in module.instances:
        inner = _paths(instance.module, known)
        pins = dict(zip(instance.module.ports, instance.connections, strict=True))
        for port in instance.module.outputs:
            inputs = inner.get(port, set()) - instance.module.outputs
            [net] = variables_in([pins[port]])
            reads[net] = [*variables_in(pins[each] for each in inputs)]
    try:
        order = list(TopologicalSorter(reads).static_order())
    except CycleError as error:
        loop = error.args[1]
        places = (wire.location for wire in module.wires if wire.target in loop and wire.location)
        message = f"a combinational loop: {' feeds '.join(variable.name for variable in loop)}"
        raise UnprintableError(message, next(places, None)) from None
    paths = known[module] = {port: {port} for port in module.ports}
    for variable in order:
        paths[variable] = paths.get(variable, set()).union(
            *map(paths.__getitem__, reads.get(variable, ()))
        )
    return paths
