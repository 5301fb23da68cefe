"""Where and in what order combinational logic is computed.

Logic that only a clocked block reads goes inside it, in the innermost arm that needs it. There a
simulator computes it once a clock, or not at all, where a wire would follow every change.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from .description import Assign, Block, Branching, Constant, Statement, Variable, reads_of
from .statements import with_bodies
from .wires import always_assigns


def needed_by(roots: Iterable[Variable], logic: Mapping[Variable, Block]) -> list[Variable]:
    """The variables of `logic` that `roots` are or depend on, each after those that it reads."""
    order: list[Variable] = []
    seen: set[Variable] = set()
    trail = [(next(iter(logic), None), iter(roots))]
    while trail:
        variable, inputs = trail[-1]
        if following := next((v for v in inputs if v in logic and v not in seen), None):
            seen.add(following)
            trail.append((following, iter(reads_of(logic[following]))))
        elif trail.pop() and trail and variable:
            order.append(variable)
    return order


def looped(logic: Mapping[Variable, Block]) -> set[Variable]:
    """A variable from each loop. Its bits feed each other, so no order of statements will do."""
    rank = {variable: index for index, variable in enumerate(needed_by(logic, logic))}
    return {v for v in logic if any(rank.get(read, -1) >= rank[v] for read in reads_of(logic[v]))}


def with_logic(block: Block, logic: Mapping[Variable, Block]) -> Block:
    """`block`, computing what it needs of `logic` for itself."""
    block = _merged(block)
    for variable in reversed(needed_by(reads_of(block), logic)):
        block = _inserted(block, variable, logic[variable])
    return _merged(block)


def _inserted(block: Block, variable: Variable, statements: Block) -> Block:
    if not (readers := [index for index, each in enumerate(block) if variable in each.reads]):
        return block
    first, *others = readers
    reader = block[first]
    if not others and isinstance(reader, Branching) and variable not in reader.tested:
        reading = [variable in reads_of(arm.body) for arm in reader.arms]
        if sum(reading) == 1:
            arms, taken = list(reader.arms), reading.index(True)
            body = _inserted(arms[taken].body, variable, _within(reader, taken, statements))
            arms[taken] = replace(arms[taken], body=body)
            return (*block[:first], replace(reader, arms=tuple(arms)), *block[first + 1 :])
    if not always_assigns(variable, statements):
        statements = (Assign(variable, Constant(variable.init, variable.width)), *statements)
    return (*block[:first], *statements, *block[first:])


def _within(outer: Branching, taken: int, block: Block) -> Block:
    """What `block` comes to, given the arm of `outer` that is taken."""
    tests = [arm.tests for arm in outer.arms[: taken + 1]]
    result: list[Statement] = []
    for statement in block:
        result.append(statement)
        if isinstance(statement, Branching) and statement.subject == outer.subject:
            arms = statement.arms[: taken + 1]
            if outer.subject and tests[-1]:  # the arms of a case exclude each other
                arms = tuple(arm for arm in statement.arms if arm.tests == tests[-1])
            elif [arm.tests for arm in arms] != tests:
                continue
            if arms:
                result[-1:] = arms[-1].body
    return tuple(result)


def _merged(block: Block) -> Block:
    """`block`, with neighbours that make the same choice made one."""
    result: list[Statement] = []
    for statement in block:
        if result and (both := _as_one(result[-1], statement)):
            result[-1] = both
        else:
            result.append(statement)
    return tuple(
        each
        for statement in result
        for each in (
            with_bodies(statement, [_merged(arm.body) for arm in statement.arms])
            if isinstance(statement, Branching)
            else [statement]
        )
    )


def _as_one(first: Statement, second: Statement) -> Branching | None:
    """Neither can change what they test: that would be a loop, or a register."""
    if isinstance(first, Assign) or isinstance(second, Assign) or first.subject != second.subject:
        return None
    pairs = list(zip(first.arms, second.arms, strict=False))
    if any(one.tests != other.tests for one, other in pairs):
        return None
    shared = [replace(one, body=one.body + other.body) for one, other in pairs]
    return replace(first, arms=(*shared, *first.arms[len(pairs) :], *second.arms[len(pairs) :]))
