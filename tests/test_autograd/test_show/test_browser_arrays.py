"""Arrays in the player: grids, heat maps, the sums behind their entries, and the quiz."""

import numpy as np
import pytest

from autograd import Stepper, Tensor
from autograd.base.text import number

MARKS = """[...document.querySelectorAll("#stage .from")].map((x) => [
    x.closest(".node").querySelector("text").textContent,
    x.closest("[id]").id.split("-")[1],
    +x.dataset.index,
])"""


def product(rows=2, inner=3, columns=2, **options):
    a = Tensor(np.arange(1.0, 1 + rows * inner).reshape(rows, inner))
    b = Tensor(np.arange(-2.0, inner * columns - 2).reshape(inner, columns))
    p = a @ b
    return Stepper(p, seed=np.arange(10.0, 10 + rows * columns).reshape(rows, columns), **options)


def numbers(page, place):
    return page.locator(f"#a_{place}-grid text").all_text_contents()


def test_pointing_at_an_entry_lights_its_sources_and_writes_its_sum(show):
    page = show(product().html())
    assert numbers(page, "n0-value") == ["1", "2", "3", "4", "5", "6"]
    assert numbers(page, "n0-grad") == [""] * 6
    page.keyboard.press("End")
    page.locator("#a_n0-grad-grid rect").nth(5).hover(force=True)
    assert page.inner_text("#sum").splitlines() == [
        "∂L/∂a[1, 2] += ∂L/∂p[1, 0] · b[2, 0] + ∂L/∂p[1, 1] · b[2, 1]",
        "    = 12 · 2 + 13 · 3 = 63",
    ]
    lit = [["b", "value", 4], ["b", "value", 5], ["p", "grad", 2], ["p", "grad", 3]]
    assert sorted(page.evaluate(MARKS)) == lit
    page.hover("#title")
    assert page.is_hidden("#sum") and not page.evaluate(MARKS)


@pytest.mark.parametrize("screen", ["phone", "projector"])
def test_a_large_array_opens_by_the_keyboard_alone(show, screen):
    stepper = product(40, 30, 20)
    page = show(stepper.html(), screen)
    assert page.locator("#stage image").count() == 2
    for key in ["End", "ArrowLeft", "e", "End", *["ArrowDown"] * 7, "ArrowLeft"]:
        page.keyboard.press(key)
    assert page.input_value("#index") == "7, 18"
    assert page.inner_text("#sum") == str(stepper[-2].entry(7, 18))
    assert page.inner_text("#numbers .target") == number(stepper[-2].share[7, 18], 3)
    column = [["a", "value", 30 * i + 7] for i in range(40)]
    assert sorted(page.evaluate(MARKS)) == column + [["p", "grad", 20 * i + 18] for i in range(40)]
    for part in ("#numbers .target", "#sum"):
        box = page.locator(part).bounding_box()
        assert box["x"] + box["width"] <= page.viewport_size["width"]
        assert box["y"] + box["height"] <= page.viewport_size["height"]
    page.keyboard.press("Escape")
    page.keyboard.press("ArrowLeft")
    assert page.is_hidden("#pane") and page.text_content("#count") == "4 / 6"


def test_a_click_on_a_heat_map_opens_that_entry_and_any_plane_can_be_reached(show):
    x = Tensor(np.arange(6000.0).reshape(5, 3, 20, 20))
    page = show(Stepper(x.sum()).html())
    image = page.locator("#a_n0-value-grid image")
    size = image.bounding_box()
    image.click(position={"x": size["width"] * 2.5 / 20, "y": size["height"] * 10.5 / 20})
    assert page.inner_text("#sum") == "x[0, 0, 10, 2] = 202"
    page.fill("#index", "-1, 2, 3, 4")
    page.press("#index", "Enter")
    assert page.inner_text("#sum") == "x[4, 2, 3, 4] = 5664"


