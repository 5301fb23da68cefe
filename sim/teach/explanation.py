"""An explanation: headed lists of steps, for a terminal or a notebook."""

import textwrap
from dataclasses import dataclass
from html import escape
from typing import Any, NamedTuple

# Notebooks strip style sheets from untrusted output, and their themes differ: so no colours.
_CELL = "text-align:left;vertical-align:baseline;padding:.15em 1em .15em 0"


class Step(NamedTuple):
    label: str
    text: str


class Section(NamedTuple):
    title: str
    steps: list[Step]

    def lines(self, width: int | None = None) -> list[str]:
        """The steps as text, folded to `width` if there is one."""
        indent = 4 + max(len(step.label) for step in self.steps)
        return [
            textwrap.fill(
                step.text,
                width or indent + len(step.text),
                initial_indent=f"  {step.label}".ljust(indent),
                subsequent_indent=" " * indent,
                break_long_words=False,
                break_on_hyphens=False,
            )
            for step in self.steps
        ]


@dataclass(frozen=True, repr=False)
class Explanation:
    """Print it, or leave it as the last value of a notebook's cell."""

    sections: list[Section]
    results: dict[str, Any]
    """The numbers that the steps arrive at, by name."""

    def __repr__(self) -> str:
        return "\n\n".join("\n".join([s.title, *s.lines(100)]) for s in self.sections)

    def _repr_html_(self) -> str:
        rows = []
        for title, steps in self.sections:
            rows.append(
                f'<tr><th colspan="2" style="{_CELL};padding-top:.8em;font-size:1.1em">'
                f"{escape(title)}</th></tr>"
            )
            rows += [
                f'<tr><td style="{_CELL};opacity:.7;white-space:nowrap">{escape(label)}</td>'
                f'<td style="{_CELL};font-family:monospace">{escape(text)}</td></tr>'
                for label, text in steps
            ]
        return f'<table style="margin-left:0;table-layout:auto">{"".join(rows)}</table>'
