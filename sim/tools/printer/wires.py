"""The statements of a combinational variable, as one expression.

An `always @*` block would keep the statements. But under SystemVerilog's rules it does not run
until one of its inputs changes, and its outputs are X until then.
"""

from itertools import pairwise

from . import expressions as make
from .description import (
    Assign,
    BitRange,
    Block,
    Branching,
    Constant,
    Expression,
    Statement,
    Variable,
    assignments_in,
)
from .expressions import FALSE, TRUE, cut, mux
from .statements import is_exhaustive

# A case of more arms than this, on a plain number, becomes a tree and not a chain.
_LONGEST_CHAIN = 4

Effect = tuple[Expression, Expression | None]
"""The condition under which some bits are assigned, and what they then become."""


def as_wire(variable: Variable, block: Block) -> Assign:
    assignments = list(assignments_in(block))
    edges = {0, variable.width, *(edge for a in assignments for edge in _span(a))}
    parts = []
    for start, stop in pairwise(sorted(edges)):
        init = cut(Constant(variable.init, variable.width), start, stop - start)
        assigned, value = _block_effect(block, start, stop)
        parts.append(mux(assigned, value or init, init))
    return Assign(variable, make.join(parts), assignments[0].location if assignments else None)


def always_assigns(variable: Variable, block: Block) -> bool:
    """Whether `block` plainly leaves none of the variable's bits as they were."""
    return any(
        statement.target == variable
        if isinstance(statement, Assign)
        else is_exhaustive(statement)
        and all(always_assigns(variable, arm.body) for arm in statement.arms)
        for statement in block
    )


def _span(assignment: Assign) -> tuple[int, int]:
    start = assignment.target.start if isinstance(assignment.target, BitRange) else 0
    return start, start + assignment.target.width


def _block_effect(block: Block, start: int, stop: int) -> Effect:
    effect: Effect = (FALSE, None)
    for statement in block:
        assigned, value = _effect(statement, start, stop)
        effect = _either(assigned, (TRUE, value), effect) if value else effect
    return effect


def _effect(statement: Statement, start: int, stop: int) -> Effect:
    if isinstance(statement, Assign):
        low, high = _span(statement)
        if low <= start < high:
            return TRUE, cut(statement.value, start - low, stop - start)
        return FALSE, None
    effects = [_block_effect(arm.body, start, stop) for arm in statement.arms]
    otherwise = effects.pop() if is_exhaustive(statement) else (FALSE, None)
    arms = list(zip(statement.arms, effects, strict=False))
    subject = statement.subject
    if subject and _is_table(statement):
        table = {t.value: e for arm, e in arms for t in arm.tests if isinstance(t, Constant)}
        return _tree(subject, subject.width, table, otherwise)
    for arm, effect in reversed(arms):
        tests = [make.equal(subject, test) for test in arm.tests] if subject else arm.tests
        otherwise = _either(make.any_of(tests), effect, otherwise)
    return otherwise


def _is_table(statement: Branching) -> bool:
    tests = [test for arm in statement.arms for test in arm.tests]
    plain = all(isinstance(test, Constant) and not test.name for test in tests)
    return plain and len(statement.arms) > _LONGEST_CHAIN


def _tree(subject: Expression, bits: int, table: dict[int, Effect], otherwise: Effect) -> Effect:
    """Choose among the `table`'s entries by the low `bits` of `subject`."""
    if not table or not bits:
        return next(iter(table.values()), otherwise)
    halves = [{n: e for n, e in table.items() if n >> bits - 1 & 1 == bit} for bit in (1, 0)]
    upper, lower = (_tree(subject, bits - 1, half, otherwise) for half in halves)
    return _either(cut(subject, bits - 1, 1), upper, lower)


def _either(condition: Expression, yes: Effect, no: Effect) -> Effect:
    value = mux(condition, yes[1], no[1]) if yes[1] and no[1] else yes[1] or no[1]
    return mux(condition, yes[0], no[0]), value
