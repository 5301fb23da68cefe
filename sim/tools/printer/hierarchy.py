"""A design as a tree of modules, in which identical components share one."""

from dataclasses import replace

from amaranth.hdl import Fragment
from amaranth.lib import wiring

from .declarations import Placed
from .description import Module
from .loops import refuse_loops
from .modules import build
from .names import Names
from .survey import Part, Survey
from .twins import Twins


def describe(component: wiring.Component, name: str) -> Module:
    """`component` as the module `name`. The names of the modules under it start with `name` too."""
    fragment = Fragment.get(component, None)
    top = place(fragment, name).module
    refuse_loops(top, fragment)
    return top


def place(fragment: Fragment, name: str) -> Placed:
    survey, names = Survey(fragment), Names()
    twins = Twins(survey)
    distinct: dict[tuple[object, ...], Module] = {}
    kinds: set[str] = set()

    def name_for(part: Part) -> str:
        """A second build of one class takes the name of its instance too."""
        if part is survey.top:
            return name
        words = [part.name, part.kind] if part.kind in kinds else [part.kind]
        kinds.add(part.kind)
        return names.claim(name, *dict.fromkeys("_".join(words).split("_")))

    def built(part: Part) -> Placed:
        placed = build(survey, part, [twins.place(child, built) for child in part.children])
        content = tuple(vars(placed.module).values())
        if content not in distinct:
            distinct[content] = replace(placed.module, name=name_for(part))
        return placed._replace(module=distinct[content])

    return built(survey.top)