def test_shares_that_follow_no_pattern_add_up(show):
    w = Tensor([1.0, 2.0, 3.0])
    picked = w[[2, 0, 2]]
    y = picked * w
    page = show(Stepper(y, seed=[1.0, 10.0, 100.0]).html())
    page.keyboard.press("End")
    page.locator("#a_n0-grad-grid rect").nth(2).click(force=True)
    assert page.inner_text("#sum").splitlines() == [
        "∂L/∂w[2] += ∂L/∂y[2] · picked[2]",
        "    = 100 · 3 = 300",
        "∂L/∂w[2] += ∂L/∂picked[0] + ∂L/∂picked[2]",
        "    = 1 + 300 = 301",
        "∂L/∂w[2] = 601,  the sum so far",
    ]


def test_the_quiz_asks_for_an_entry_and_shows_it_nowhere(show):
    page = show(product(quiz=True).html())
    page.keyboard.press("End")
    assert page.inner_text("#text").endswith("What is ∂L/∂a[1, 2] after this step?")
    assert numbers(page, "n0-grad") == ["", "", "", "", "", "?"]
    page.click("#open")
    assert "∂L/∂a" not in page.locator("#which option").all_text_contents()
    assert "63" not in page.inner_text("body") and page.is_hidden("#sum")
    page.keyboard.press("Escape")
    page.keyboard.type("63\n")
    assert page.text_content("#verdict").startswith("✓")
    assert numbers(page, "n0-grad")[5] == "63"


def test_the_page_writes_numbers_as_python_does(show):
    rng = np.random.default_rng(0)
    xs = rng.normal(size=300) * 10.0 ** rng.integers(-8, 9, 300)
    xs = [*xs.tolist(), 0.0, -0.0, 999.7, 9999.7, 1e6, 1e-300, np.inf, -np.inf, np.nan]
    written = show(product().html()).evaluate("xs => xs.map(x => [number(x, 3), number(x)])", xs)
    assert written == [[number(x, 3), number(x)] for x in xs]


def test_in_other_browsers(other_browser):
    page = other_browser.show(product(quiz=True).html(), "projector")
    page.press("End", "–", "6", "3", "Enter")
    assert page.evaluate("verdict.textContent").startswith("✗")
    page.press("6", "3", "Enter")
    assert page.evaluate("verdict.textContent").startswith("✓")
    page.point_at("#a_n0-grad-grid rect:last-of-type")
    assert page.evaluate("sum.textContent").endswith("= 12 · 2 + 13 · 3 = 63")
    assert len(page.evaluate(MARKS)) == 4

    stepper = product(40, 30, 20)
    page = other_browser.show(stepper.html(), "phone")
    page.press("End", "ArrowLeft", "e", "ArrowDown", "ArrowRight")
    assert page.evaluate("sum.textContent") == str(stepper[-2].entry(1, 1))


def test_in_forward_mode_an_entry_lights_the_tangents_that_it_came_from(show):
    a, x = np.array([[1.0, 2.0], [3.0, 4.0]]), Tensor([5.0, 6.0])
    y = a @ x
    page = show(Stepper(y, [1.0, -1.0], wrt=x).html())
    for key in ("End", "e", "ArrowRight"):
        page.keyboard.press(key)
    assert page.inner_text("#sum").splitlines() == [
        "dy[1]/dt += a[1, 0] · dx[0]/dt + a[1, 1] · dx[1]/dt",
        "    = 3 · 1 + 4 · (−1) = −1",
    ]
    assert [mark[0] for mark in sorted(page.evaluate(MARKS))] == ["a", "a", "x", "x"]


def test_a_long_sum_opens_whole(show):
    stepper = product(1, 1, 30)
    page = show(stepper.html())
    for key in ("End", "e"):
        page.keyboard.press(key)
    entry = stepper[-3].entry(0, 0)
    assert page.text_content("#sum") == str(entry) and "…" in str(entry)
    page.check("#whole")
    assert page.text_content("#sum") == entry.text and entry.text.count("∂L/∂p[") == 30
    assert str(product(1, 1, 8)[-3].entry(0, 0)).count("∂L/∂p[") == 8
