"""One part of a design as a `Module`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from . import memories
from .declarations import Placed, declare
from .description import (
    Arm,
    Assign,
    Block,
    Constant,
    Instance,
    Memory,
    Module,
    Variable,
    assignments_in,
    reads_of,
    variables_in,
)
from .lowering import Lowering
from .naming import Naming
from .schedule import looped, needed_by, with_logic
from .scope import Scope
from .statements import by_target, choice, only, when
from .survey import Part, Survey
from .wires import as_wire


def build(survey: Survey, part: Part, children: list[Placed]) -> Placed:
    scope = Scope()
    ports, instances = declare(scope, survey, part, children)
    outputs = [scope.variables[net] for net in ports if part.holds(net.driver)]
    stores, clocked, resettable = _lower(scope, survey, part)
    clocked = _drop_unread(scope, clocked, [*outputs, *_connected(instances)])
    [clock], [reset] = survey.clock.nets, survey.reset.nets
    blocks = [
        _with_reset(block, scope.variables[reset], resettable)
        for block in (only(clocked, lambda target: not _is_kept(target)), only(clocked, _is_kept))
    ]

    naming = Naming(scope)
    reads = _every_read((*blocks[0], *blocks[1], *(s for b in scope.logic.values() for s in b)))
    naming.drop_plumbing(Counter([*reads, *_connected(instances)]), outputs)
    scope.logic.update({variable: naming.block(b) for variable, b in list(scope.logic.items())})
    blocks = [naming.block(block) for block in blocks]
    instances = [
        replace(each, connections=tuple(map(naming.expression, each.connections)))
        for each in instances
    ]

    wires = _wires(scope, naming, blocks, [*outputs, *_connected(instances)])
    inner = {variable: block for variable, block in scope.logic.items() if variable not in wires}
    plain, kept = (with_logic(block, inner) for block in blocks)
    written = dict.fromkeys(assignment.written for assignment in assignments_in(plain + kept))

    read = {*reads_of((*plain, *kept, *wires.values())), *_connected(instances)}
    ticks = bool(plain or kept) or scope.variables[clock] in read
    resets = scope.variables[reset] in read or (ticks and part is survey.top)
    ports = [*[clock] * ticks, *[reset] * resets, *ports]
    module = Module(
        name=part.kind,
        doc=part.doc,
        ports=tuple(scope.variables[net] for net in ports),
        outputs=frozenset(outputs),
        constants=scope.constants(),
        registers=tuple(v for v in scope.variables.values() if v in written and v not in inner),
        memories=tuple(stores),
        temporaries=tuple(v for v in written if isinstance(v, Variable) and v in inner),
        wires=tuple(wires.values()),
        instances=tuple(instances),
        clocked=plain,
        clocked_kept=kept,
    )
    return Placed(part, module, ports, scope.variables, children)


def _lower(scope: Scope, survey: Survey, part: Part) -> tuple[list[Memory], Block, list[Variable]]:
    """Fill in the scope's logic. Give the memories, the clocked statements, and what to reset."""
    lower = Lowering(survey, part, scope)
    comb, clocked = (lower.block(part.fragment.statements.get(d, ())) for d in ("comb", "sync"))
    registers = {assignment.written for assignment in assignments_in(clocked)}
    resettable = [
        variable
        for net, variable in scope.variables.items()
        if variable in registers and not net.usage.signal.reset_less
    ]
    stores = []
    for name, instance in part.memories.items():
        stores.append(memories.memory_of(instance, scope.names.claim(name)))
        reads, accesses = memories.accesses(instance, stores[-1], lower)
        comb, clocked = comb + reads, clocked + accesses
        registers.update(assignment.written for assignment in assignments_in(accesses))
    logic = by_target(comb)
    for net, variable in scope.variables.items():
        if net.driver == part.number and variable not in registers:
            scope.logic[variable] = logic.get(variable, ())
    return stores, clocked, resettable


def _drop_unread(scope: Scope, clocked: Block, seen: list[Variable]) -> Block:
    """Leave out the logic and the registers that make no difference to anything `seen`."""
    updates = {v: block for v, block in by_target(clocked).items() if isinstance(v, Variable)}
    stored = reads_of(only(clocked, lambda target: isinstance(target, Memory)))
    roots = [*seen, *stored, *filter(_is_kept, scope.variables.values())]
    live = set(needed_by(roots, scope.logic | updates))
    scope.logic = {variable: block for variable, block in scope.logic.items() if variable in live}
    return only(clocked, lambda target: isinstance(target, Memory) or target in live)


def _with_reset(block: Block, rst: Variable, resettable: list[Variable]) -> Block:
    written = {assignment.written for assignment in assignments_in(block)}
    reset = tuple(Assign(v, Constant(v.init, v.width)) for v in resettable if v in written)
    if len(reset) == len(written):
        return choice(None, [Arm((rst,), reset), Arm((), block)])
    return block + when(rst, reset)


def _wires(
    scope: Scope, naming: Naming, blocks: list[Block], seen: list[Variable]
) -> dict[Variable, Assign]:
    """The logic that cannot go inside one clocked block, or is cheaper outside."""
    logic = scope.logic
    plain, kept = (set(needed_by(reads_of(block), logic)) for block in blocks)
    roots = {*seen, *(plain & kept), *looped(logic), *(v for v in logic if v.attributes)}
    # A field of a register or of an input changes only when that does.
    roots.update(v for v in naming.aliases if not reads_of(logic[v]).keys() & logic.keys())
    ordered = [variable for variable in logic if variable in roots]
    for variable in needed_by(ordered, logic):
        if variable not in naming.aliases:
            logic[variable] = naming.block((as_wire(variable, logic[variable]),))
    return {
        variable: next(assignments_in(logic[variable])) for variable in needed_by(ordered, logic)
    }


def _connected(instances: list[Instance]) -> Iterator[Variable]:
    return variables_in(net for instance in instances for net in instance.connections)


def _every_read(block: Block) -> Iterator[Variable]:
    for statement in block:
        if isinstance(statement, Assign):
            yield from variables_in([statement.value])
            yield from (v for v in variables_in([statement.target]) if v != statement.written)
        else:
            yield from statement.tested
            yield from _every_read(tuple(each for arm in statement.arms for each in arm.body))


def _is_kept(target: Variable | Memory) -> bool:
    return isinstance(target, Variable) and target.kept
