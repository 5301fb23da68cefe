import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from qmac.model import Format, calibrate_range, dequantize, fit, quantize, running_sum
from qmac.model.lectures import matmul_example, range_examples, tensor_examples
from qmac.model.network import digits, run_network
from qmac.sim.teach.lesson import build_lesson, own_example

pytestmark = pytest.mark.browser

MODES = ("saturate", "wrap")
OWN = (-2, 6, Format(4, signed=False))
# Moves a slider through every position, and collects what the page shows at each.
SWEEP = """stepper => {
  const slider = stepper.querySelector("input[type=range]"), shown = [];
  for (let position = 0; position <= slider.max; position++) {
    slider.value = position;
    slider.dispatchEvent(new Event("input"));
    const texts = [...stepper.querySelectorAll("[data-text]")];
    shown.push(Object.fromEntries(texts.map(e => [e.dataset.text, e.textContent])));
  }
  return shown;
}"""


@pytest.fixture(scope="module")
def lesson(tmp_path_factory):
    file = tmp_path_factory.mktemp("lesson") / "lesson.html"
    file.write_text(build_lesson(3, own_example(*OWN)), "utf-8")
    return file.as_uri()


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "no chromium on PATH: run `make test-lesson`"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, lesson):
    """The open lesson. Whatever a test does, it must log nothing and request nothing."""
    page, complaints, requests = browser.new_page(offline=True), [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(lesson)
    yield page
    page.close()
    assert (complaints, requests) == ([], [lesson])


def number(text):
    return float(text.replace("−", "-").removesuffix("%"))


def numbers(elements):
    return [number(text) for text in elements.all_text_contents()]


def open_tab(page, section, name):
    page.locator(f"#{section} .tabs").get_by_text(name, exact=True).click()
    return page.locator(f"#{section} .card:visible")


def sweep(stepper):
    frames = stepper.evaluate(SWEEP)
    return lambda key, read=number: [read(frame[key]) for frame in frames]


def test_scale_sliders_show_the_models_codes(page):
    examples = {e.name: e.quantization for e in range_examples()}
    for name, q in (examples | {"Yours: uint4": calibrate_range(*OWN)}).items():
        shown = sweep(open_tab(page, "scale", name))
        codes, overflowed = quantize(shown("label"), q)
        assert len(codes) > 100
        assert shown("code") == codes.tolist()
        assert shown("real") == pytest.approx(dequantize(codes, q), rel=1e-3)
        assert np.equal(shown("unclamped"), codes).tolist() == (~overflowed).tolist()


def test_presets_work_the_lectures_values(page):
    figure = open_tab(page, "scale", "2-bit")
    figure.get_by_role("button", name="3", exact=True).click()
    assert numbers(figure.locator(".tiles dd")) == pytest.approx(
        [2.81, 3, 2, 1, 2.13, 0.87], abs=0.01
    )
    expect(figure.locator(".story")).to_contain_text("Clipping error")


@pytest.mark.parametrize("bits", [2, 3, 4, 8])
def test_overflow_sliders_show_the_models_codes_and_bits(page, bits):
    shown = sweep(open_tab(page, "overflow", f"{bits} bits"))
    assert shown("label") == list(range(-(2**bits), 2**bits))
    for mode in MODES:
        codes = fit(shown("label"), Format(bits), mode).values.tolist()
        assert shown(mode) == codes
        rows = zip(*(shown(f"{mode}_bits.{bit}", str) for bit in range(bits)), strict=True)
        assert ["".join(row) for row in rows] == [np.binary_repr(code, bits) for code in codes]


def test_rounding_shows_where_runtimes_disagree(page):
    half_even = page.locator(".ties tr", has_text="half-even").locator("td")
    assert numbers(half_even) == [-2, -2, 0, 0, 2, 2, 0, 0]
    shown = sweep(page.locator("#rounding [data-stepper]"))
    for acc, runtime, code, other in [(5, "xnnpack", 1, 2), (-6, "litert-optimized", -1, -2)]:
        at = shown("label").index(acc)
        assert (shown(runtime)[at], shown("tflite-micro")[at]) == (code, other)


def test_outliers_show_the_lectures_errors(page):
    printed = {example.name: example.printed["mse"] for example in tensor_examples()}
    errors = numbers(open_tab(page, "outliers", "One outlier").locator(".story b"))
    assert errors == pytest.approx([printed["outlier-absmax"], printed["outlier-zero-point"]], 0.01)


def test_stepping_the_array_builds_the_lectures_sums(page):
    printed = matmul_example().printed
    terms = np.einsum("ik,kj->kij", printed["x_codes"], printed["w_codes"]).reshape(4, -1)
    figure, seen = page.locator("#array .card"), []
    slider = figure.get_by_role("slider")
    slider.press("Home")
    for clock in range(int(slider.get_attribute("max")) + 1):
        cursor = figure.locator(".cursor:visible").bounding_box()
        tick = figure.locator(".tick:visible").nth(clock).bounding_box()
        assert (cursor["x"], cursor["width"]) == pytest.approx((tick["x"], tick["width"]), abs=1)
        if (sums := numbers(figure.locator(".cell b"))) not in seen:
            seen.append(sums)
        figure.get_by_label("Step forward").click()
    assert seen == [[0] * 24, *terms.cumsum(axis=0).tolist()]
    assert seen[-1] == np.ravel(printed["accumulators"]).tolist()


def test_a_cell_and_a_clock_can_be_picked(page):
    figure = page.locator("#array .card")
    figure.locator(".cell").nth(1).click()
    products = figure.locator(".wave:visible", has_text="product").locator("i")
    assert numbers(products) == [0, -2 * 40, -22 * -42, -1 * 14, 0]
    figure.locator(".columns [data-goto]:visible").first.click()
    expect(figure.get_by_role("slider")).to_have_value("0")
    expect(figure.locator('.cell[data-state="lit"]')).to_have_count(0)


def test_play_runs_to_the_end(page):
    page.clock.install()
    figure = page.locator("#array .card")
    figure.get_by_role("button", name="Play").click()
    page.clock.run_for(60_000)
    slider = figure.get_by_role("slider")
    expect(slider).to_have_value(slider.get_attribute("max"))
    expect(figure.get_by_role("button", name="Play")).to_be_visible()


@pytest.mark.parametrize(
    ("name", "terms"),
    [("100 + 100 − 100", [100, 100, -100]), ("100 − 100 + 100", [100, -100, 100])],
)
def test_the_accumulator_shows_the_models_running_sums(page, name, terms):
    shown = sweep(open_tab(page, "accumulator", name))
    for mode in MODES:
        assert shown(mode)[-3:] == running_sum(terms, Format(8), mode).values.tolist()


def test_accuracy_is_the_classifiers(page):
    network, samples, labels = digits()
    figure = page.locator("#cost [data-stepper]")
    assert figure.locator(".lost:visible").count() == 2
    assert figure.locator(".digit:visible").count() > 0
    shown = sweep(figure)
    for mode in MODES:
        runs = (
            run_network(network, samples, acc_bits=int(b), acc_overflow=mode)
            for b in shown("label")
        )
        accuracies = [100 * np.mean(run.predictions == labels) for run in runs]
        assert shown(mode) == pytest.approx(accuracies, abs=0.051)
    assert figure.locator(".digit:visible").count() == 0


def test_exercises_explain_each_choice(page):
    exercises = open_tab(page, "exercises", "Set 2").all()
    assert len(exercises) == 4
    for exercise in exercises:
        for choice in exercise.locator('[data-choice="wrong"]').all():
            choice.click()
            expect(exercise.locator(".feedback")).to_contain_text("Wrong: it comes from")
        expect(exercise.locator(".steps")).to_be_hidden()
        exercise.locator('[data-choice="right"]').press("Enter")
        expect(exercise.locator(".feedback")).to_have_text("Right.")
        expect(exercise.locator(".steps")).to_be_visible()


def test_the_keyboard_is_enough(page):
    page.get_by_role("link", name="Saturate and wrap").press("Enter")
    for key in ("Tab", "ArrowRight", "Tab", "Tab", "End", "ArrowLeft"):
        page.keyboard.press(key)
    assert numbers(page.locator("#overflow .reads:visible")) == [6, -2, 3]


@pytest.mark.parametrize("width", [320, 390, 768, 1920])
def test_nothing_is_wider_than_the_screen(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    for tab in page.locator(".tabs label").all():
        tab.evaluate("label => label.click()")
        assert page.evaluate("document.documentElement.scrollWidth") <= width, tab.inner_text()
