"""Recognises a part that is like an earlier one, so that a thousand cells take the time of one."""

from collections.abc import Callable, Iterable, Iterator

from amaranth.hdl import Value
from amaranth.hdl import _ast as ast

from .declarations import Placed
from .survey import Net, Part, Survey, inner_values


class Twins:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._first: dict[tuple[object, ...], tuple[Placed, list[Net]]] = {}

    def place(self, part: Part, build: Callable[[Part], Placed]) -> Placed:
        if part.children or part.memories:
            return build(part)
        usages = dict.fromkeys([self._survey.clock, self._survey.reset, *part.declared, *part.used])
        nets = [net for usage in usages for net in usage.nets]
        numbers = {id(usage.signal): number for number, usage in enumerate(usages)}
        form: list[object] = [part.kind, part.doc, *(_role(net, part) for net in nets)]
        for domain, statements in part.fragment.statements.items():
            form += [domain, *_statements(statements, numbers)]
        if (key := tuple(form)) not in self._first:
            self._first[key] = build(part), nets
        first, its_nets = self._first[key]
        ours = dict(zip(its_nets, nets, strict=True))
        variables = {ours[net]: variable for net, variable in first.variables.items()}
        return Placed(part, first.module, [ours[net] for net in first.ports], variables, [])


def _role(net: Net, part: Part) -> tuple[object, ...]:
    signal = net.usage.signal
    own = (signal.name, signal.init, signal.reset_less, *signal.attrs.items(), net.field)
    return *own, part.declared.get(net.usage), part.holds(net.driver), part.is_crossed_by(net)


def _statements(statements: Iterable[ast.Statement], numbers: dict[int, int]) -> Iterator[object]:
    for statement in statements:
        if isinstance(statement, ast.Assign):
            yield statement.src_loc, _value(statement.lhs, numbers), _value(statement.rhs, numbers)
        else:
            cases = [(p, at, *_statements(body, numbers)) for p, body, at in statement.cases]
            yield _value(statement.test, numbers), *cases


def _value(value: Value, numbers: dict[int, int]) -> object:
    """A signal, or anything else that has come up before, is a number."""
    if id(value) in numbers:
        return numbers[id(value)]
    numbers[id(value)] = len(numbers)
    detail: object = None
    match value:
        case ast.Const():
            return value.value, len(value), value.shape().signed
        case ast.Operator():
            detail = value.operator
        case ast.Slice():
            detail = value.start, value.stop
        case ast.Part():
            detail = value.width, value.stride
        case ast.SwitchValue():
            detail = tuple(patterns for patterns, _ in value.cases)
    return type(value), detail, *[_value(inner, numbers) for inner in inner_values(value)]
