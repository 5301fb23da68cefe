"""Modules as Verilog-2005."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .description import (
    Arm,
    Assign,
    Attributes,
    Block,
    Branching,
    Constant,
    Location,
    Memory,
    Module,
    Variable,
    variables_in,
)
from .statements import is_exhaustive
from .verilog_expressions import assigned, expression, literal, overflow_test, unsigned
from .wrapping import WIDTH, wrapped

# A comment that starts with one of these is an order to some tool.
_PRAGMA = re.compile(r"\s*(verilator|synthesis|synopsys|pragma|cadence|ambit)", re.IGNORECASE)
_MOST_PINS_IN_A_COLUMN = 64


class Line(NamedTuple):
    text: str
    location: Location | None = None
    """Of the Amaranth statement that it prints."""


def to_verilog(top: Module) -> str:
    """`top` and every module under it."""
    return "\n".join("".join(f"{line.text}\n" for line in lines(m)) for m in top.hierarchy())


def lines(module: Module) -> list[Line]:
    sections = [
        map(_localparam, module.constants),
        _declarations(module),
        *map(_memory, module.memories),
        _wires(module),
        _instances(module),
        _always(module, module.clocked, ()),
        _always(module, module.clocked_kept, (("keep", 1),)),
    ]
    body = [line for each in map(list, sections) if each for line in (Line(""), *each)]
    code = [*_ports(module), *_indented(body[1:]), Line("endmodule")]
    comment = [f"//{'-' * bool(_PRAGMA.match(s))} {s}".rstrip() for s in module.doc.splitlines()]
    return [*map(Line, comment), *(Line(t, at) for text, at in code for t in wrapped(text))]


def _indented(lines: Iterable[Line]) -> Iterator[Line]:
    return (Line(text and f"  {text}", location) for text, location in lines)


def _ports(module: Module) -> Iterator[Line]:
    yield Line(f"module {module.name}(")
    for port in module.ports:
        kind = "output wire" if port in module.outputs else "input  wire"
        text = _register("output reg ", port) if port in module.registers else _typed(kind, port)
        yield from _indented(_attributes(port.attributes))
        yield Line(f"  {text}{',' * (port != module.ports[-1])}")
    yield Line(");")


def _attributes(attributes: Attributes) -> list[Line]:
    values = [(n, json.dumps(v) if isinstance(v, str) else int(v)) for n, v in attributes]
    return [Line(f"(* {name} = {value} *)") for name, value in values]


def _typed(kind: str, variable: Variable) -> str:
    return f"{kind} {'signed ' * variable.signed}{_range(variable.width)}{variable.name}"


def _range(width: int) -> str:
    return f"[{width - 1}:0] " if width > 1 else ""


def _register(kind: str, variable: Variable) -> str:
    """It starts with a value, so that it is never X."""
    init = literal(Constant(variable.init, variable.width), variable.signed) if variable.init else 0
    return f"{_typed(kind, variable)} = {init}"


def _localparam(constant: Constant) -> Line:
    return Line(f"localparam {_range(constant.width)}{constant.name} = {literal(constant)};")


def _declarations(module: Module) -> Iterator[Line]:
    ports = set(module.ports)
    for register in module.registers:
        if register not in ports:
            marks = "".join(f"{line.text} " for line in _attributes(register.attributes))
            yield Line(f"{marks}{_register('reg', register)};")
    for instance in module.instances:
        pins = zip(instance.module.ports, instance.connections, strict=True)
        driven = variables_in(net for port, net in pins if port in instance.module.outputs)
        yield from (Line(f"{_typed('wire', net)};") for net in driven if net not in ports)
    if module.temporaries:
        yield Line("// Not registers: each is worked out below, on the clock that reads it.")
        yield from (Line(f"{_register('reg', each)};") for each in module.temporaries)


def _memory(memory: Memory) -> Iterator[Line]:
    name, depth, index = memory.name, len(memory.init), f"{memory.name}__word"
    yield from _attributes(memory.attributes)
    yield Line(f"reg [{memory.width - 1}:0] {name} [0:{depth - 1}];")
    yield Line(f"integer {index};")
    yield Line("initial begin")
    if not all(memory.init):
        yield Line(f"  for ({index} = 0; {index} < {depth}; {index} = {index} + 1)")
        yield Line(f"    {name}[{index}] = 0;")
    for address, word in enumerate(memory.init):
        if word:
            yield Line(f"  {name}[{address}] = {literal(Constant(word, memory.width))};")
    yield Line("end")


def _wires(module: Module) -> Iterator[Line]:
    declared = set(module.ports)
    waiting = {wire.target for wire in module.wires} - declared
    for wire in module.wires:
        # Only a wire in a loop is read before its own line.
        for early in (variable for variable in wire.reads if variable in waiting):
            waiting.remove(early)
            yield from _attributes(early.attributes)
            yield Line(f"{_typed('wire', early)};")
        [target] = variables_in([wire.target])
        start = f"assign {target.name}"
        if target in waiting:
            waiting.remove(target)
            start = _typed("wire", target)
            yield from _attributes(target.attributes)
        yield Line(f"{start} = {assigned(wire.value, target)};", wire.location)


def _instances(module: Module) -> Iterator[Line]:
    """A pin to a line, unless there are very many, or the module has several instances."""
    counts = Counter(instance.module for instance in module.instances)
    for instance in module.instances:
        head = f"{instance.module.name} {instance.name} ("
        pairs = zip(instance.module.ports, instance.connections, strict=True)
        pins = [f".{port.name}({expression(net)})" for port, net in pairs]
        if counts[instance.module] > 1 or len(pins) > _MOST_PINS_IN_A_COLUMN:
            yield Line(f"{head}{', '.join(pins)});")
        else:
            yield from map(
                Line, [head, *(f"  {pin}{',' * (pin != pins[-1])}" for pin in pins), ");"]
            )


def _always(module: Module, block: Block, attributes: Attributes) -> Iterator[Line]:
    if block:
        yield from _attributes(attributes)
        body = list(_block(block, set(module.temporaries)))
        yield from _under("always @(posedge clk)", None, body, bare=False)


def _block(block: Block, temporaries: set[Variable]) -> Iterator[Line]:
    for statement in block:
        if isinstance(statement, Assign):
            target, arrow = statement.target, "=" if statement.written in temporaries else "<="
            text = f"{expression(target)} {arrow} {assigned(statement.value, target)};"
            yield Line(text, statement.location)
        elif statement.subject is None:
            yield from _if_chain(statement, temporaries)
        else:
            yield Line(f"case ({unsigned(statement.subject)})")
            for arm in statement.arms:
                label = ", ".join(map(expression, arm.tests)) or "default"
                yield from _indented(_arm(f"{label}:", arm, temporaries, _is_simple(arm)))
            if not is_exhaustive(statement):
                yield Line("  default: ;")
            yield Line("endcase")


def _if_chain(chain: Branching, temporaries: set[Variable]) -> list[Line]:
    """Either every arm has `begin` and `end`, or none does."""
    result: list[Line] = []
    arms = _unnested(chain.arms)
    bare = all(map(_is_simple, arms))
    for arm in arms:
        words = [result.pop().text] if result and not bare else []
        words += ["else"] * bool(result)
        for test in arm.tests:
            quick = overflow_test(test)
            result += [Line(f"// Its top two bits differ if {expression(test)}.")] * bool(quick)
            words.append(f"if ({quick or expression(test)})")
        result += _arm(" ".join(words), arm, temporaries, bare)
    return result


def _unnested(arms: tuple[Arm, ...]) -> tuple[Arm, ...]:
    """The `else` of a reset that holds just an `if` is an `else if`. The designer's stays."""
    match arms[-1]:
        case Arm((), (Branching(None, inner),), None):
            return arms[:-1] + inner
    return arms


def _is_simple(arm: Arm) -> bool:
    return len(arm.body) <= 1 and all(isinstance(statement, Assign) for statement in arm.body)


def _arm(head: str, arm: Arm, temporaries: set[Variable], bare: bool) -> list[Line]:
    return _under(head, arm.location, list(_block(arm.body, temporaries)) or [Line(";")], bare)


def _under(head: str, location: Location | None, body: list[Line], bare: bool) -> list[Line]:
    if not bare:
        return [Line(f"{head} begin", location), *_indented(body), Line("end")]
    if len(head) + len(body[0].text) < WIDTH * 3 // 4:
        return [Line(f"{head} {body[0].text}", location)]
    return [Line(head, location), *_indented(body)]
