"""Statements built in their simplest form, and taken apart."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from . import expressions as make
from .description import (
    Arm,
    Assign,
    Block,
    Branching,
    Constant,
    Expression,
    Location,
    Memory,
    Primitive,
    Statement,
    Variable,
)


def choice(subject: Expression | None, arms: Iterable[Arm]) -> Block:
    """A `case` or an `if` chain, less the arms that cannot run or need not be there."""
    return _if_chain(list(arms)) if subject is None else _case(subject, arms)


def when(condition: Expression, body: Block, location: Location | None = None) -> Block:
    return choice(None, [Arm((condition,), body, location)])


def _if_chain(arms: list[Arm]) -> Block:
    kept: list[Arm] = []
    for index, arm in enumerate(arms):
        if arm.tests == (make.FALSE,):
            continue
        if arm.tests in ((), (make.TRUE,)):
            if not kept:
                return arm.body
            kept += [replace(arm, tests=())] if arm.body else []
            break
        if not arm.body:
            if rest := _if_chain(arms[index + 1 :]):
                kept.append(_only_if(make.negation(arm.tests[0]), rest, arms[index + 1].location))
            break
        kept.append(arm)
    return (Branching(None, tuple(kept)),) if kept else ()


def _only_if(condition: Expression, body: Block, location: Location | None) -> Arm:
    match body:
        case (Branching(None, (Arm((inner,)) as arm,)),):
            return replace(arm, tests=(make.operate(Primitive.AND, condition, inner),))
    return Arm((condition,), body, location)


def _case(subject: Expression, arms: Iterable[Arm]) -> Block:
    kept: list[Arm] = []
    seen: set[Expression] = set()
    for arm in arms:
        if not arm.tests:
            kept += [arm] if len(seen) < 1 << subject.width else []
            break
        if tests := tuple(test for test in dict.fromkeys(arm.tests) if test not in seen):
            kept.append(replace(arm, tests=tests))
            seen.update(tests)
    if isinstance(subject, Constant):
        return next((arm.body for arm in kept if subject in arm.tests or not arm.tests), ())
    if not any(arm.body for arm in kept if not arm.tests):
        kept = [arm for arm in kept if arm.body]
    if kept and not kept[0].tests:
        return kept[0].body
    return (Branching(subject, tuple(kept)),) if kept else ()


def is_exhaustive(statement: Branching) -> bool:
    """Whether some arm always runs."""
    if not statement.arms[-1].tests:
        return True
    count = sum(len(arm.tests) for arm in statement.arms)
    return statement.subject is not None and count == 1 << statement.subject.width


def by_target(block: Block) -> dict[Variable | Memory, Block]:
    """For each thing that `block` assigns, the statements that concern it."""
    found: dict[Variable | Memory, Block] = {}
    for statement in block:
        if isinstance(statement, Assign):
            found[statement.written] = (*found.get(statement.written, ()), statement)
            continue
        bodies = [by_target(arm.body) for arm in statement.arms]
        for target in {target: None for body in bodies for target in body}:
            own = with_bodies(statement, [body.get(target, ()) for body in bodies])
            found[target] = found.get(target, ()) + own
    return found


def with_bodies(statement: Branching, bodies: Sequence[Block]) -> Block:
    arms = [replace(arm, body=body) for arm, body in zip(statement.arms, bodies, strict=True)]
    return choice(statement.subject, arms)


def only(block: Block, wanted: Callable[[Variable | Memory], bool]) -> Block:
    """The statements of `block` that concern the `wanted` targets."""
    kept: list[Statement] = []
    for statement in block:
        if isinstance(statement, Branching):
            kept += with_bodies(statement, [only(arm.body, wanted) for arm in statement.arms])
        elif wanted(statement.written):
            kept.append(statement)
    return tuple(kept)
