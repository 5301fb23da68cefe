"""Each part of a design as a `Module`."""

import inspect
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from amaranth.hdl import Signal
from amaranth.lib import wiring

from . import memories
from .description import (
    Arm,
    Assign,
    Block,
    Constant,
    Expression,
    Instance,
    Memory,
    Module,
    Variable,
    assignments_in,
    reads_of,
    variables_in,
)
from .lowering import Lowering
from .names import Names, snake_case
from .naming import Naming
from .schedule import looped, needed_by, with_logic
from .scope import Scope
from .statements import by_target, choice, only, when
from .survey import Net, Part, Survey
from .wires import as_wire


class Placed(NamedTuple):
    """A module where it stands in the design."""

    part: Part
    module: Module
    ports: list[Net]
    variables: dict[Net, Variable]
    children: list["Placed"]


def describe(component: wiring.Component, name: str) -> Module:
    """`component` as the module `name`. The names of the modules under it start with `name` too."""
    return place(component, name).module


def place(component: wiring.Component, name: str) -> Placed:
    survey, names = Survey(component), Names()
    distinct: dict[tuple[object, ...], Module] = {}
    kinds: set[str] = set()

    def visit(part: Part) -> Placed:
        placed = _Builder(survey, part, [visit(child) for child in part.children]).build()
        content = tuple(vars(placed.module).values())
        if content not in distinct:
            # A second build of one class is named after the instance too.
            kind = placed.module.name
            words = (kind, part.name if kind in kinds else "") if part.number else ()
            distinct[content] = replace(
                placed.module, name=names.claim(name, *words) if words else name
            )
            kinds.add(kind)
        return placed._replace(module=distinct[content])

    return visit(survey.top)


