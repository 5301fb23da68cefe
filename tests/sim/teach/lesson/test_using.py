"""The page as a student uses it."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from qmac.model.lectures import matmul_example
from qmac.sim.teach.lesson import exercises
from tests.sim.teach.lesson.driving import MODES, SEED, follow, lit, numbers, plain, pose, texts

pytestmark = pytest.mark.browser


def test_a_typed_problem_is_worked_and_kept_in_the_address(any_page):
    page, scale = any_page, any_page.locator("#scale")
    scale.locator("[name=sign]").select_option("signed")
    typed = {"low": "− 1,08", "high": "2,12", "bits": "2", "r": "6/2"}
    for name, text in (typed | {"terms": "30000, 10000, −20000", "sum-bits": "16"}).items():
        page.locator(f"[name={name}]").press("ControlOrMeta+a")
        page.keyboard.type(text)
    page.locator("#accumulator").get_by_label("Step forward").click()
    page.wait_for_function("() => location.hash.includes('sum-clock=2')")
    page.reload()
    assert numbers(scale.locator(".tiles dd")) == [2.812, 3, 2, 1, 2.133, 0.867]
    assert "40000 overflows: it stops at 32767" in texts(page.locator(".register p"))[0]
    expect(page.locator("#accumulator h2")).to_be_in_viewport()


def test_a_link_opens_its_problem_and_going_to_a_section_keeps_it(page, lesson):
    array = page.locator("#array")
    array.get_by_label("codes of x").fill("[[1, 2], [3, 4]]")
    array.get_by_label("codes of w").fill("5; −6")
    array.get_by_role("slider").press("End")
    link = array.get_by_role("link").get_attribute("href")
    page.goto(lesson)
    page.goto(lesson + link)
    page.get_by_role("link", name="Exercises").click()
    page.wait_for_url(re.compile(r"#exercises\?x="))
    page.reload()
    assert numbers(array.locator(".cell b")) == [-7, -9]


def test_a_damaged_link_does_no_harm(page):
    markup = "<img src=x onerror=alert(1)>"
    odd = {
        "sign": markup,
        "cell": "99-x",
        "array_clock": "-5",
        "sum_clock": "x",
        "set": '"]',
        "y": 1,
    }
    scale = follow(page, "scale", low=markup, **odd)
    expect(scale.locator(".complaint")).to_contain_text(f"'{markup}' is not a number")
    expect(page.locator("#array .waves h3")).to_have_text("The cell in row 7, column 0")
    assert page.locator("img").count() == 0
    assert page.locator(".exercise:visible").count() == 8


def test_bad_input_is_named_and_hides_the_old_results(page):
    causes = {
        "scale": [
            ({"low": ""}, "Lowest real: type a number"),
            ({"low": "1,000"}, "could be 1000 or 1.000"),
            ({"low": 7}, "lower end first"),
            ({"low": "-1e39"}, "too large for a float32"),
            ({"low": 0, "high": "1e-40"}, "cannot hold the S"),
            ({"low": -1, "high": 1, "scheme": "absmax"}, "cannot hold a negative"),
            ({"bits": 17}, "17 is outside 2 to 16"),
        ],
        "overflow": [({"whole": "1,5"}, "not a whole number")],
        "array": [
            ({"x": "1 2\n3"}, "as many numbers as the first"),
            ({"x": "1 2"}, "w needs as many rows, not 4"),
            ({"x": "0.5"}, "not a whole number"),
            ({"x": "-1 200"}, "all be int8"),
            ({"x": "1\n" * 9}, "1 to 8 rows"),
        ],
        "accumulator": [
            ({"terms": "1 " * 257}, "1 to 256 numbers"),
            ({"terms": "30 500 + 1"}, "plain whole number"),
            ({"terms": "30,000; 1"}, "plain whole number"),
            ({"terms": "2 * 3"}, "not a number"),
            ({"terms": "1 - (2 + 3)"}, "brackets"),
            ({"terms": "1 +"}, "not a number"),
            ({"terms": 2**31}, "is outside"),
        ],
    }
    for section, cases in causes.items():
        shown = pose(page, [fields for fields, _ in cases], f"#{section} .complaint")
        for (_, cause), [[complaint]] in zip(cases, shown, strict=True):
            assert cause in complaint
        expect(page.locator(f"#{section} [data-draw=source]")).to_be_hidden()


def test_terms_are_read_as_they_are_typed(page):
    ways = [
        "5 - 3 + 2",
        "5,-3,2",
        "5 −3 2",
        "[5, -3, 2]",
        "5 + (−3) − (−2)",
        "5+-3--2",
        "5; -3; +2",
    ]
    shown = pose(page, [{"terms": terms} for terms in ways], "#accumulator .working:first-child h3")
    assert shown == [[["5 - 3 + 2 in 8 bits"]]] * len(ways)


def test_the_dot_drags_and_the_slider_steps(any_page):
    scale = follow(any_page, "scale", low=-0.4, high=2.4, bits=3, sign="signed", r=1)
    dot, code = scale.locator(".handle").bounding_box(), scale.locator(".code").first.bounding_box()
    any_page.mouse.move(dot["x"] + 9, dot["y"] + 9)
    any_page.mouse.down()
    any_page.mouse.move(code["x"] + code["width"] / 2, dot["y"], steps=3)
    any_page.mouse.up()
    expect(scale.locator("[name=r]")).to_have_value("-0.4")
    assert numbers(scale.locator(".tiles dd")) == [-1, -1, -4, -4, -0.4, 0]
    scale.get_by_label("Step forward").click()
    expect(scale.locator("[name=r]")).to_have_value("-0.38")


def test_a_tie_in_z_is_not_blamed_on_every_value(page):
    problems = [
        {"low": -1, "high": 1, "bits": 8, "sign": "signed", "r": r / 50} for r in range(-50, 51)
    ]
    shown = pose(page, problems, "#scale .working:last-child dt")
    noted = [p["r"] for p, [labels] in zip(problems, shown, strict=True) if "float32" in labels]
    assert noted
    assert set(noted) <= {-1, -0.6, -0.2, 0.2, 0.6, 1}  # the ties of r / S itself


def test_the_wheels_hands_point_at_their_codes(page):
    for whole, labels in {159: ["127", "-97"], -192: ["-128", "64"], 128: ["127", "-128"]}.items():
        wheel = follow(page, "overflow", code_bits=8, whole=whole).locator(".wheel")
        spokes = {plain(t.text_content()): middle(t) for t in wheel.locator("text").all()}
        for mode, label in zip(MODES, labels, strict=True):
            hand = middle(wheel.locator(f".symbol.{mode}"))
            assert label not in spokes or min(spokes, key=lambda s: abs(spokes[s] - hand)) == label


def middle(element):
    box = element.bounding_box()
    return complex(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def test_the_source_is_lit_where_the_circuit_branches(any_page):
    def comments(section):
        return [re.findall(r"# (wrap|saturate at the \w+)", lit(section, mode)) for mode in MODES]

    top, bottom = ([[f"saturate at the {end}"], ["wrap"]] for end in ("top", "bottom"))
    for clock, (whole, expected) in enumerate({1: [[], []], 200: top, -300: bottom}.items(), 1):
        for section in (
            follow(any_page, "overflow", code_bits=8, whole=whole),
            follow(any_page, "scale", low=-128, high=127, bits=8, sign="signed", r=whole),
            follow(any_page, "accumulator", terms="1 200 -300", sum_clock=clock),
        ):
            assert comments(section) == expected
            assert all(".eq(" in lit(section, mode) for mode in MODES)


def test_the_text_adds_the_product_under_the_cursor(page):
    section = page.locator("#accumulator")
    section.get_by_role("button", name="90 + 60 + 50").click()
    for clock, story in enumerate(
        ["0 + 90 =", "90 + 60 =", "127 + 50 =", "The sum is finished: 127"]
    ):
        assert texts(section.locator(".register p"))[0].startswith(story)
        product = section.locator(".wave.bus i").nth(clock)
        assert numbers(product) == [[90, 60, 50, 0][clock]]
        assert middle(product).real == pytest.approx(middle(section.locator(".cursor")).real, abs=1)
        section.get_by_label("Step forward").click()


def test_stepping_the_array_from_its_start_builds_the_lectures_sums(page):
    printed, array, seen = matmul_example().printed, page.locator("#array"), []
    assert texts(page.locator(":is(#array, #accumulator) output")) == ["1", "1"]
    for _ in range(int(array.get_by_role("slider").get_attribute("max"))):
        if (sums := numbers(array.locator(".cell b"))) not in seen:
            seen.append(sums)
        array.get_by_label("Step forward").click()
    terms = np.einsum("ik,kj->kij", printed["x_codes"], printed["w_codes"]).reshape(4, -1)
    assert seen == [[0] * 24, *terms.cumsum(axis=0).tolist()]
    assert seen[-1] == np.ravel(printed["accumulators"]).tolist()
    array.locator(".tick").nth(1).click()
    expect(array.get_by_role("slider")).to_have_value("2")


def test_each_addition_of_a_cell_is_told_and_lit(page):
    small = {"x": "10 10 -10", "w": "10; 10; 100", "array_bits": 8}
    told = [
        "0 + 100 = 100.",
        "200 overflows: it stops at 127.",
        "-873 overflows: it stops at -128.",
    ]
    for clock, (story, line) in enumerate(zip(told, ("fits", "top", "bottom"), strict=True), 4):
        array = follow(page, "array", array_clock=clock, **small)
        assert texts(array.locator("[data-draw=addition]"))[0].endswith(story)
        assert line in lit(array, "saturate")


def test_play_runs_to_the_end(page):
    page.clock.install()
    array = page.locator("#array")
    array.get_by_role("button", name="Play").click()
    page.clock.run_for(60_000)
    slider = array.get_by_role("slider")
    expect(slider).to_have_value(slider.get_attribute("max"))
    expect(array.get_by_role("button", name="Play")).to_be_visible()


def test_the_keyboard_is_enough(any_page):
    page = any_page
    page.locator("#overflow").get_by_role("button", name="2 bits").focus()
    for key in ("Tab", "Enter", *["Tab"] * 7, "End", "ArrowLeft"):
        page.keyboard.press(key)
    assert numbers(page.locator("#overflow .reads")) == [6, -2, 3]
    page.locator("#array .cell").first.click()
    for key in ("ArrowDown", "ArrowDown", "ArrowRight", "ArrowUp", "ArrowLeft", "ArrowLeft"):
        page.keyboard.press(key)
    expect(page.locator("#array .waves h3")).to_have_text("The cell in row 1, column 0")
    expect(page.locator('.cell[aria-pressed="true"]')).to_be_focused()


def answer(exercise, text):
    exercise.get_by_role("textbox").fill(text)
    exercise.get_by_role("textbox").press("Enter")
    return plain(exercise.locator(".feedback").text_content())


def test_an_exercise_allows_two_tries_and_its_marks_survive_a_reload(any_page):
    page, drawn = any_page, exercises.section(SEED)["sets"][0]
    scale, zero_point, code = (page.locator(".exercise").nth(i) for i in range(3))
    assert "Right." in answer(scale, f" {float(drawn[0].scheme.right):.4f}".replace(".", ","))

    scheme = drawn[1].scheme
    slip = next(o for g in scheme.groups for o in g if o.mistake == "taking qmin = 0")
    assert "not a number" in answer(zero_point, "dunno")
    feedback = answer(zero_point, str(slip.gives))
    assert "taking qmin = 0" in feedback
    assert scheme.solution not in feedback
    assert "tried that" in answer(zero_point, f"{slip.gives},0")
    expect(zero_point.locator(".solution")).to_be_hidden()
    assert "Right." in answer(zero_point, str(scheme.right).replace("-", "− "))

    assert "Try once more" in answer(code, "1000")
    assert drawn[2].scheme.solution in answer(code, "1001")
    page.reload()
    score = page.locator(".score b")
    expect(score).to_have_text("Score: 2 of 40 right, 1 at the first try.")
    expect(code.get_by_role("textbox")).not_to_be_editable()
    code.get_by_role("link").click()
    expect(page.locator("#scale .story")).to_contain_text(
        f"becomes {drawn[2].scheme.right}.".replace("-", "−")
    )

    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Start again").click()
    expect(score).to_contain_text("Score: 0 of")
    page.reload()
    expect(score).to_contain_text("Score: 0 of")


def test_exercises_work_where_storage_is_refused(page):
    page.add_init_script("Object.defineProperty(window, 'localStorage', {get() { throw Error() }})")
    page.reload()
    assert "Try once more" in answer(page.locator(".exercise").first, "1000")
