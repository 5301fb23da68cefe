"""Putting the sections, styles and scripts together as one page."""

from importlib.resources import files
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ..answers import GRAMMAR
from ..wording import WORDING
from . import accumulator, array, circuits, cost, exercises, outliers, rounding, scale

_STYLES = "page controls plots figures array waveform source print"
# In the order that they run.
_SCRIPTS = {
    "working": "fraction figures wording answers paper scale_steps value_steps sums marking",
    "hardware": "circuit benches",
    "page": "markup fields address stepper plot waveform source",
    "sections": "scale overflow array accumulator exercises",
}


def build_lesson(seed: int = 0, example: scale.ScaleExample | None = None) -> str:
    """The page's HTML. `seed` draws the exercises, and `example` joins the three worked ones."""
    pages = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["query"] = urlencode
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    scripts = (f"{folder}/{name}" for folder, names in _SCRIPTS.items() for name in names.split())
    translation = circuits.translate()
    return pages.get_template("page.html").render(
        styles=[_text(f"styles/{name}.css") for name in _STYLES.split()],
        scripts=[Markup(translation.script), *(_text(f"scripts/{name}.js") for name in scripts)],
        constants={"WORDING": WORDING, "GRAMMAR": GRAMMAR, **translation.constants},
        examples=scale.examples(example),
        rounding=rounding.section(),
        outliers=outliers.section(),
        array=array.section(),
        accumulator=accumulator.section(),
        cost=cost.section(),
        exercises=exercises.section(seed),
    )


def _text(path: str) -> Markup:
    return Markup(files(__package__).joinpath(path).read_text("utf-8"))