class _Builder:
    def __init__(self, survey: Survey, part: Part, children: list[Placed]) -> None:
        self.survey, self.part, self.children = survey, part, children
        self.scope = Scope()
        self.naming = Naming(self.scope)

    def build(self) -> Placed:
        part, scope = self.part, self.scope
        ports = self._declare_ports()
        outputs = [scope.variables[net] for net in ports if part.holds(net.driver)]
        instances = self._declare_instances()
        self._declare_signals()
        stores, clocked = self._lower()

        # What nothing outside can see is left out.
        seen = [*outputs, *(v for v in scope.variables.values() if v.kept)]
        seen += variables_in(each for instance in instances for each in instance.connections)
        updates = {t: b for t, b in by_target(clocked).items() if isinstance(t, Variable)}
        stored = reads_of(only(clocked, lambda target: isinstance(target, Memory)))
        live = set(needed_by([*seen, *stored], scope.logic | updates))
        clocked = only(clocked, lambda target: isinstance(target, Memory) or target in live)
        scope.logic = {variable: b for variable, b in scope.logic.items() if variable in live}
        registers = [
            v for net, v in scope.variables.items() if self._is_register(net) and v in live
        ]

        blocks = [
            self._with_reset(only(clocked, lambda target: not _is_kept(target))),
            self._with_reset(only(clocked, _is_kept)),
        ]
        instances, blocks = self._name(instances, blocks, seen)
        wires = self._wires(instances, blocks, outputs)
        inner = {v: b for v, b in scope.logic.items() if v not in wires}
        clocked, clocked_kept = (with_logic(block, inner) for block in blocks)
        assigned = dict.fromkeys(each.written for each in assignments_in(clocked + clocked_kept))
        temporaries = [v for v in assigned if isinstance(v, Variable) and v in inner]

        ports = [*self._clock_and_reset(blocks, wires, instances), *ports]
        module = Module(
            name=snake_case(type(part.source).__name__),
            doc=_doc(part.source),
            ports=tuple(scope.variables[net] for net in ports),
            outputs=frozenset(outputs),
            constants=tuple(sorted(scope.constants.values(), key=_constant_order)),
            registers=tuple(registers),
            memories=tuple(stores),
            temporaries=tuple(temporaries),
            wires=tuple(wires.values()),
            instances=tuple(instances),
            clocked=clocked,
            clocked_kept=clocked_kept,
        )
        return Placed(part, module, ports, scope.variables, self.children)

    def _declare_ports(self) -> list[Net]:
        """Those in its signature, and any other signal that crosses its boundary."""
        part, survey = self.part, self.survey
        for usage, name in ((survey.clock, "clk"), (survey.reset, "rst")):
            self.scope.declare(usage.nets[0], name, attributes=part.number == 0)
        nets = [net for usage in (*part.declared, *part.used) for net in usage.nets]
        nets += [net for child in self.children for net in child.ports]
        ports = []
        for net in dict.fromkeys(nets):
            usage = net.usage
            if part.holds(net.driver):
                crosses = not all(map(part.holds, usage.readers))
            else:
                crosses = net.driver is not None and net not in self.scope.variables
            if crosses or usage in part.declared:
                own = usage in part.declared or net.driver == part.number
                words = part.declared.get(usage, [usage.signal.name])
                self.scope.declare(net, *words, attributes=own)
                ports.append(net)
        return ports

    def _declare_instances(self) -> list[Instance]:
        scope, instances = self.scope, []
        for child in self.children:
            name = scope.names.claim(
                child.part.name or snake_case(type(child.part.source).__name__)
            )
            for net in child.ports:
                path = child.part.declared.get(net.usage)
                if path and net.driver is not None and net not in scope.variables:
                    variable = scope.declare(net, name, *path, attributes=self._is_register(net))
                    scope.plumbing.add(variable)
            instances.append(Instance(name, child.module, ()))
        for child in self.children:
            for net in child.ports:
                if net.driver not in (None, self.part.number):
                    scope.declare(net, net.usage.signal.name, attributes=False)
        self._declare_signals()
        return [
            replace(instance, connections=tuple(map(scope.value, child.ports)))
            for instance, child in zip(instances, self.children, strict=True)
        ]

    def _declare_signals(self) -> None:
        """Those that this module drives."""
        part, scope = self.part, self.scope
        words = {
            self.survey.usage(signal): (name, role)
            for name, memory in part.memories.items()
            for signal, role in memories.port_names(memory)
            if isinstance(signal, Signal)
        }
        for usage in part.used:
            for net in usage.nets:
                if net.driver == part.number and net not in scope.variables:
                    variable = scope.declare(net, *words.get(usage, [usage.signal.name]))
                    if usage in words or usage.signal.name[:1] in "$":
                        scope.plumbing.add(variable)

    def _is_register(self, net: Net) -> bool:
        return net.clocked and net.driver == self.part.number

    def _lower(self) -> tuple[list[Memory], Block]:
        """Fill in the scope's logic, and give the memories and the clocked statements."""
        part, scope = self.part, self.scope
        lower = Lowering(self.survey, part, scope)
        comb, clocked = (lower.block(part.fragment.statements.get(d, ())) for d in ("comb", "sync"))
        self._resettable = {assignment.written for assignment in assignments_in(clocked)}
        stores = []
        for name, instance in part.memories.items():
            stores.append(memories.memory_of(instance, scope.names.claim(name)))
            reads, accesses = memories.accesses(instance, stores[-1], lower)
            comb, clocked = comb + reads, clocked + accesses
        logic, updated = by_target(comb), {a.written for a in assignments_in(clocked)}
        for net, variable in scope.variables.items():
            if net.driver == part.number and variable not in updated:
                net.clocked = False  # if its every assignment is unreachable, it is a constant
                scope.logic[variable] = logic.get(variable, ())
        return stores, clocked

    def _with_reset(self, block: Block) -> Block:
        written = {assignment.written for assignment in assignments_in(block)}
        reset = tuple(
            Assign(variable, Constant(variable.init, variable.width))
            for net, variable in self.scope.variables.items()
            if variable in written & self._resettable and not net.usage.signal.reset_less
        )
        rst = self.scope.read(self.survey.reset)
        if len(reset) == len(written):
            return choice(None, [Arm((rst,), reset), Arm((), block)])
        return block + when(rst, reset)

    def _name(
        self, instances: list[Instance], blocks: list[Block], seen: list[Variable]
    ) -> tuple[list[Instance], list[Block]]:
        scope, naming = self.scope, self.naming
        reads = Counter(seen)
        for block in (*blocks, *scope.logic.values()):
            reads.update(_every_read(block))
        scope.plumbing -= looped(scope.logic)
        naming.inline_plumbing(reads)
        for variable, block in list(scope.logic.items()):
            scope.logic[variable] = naming.block(block)
        instances = [
            replace(each, connections=tuple(naming.expression(c) for c in each.connections))
            for each in instances
        ]
        return instances, [naming.block(block) for block in blocks]

    def _wires(
        self, instances: list[Instance], blocks: list[Block], outputs: list[Variable]
    ) -> dict[Variable, Assign]:
        """The logic that cannot go inside a clocked block, or is cheaper outside."""
        logic = self.scope.logic
        plain, kept = (set(needed_by(reads_of(block), logic)) for block in blocks)
        roots = {*outputs, *(plain & kept), *looped(logic), *(v for v in logic if v.attributes)}
        roots.update(variables_in(c for instance in instances for c in instance.connections))
        # A field changes only when its struct does.
        roots.update(v for v in self.naming.aliases if not reads_of(logic[v]).keys() & logic.keys())
        for variable in needed_by(roots, logic):
            if variable not in self.naming.aliases:
                logic[variable] = self.naming.block((as_wire(variable, logic[variable]),))
        order = needed_by([v for v in logic if v in roots], logic)
        return {variable: next(assignments_in(logic[variable])) for variable in order}

    def _clock_and_reset(
        self, blocks: list[Block], wires: dict[Variable, Assign], instances: list[Instance]
    ) -> Iterator[Net]:
        read = reads_of((*blocks[0], *blocks[1], *wires.values()))
        for block in self.scope.logic.values():
            read |= reads_of(block)
        read |= dict.fromkeys(variables_in(c for each in instances for c in each.connections))
        [clock], [reset] = self.survey.clock.nets, self.survey.reset.nets
        if any(blocks) or self.scope.variables[clock] in read:
            yield clock
        if self.scope.variables[reset] in read or (self.part.number == 0 and any(blocks)):
            yield reset


def _every_read(block: Block) -> Iterator[Variable]:
    for statement in block:
        tested: list[Expression] = []
        if isinstance(statement, Assign):
            tested = [statement.target, statement.value]
            yield from (v for v in variables_in(tested) if v != statement.written)
        else:
            yield from statement.tested
            for arm in statement.arms:
                yield from _every_read(arm.body)


def _is_kept(target: Variable | Memory) -> bool:
    return isinstance(target, Variable) and target.kept


def _constant_order(constant: Constant) -> tuple[str, int]:
    return constant.name.partition("_")[0] if "_" in constant.name else "", constant.value


def _doc(source: object) -> str:
    """A library's docstrings are manuals, of which the first paragraph is enough."""
    doc = inspect.cleandoc(source.__doc__ or "")
    return doc.partition("\n\n")[0] if type(source).__module__.startswith("amaranth.") else doc
