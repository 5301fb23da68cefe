"""One look over a whole design: which module drives each signal, and which ones read it."""

import inspect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from amaranth.hdl import ClockDomain, Fragment, Module, ResetSignal, Signal, Value
from amaranth.hdl import _ast as ast
from amaranth.hdl._mem import MemoryInstance
from amaranth.lib import wiring

from .description import Location, UnprintableError
from .layouts import StructField, layout_of
from .names import snake_case

OUTSIDE = -1
"""The number of the module that drives the top's inputs."""


@dataclass(eq=False)
class Net:
    """What becomes one variable: a signal, or a field of one that is assigned field by field."""

    usage: Usage
    field: StructField
    driver: int | None = None
    clocked: bool = False


@dataclass(eq=False)
class Usage:
    signal: Signal
    readers: list[int] = field(default_factory=list)
    writes: list[tuple[range, int, bool, Location | None]] = field(default_factory=list)
    """The bits, the module, whether on a clock, and where."""
    whole: bool = False

    @cached_property
    def nets(self) -> list[Net]:
        edges = {edge for bits, *_ in self.writes for edge in (bits.start, bits.stop)}
        nets = [Net(self, f) for f in layout_of(self.signal).split(set() if self.whole else edges)]
        for bits, module, clocked, location in self.writes:
            for net in nets:
                if net.field.start < bits.stop and bits.start < net.field.stop:
                    if net.driver is not None and (net.driver, net.clocked) != (module, clocked):
                        raise UnprintableError(_conflict(net, module), location)
                    net.driver, net.clocked = module, clocked
        return nets


def _conflict(net: Net, module: int) -> str:
    name = ".".join([net.usage.signal.name, *net.field.path])
    if net.driver == OUTSIDE:
        return f"{name} is an input of the top, so nothing inside may drive it"
    return f"{name} is driven from two {'domains' if net.driver == module else 'modules'}"


@dataclass(eq=False)
class Part:
    """A module of the design. Those under it are numbered from `number` + 1 to `last`."""

    name: str
    fragment: Fragment
    number: int
    last: int = 0
    children: list[Part] = field(default_factory=list)
    memories: dict[str, MemoryInstance] = field(default_factory=dict)
    declared: dict[Usage, tuple[str, ...]] = field(default_factory=dict)
    """The ports in its signature, with their paths."""
    used: dict[Usage, None] = field(default_factory=dict)
    uses: dict[int, int] = field(default_factory=dict)
    """How often each operation is used, by its `id`."""

    @cached_property
    def source(self) -> Any:
        """The component, under any `ResetInserter` and the like."""
        origins = self.fragment.origins or [self.fragment]
        return next((o for o in origins if isinstance(o, wiring.Component)), origins[0])

    @property
    def kind(self) -> str:
        bare = isinstance(self.source, Module) and self.name
        return bare or snake_case(type(self.source).__name__)

    @property
    def doc(self) -> str:
        """Amaranth's own docstrings are manuals, of which the first paragraph is enough."""
        doc = inspect.cleandoc(self.source.__doc__ or "")
        return doc.partition("\n\n")[0] if self.source.__module__.startswith("amaranth.") else doc

    def holds(self, number: int | None) -> bool:
        return number is not None and self.number <= number <= self.last

    def is_crossed_by(self, net: Net) -> bool:
        """Whether a net that is used in here has to be a port."""
        if self.holds(net.driver):
            return not all(map(self.holds, net.usage.readers))
        return net.driver is not None


