"""How a value moves down a pipeline: with its valid bit and its settings, one stage a clock.

Nothing here can stall. A stage's registers load only when a value arrives, so an idle stage
costs no power on a chip and no time in a simulator.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from amaranth.hdl import Module, ShapeLike, Signal, Value, ValueLike
from amaranth.lib import wiring
from amaranth.lib.wiring import Out


class Stage(wiring.Signature):
    """Some named `values`, the `settings` that travel with them, and whether they are `valid`.

    A reset clears only `valid`, since the rest means nothing without it.
    """

    def __init__(self, settings: ShapeLike | None, **values: ShapeLike) -> None:
        shapes = {"valid": 1, **({} if settings is None else {"settings": settings}), **values}
        super().__init__({name: Out(shape) for name, shape in shapes.items()})

    def create(self, *, path: Any = None, src_loc_at: int = 0) -> Any:
        stage = super().create(path=path, src_loc_at=src_loc_at + 1)
        for name, member in self.members.items():
            full_name = "_".join(map(str, (*(path or ()), name)))
            setattr(stage, name, Signal(member.shape, name=full_name, reset_less=name != "valid"))
        return stage


def new_stage(name: str, settings: ShapeLike | None, **values: ShapeLike) -> Any:
    """The registers of a stage inside a unit."""
    return Stage(settings, **values).create(path=(name,))


@contextmanager
def advance(m: Module, source: Any, to: Any, settings: ValueLike | None = None) -> Iterator[None]:
    """One clock of a pipeline. The body runs when `source` is valid, and sets the values of `to`.

    `to` takes the settings of `source`, unless it is given others.
    """
    with m.If(source.valid):
        m.d.sync += to.valid.eq(1)
        if "settings" in to.signature.members:
            m.d.sync += to.settings.eq(source.settings if settings is None else settings)
        yield
    with m.Else():
        m.d.sync += to.valid.eq(0)


def feed(m: Module, name: str, step: Any, source: Any, **values: ValueLike) -> Any:
    """Put `step` after `source`, working on `values`, and give the stage that comes out of it."""
    m.submodules[name] = step
    for member in step.i.signature.members:
        given = values[member] if member in values else getattr(source, member)
        m.d.comb += getattr(step.i, member).eq(given)
    return step.o


def own_copy(m: Module, value: Value, name: str) -> Signal:
    """`value` a clock later, in a register that synthesis may not merge with a distant twin."""
    register = Signal(value.shape(), name=name, reset_less=True, attrs={"keep": 1})
    m.d.sync += register.eq(value)
    return register
