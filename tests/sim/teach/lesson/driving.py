"""Reading and driving the page."""

from urllib.parse import urlencode

from qmac.model import Format

SEED = 3
OWN = (-2, 6, Format(4, signed=False))
MODES = ("saturate", "wrap")
# Poses each problem through the page's fields, and collects the texts that each selector finds.
_POSE = """([queries, selectors]) => queries.map(query => {
  fill(query);
  return selectors.map(s => [...document.querySelectorAll(s)].map(e => e.textContent));
})"""


def plain(text):
    return text.replace("−", "-").replace("×", "*")


def texts(elements):
    return [plain(text) for text in elements.all_text_contents()]


def numbers(elements):
    return [float(text.removesuffix("%")) for text in texts(elements)]


def pose(page, problems, *selectors):
    shown = page.evaluate(_POSE, [[urlencode(problem) for problem in problems], selectors])
    return [[list(map(plain, found)) for found in each] for each in shown]


def follow(page, section, **fields):
    """Go to an address, as a click on a link does."""
    query = urlencode({name.replace("_", "-"): value for name, value in fields.items()})
    page.evaluate(
        """hash => new Promise(done => {
          addEventListener("hashchange", () => done(), {once: true});
          location.hash = hash;
        })""",
        f"#{section}?{query}",
    )
    return page.locator(f"#{section}")


def lit(section, mode):
    """The lines of source that are lit for `mode`."""
    return " ".join(texts(section.locator(f'[data-taken~="{mode}"] code')))