class Survey:
    def __init__(self, fragment: Fragment) -> None:
        domain = fragment.domains.get("sync") or ClockDomain("sync")
        _require_plain_domain(domain, fragment)
        self._usages: dict[int, Usage] = {}
        self._outputs: list[tuple[Usage, Part]] = []
        self.clock, self.reset = self.usage(domain.clk), self.usage(domain.rst)
        for usage in (self.clock, self.reset):
            usage.writes.append((range(1), OUTSIDE, False, None))
        self.top = self._part("", fragment, 0)
        for usage, part in self._outputs:
            for net in usage.nets:
                if net.driver is None:
                    net.driver = part.number

    def usage(self, signal: Signal) -> Usage:
        if id(signal) not in self._usages:
            self._usages[id(signal)] = Usage(signal)
        return self._usages[id(signal)]

    def _part(self, name: str, fragment: Fragment, number: int) -> Part:
        part = Part(name, fragment, number, last=number)
        if type(fragment) is not Fragment:
            raise UnprintableError(f"cannot print {type(fragment).__name__}", fragment.src_loc)
        if number and fragment.domains:
            raise UnprintableError("cannot print a ClockDomain below the top", fragment.src_loc)
        if isinstance(part.source, wiring.Component):
            self._declare(part)
        for domain, statements in fragment.statements.items():
            if statements:
                self._statements(part, statements, _is_clocked(domain, statements[0].src_loc))
        for child, child_name, _ in fragment.subfragments:
            if isinstance(child, MemoryInstance):
                self._memory(part, child_name or f"memory{len(part.memories)}", child)
            else:
                part.children.append(self._part(child_name or "", child, part.last + 1))
                part.last = part.children[-1].last
        return part

    def _declare(self, part: Part) -> None:
        for path, member, port in part.source.signature.flatten(part.source):
            if isinstance(signal := Value.cast(port), Signal):
                usage = self.usage(signal)
                part.declared[usage] = tuple(map(str, path))
                usage.whole |= part.number == 0
                usage.readers.append(part.number)  # it must get here, wherever it is driven
                if member.flow is wiring.Out:
                    self._outputs.append((usage, part))
                elif part.number == 0:
                    usage.writes.append((range(len(signal)), OUTSIDE, False, None))

    def _memory(self, part: Part, name: str, memory: MemoryInstance) -> None:
        part.memories[name] = memory
        for port in memory._write_ports:
            _is_clocked(port._domain, memory.src_loc)
            self._read(part, (port._addr, port._data, port._en))
        for port in memory._read_ports:
            self._read(part, (port._addr, port._en))
            clocked = _is_clocked(port._domain, memory.src_loc)
            self._write(part, port._data, range(len(port._data)), clocked, memory.src_loc)

    def _statements(self, part: Part, statements: list[ast.Statement], clocked: bool) -> None:
        for statement in statements:
            if isinstance(statement, ast.Assign):
                target = statement.lhs
                self._write(part, target, range(len(target)), clocked, statement.src_loc)
                self._read(part, [statement.rhs])
            elif isinstance(statement, ast.Switch):
                self._read(part, [statement.test])
                for _, body, _ in statement.cases:
                    self._statements(part, body, clocked)
            else:
                kind = getattr(statement, "kind", type(statement))
                name = getattr(kind, "name", None) or kind.__name__
                raise UnprintableError(f"cannot print {name}", statement.src_loc)

    def _write(
        self, part: Part, target: Value, bits: range, clocked: bool, location: Location | None
    ) -> None:
        if isinstance(target, Signal):
            part.used[usage := self.usage(target)] = None
            usage.writes.append((bits, part.number, clocked, location))
            return
        if isinstance(target, ast.Part | ast.SwitchValue):
            self._read(part, [target.offset if isinstance(target, ast.Part) else target.test])
        for inner, inner_bits in _inner_targets(target, bits, location):
            if inner_bits:
                self._write(part, inner, inner_bits, clocked, location)

    def _read(self, part: Part, values: Iterable[Value]) -> None:
        for value in values:
            if isinstance(value, Signal) or (
                isinstance(value, ResetSignal) and value.domain == "sync"
            ):
                usage = self.usage(value) if isinstance(value, Signal) else self.reset
                usage.readers.append(part.number)
                part.used[usage] = None
            elif not isinstance(value, ast.Const):
                part.uses[id(value)] = part.uses.get(id(value), 0) + 1
                if part.uses[id(value)] == 1:
                    self._read(part, inner_values(value))


def inner_values(value: Value) -> Iterable[Value]:
    match value:
        case ast.Signal() | ast.Const() | ast.ResetSignal(domain="sync"):
            return ()
        case ast.Operator(operands=operands) | ast.Concat(parts=operands):
            return tuple(operands)
        case ast.Slice():
            return (value.value,)
        case ast.Part():
            return (value.value, value.offset)
        case ast.SwitchValue():
            return (value.test, *(option for _, option in value.cases))
    raise UnprintableError(f"cannot print {type(value).__name__} {value!r}", value.src_loc)


def _inner_targets(
    target: Value, bits: range, location: Location | None
) -> Iterator[tuple[Value, range]]:
    """What an assignment to `bits` of `target` may write."""
    match target:
        case ast.Slice():
            yield target.value, range(target.start + bits.start, target.start + bits.stop)
        case ast.Operator():
            yield target.operands[0], bits
        case ast.Part():
            yield target.value, range(len(target.value))
        case ast.SwitchValue():
            for _, option in target.cases:
                yield option, range(bits.start, min(bits.stop, len(option)))
        case ast.Concat():
            for inner in target.parts:
                yield inner, range(max(bits.start, 0), min(bits.stop, len(inner)))
                bits = range(bits.start - len(inner), bits.stop - len(inner))
        case _:
            raise UnprintableError(f"cannot print an assignment to {target!r}", location)


def _is_clocked(domain: str, location: Location | None) -> bool:
    if domain not in ("comb", "sync"):
        raise UnprintableError(f"cannot print the domain {domain!r}, only comb and sync", location)
    return domain == "sync"


def _require_plain_domain(domain: ClockDomain, fragment: Fragment) -> None:
    if domain.clk_edge != "pos" or domain.async_reset or domain.rst is None:
        message = "cannot print a ClockDomain that lacks a rising edge or a synchronous reset"
        raise UnprintableError(message, fragment.src_loc)
