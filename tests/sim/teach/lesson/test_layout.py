"""The page on a phone, on paper, and to assistive technology."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.sim.teach.lesson.driving import follow

pytestmark = pytest.mark.browser

WIDE_FONT = ':root { font-family: "DejaVu Sans", Verdana; --mono: "DejaVu Sans Mono" }'
LONGEST = {
    "bits": 16,
    "low": "-1.23456789e-12",
    "r": "123456.789012345",
    "code_bits": 16,
    "whole": -(2**31),
    "x": "255 " * 8,
    "w": ("-128 " * 8 + "\n") * 8,
    "array_bits": 32,
    "array_clock": 11,
    "terms": "2000000000 " * 20,
    "sum_bits": 32,
    "sum_clock": 9,
}
# Texts that spill out of their box, or that touch their neighbour in a row.
CROWDED = """() => {
  const textBox = element => {
    const range = document.createRange();
    range.selectNodeContents(element);
    return range.getBoundingClientRect();
  };
  const boxes = ".wave b, .wave .value, .register div > *, .tiles dd, .cell b, .data th, .data td";
  return [...document.querySelectorAll(boxes)].filter(element => {
    const [text, box] = [textBox(element), element.getBoundingClientRect()];
    if (!text.width) return false;
    const next = element.nextElementSibling && textBox(element.nextElementSibling);
    const beside = next?.width && next.top < text.bottom - 4 && next.left > text.left;
    const touches = beside && next.left - text.right < 4;
    return touches || text.right > box.right + 1 || text.bottom > box.bottom + 2;
  }).map(element => element.textContent);
}"""
# Figures that a page break could cut, or that are too large for a page.
CUT = """() => {
  const figures = ".plot, .number-lines, .wheel, .waveform, table, figure, form";
  return [...document.querySelectorAll(figures)].filter(figure => {
    if (!figure.getClientRects().length) return false;
    let kept = figure;
    while (kept && getComputedStyle(kept).breakInside !== "avoid") kept = kept.parentElement;
    const tooWide = figure.getBoundingClientRect().right > innerWidth;
    return !kept || kept.offsetHeight > innerHeight || tooWide;
  }).map(figure => figure.outerHTML.slice(0, 60));
}"""


@pytest.mark.parametrize("width", [320, 360, 768, 1280])
def test_the_layout_follows_the_text(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.add_style_tag(content=WIDE_FONT)
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    for fields in ({"set": 2, "cure": 3, "tensor": 4, "acc": -11, "sum_clock": 2}, LONGEST):
        follow(page, "scale", **fields)
        assert page.locator(".stale").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(CROWDED) == []


@pytest.mark.parametrize("section", ["array", "accumulator"])
def test_on_a_phone_the_waveform_is_in_sight_of_its_buttons(any_page, section):
    any_page.set_viewport_size({"width": 360, "height": 640})
    figure = any_page.locator(f"#{section}")
    figure.locator(".slider").evaluate("slider => slider.scrollIntoView()")
    for _ in range(int(figure.get_by_role("slider").get_attribute("max"))):
        expect(figure.locator(".cursor")).to_be_in_viewport(ratio=0.95)
        figure.get_by_label("Step forward").dispatch_event("click")  # which scrolls nothing
    figure.locator(".source").scroll_into_view_if_needed()
    expect(figure.get_by_label("Step forward")).to_be_in_viewport()
    assert any_page.evaluate("document.documentElement.scrollWidth") <= 360


def test_print_has_whole_figures_and_every_exercise(page):
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 700, "height": 960})  # what both A4 and Letter can print
    assert page.locator(".exercise:visible").count() == 40
    assert page.locator(".solution:visible").count() == 0
    assert page.evaluate(CUT) == []


def test_axe_finds_nothing(page):
    """At a phone's width, where there are also regions that scroll."""
    page.set_viewport_size({"width": 360, "height": 800})
    follow(page, "scale", cure=3, sum_clock=2, array_bits=12, array_clock=6, whole=99999)
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    for text in ("1000", "1001"):
        page.locator(".exercise input").first.fill(text)
        page.keyboard.press("Enter")
    results = Axe().run(page, options={"resultTypes": ["violations"]})
    assert results.violations_count == 0, results.generate_report()
