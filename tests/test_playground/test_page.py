"""The playground in real browsers. `make playground` downloads what these tests need."""

import math
import shutil
import threading
from pathlib import Path

import pytest

from autograd import Stepper
from autograd.show.expression import FUNCTIONS, build
from playground.build import server, write_sources

LIB = Path(__file__).parents[2] / "build" / "playground" / "lib"


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """Today's page and engine, with the downloads of the last build, in a folder of a site."""
    if not (LIB / "contents.json").exists():
        pytest.skip("needs `python playground/build.py build/playground`")
    site = tmp_path_factory.mktemp("site")
    shutil.copytree(LIB, site / "play" / "lib")
    write_sources(site / "play")
    with server(site, 0) as running:
        threading.Thread(target=running.serve_forever).start()
        yield f"http://127.0.0.1:{running.server_port}/play/"
        running.shutdown()


@pytest.fixture(scope="module")
def tab(browser, address):
    """One tab for all the tests, since Python takes a while to start."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    page, problems = context.new_page(), []
    page.set_default_timeout(120_000)
    page.on("pageerror", lambda error: problems.append(error))
    context.on("request", lambda r: r.url.startswith((address, "data:")) or problems.append(r.url))
    page.goto(address)
    yield settled(page)
    context.close()
    assert not problems


@pytest.fixture
def visit(tab):
    def visit(link, width=1366, height=768):
        tab.set_viewport_size({"width": width, "height": height})
        follow = """(link) => new Promise((resolve) => {
            history.replaceState(null, "", "#");
            addEventListener("hashchange", () => resolve(), { once: true });
            location.hash = link })"""
        tab.evaluate(follow, link)
        return settled(tab), tab.frame_locator("#player")

    return visit


def settled(page):
    page.wait_for_selector("body[aria-busy=false]")
    return page


def slopes(page):
    texts = settled(page).locator(".slope").all_text_contents()
    return [float(text.replace("−", "-")) for text in texts]


def expect(locator):
    from playwright.sync_api import expect

    return expect(locator)


def test_it_opens_on_an_example_with_the_steppers_own_words(visit):
    page, player = visit("#nothing")
    assert (page.text_content("#result"), slopes(page)) == ("f = −12", [-4, -4, 3])
    player.locator("#first").click()
    for step in Stepper(build("q = x + y; f = q * z", {"x": -2, "y": 5, "z": -4})):
        assert player.locator("#text").text_content() == step.text
        page.keyboard.press("ArrowRight")


def test_with_the_keyboard_alone(visit):
    page, player = visit("#f=x&at=x:3,y:2&rate=0.25")
    page.focus("#expression")
    page.keyboard.press("End")
    page.keyboard.type("^2 * y")
    assert slopes(page) == [12, 9]

    def tab_to(locator):
        for _ in range(20):
            page.keyboard.press("Tab")
            if locator.evaluate("element => element.matches(':focus')"):
                return
        pytest.fail(f"the keyboard cannot reach {locator}")

    tab_to(page.get_by_label("Slide x"))
    for _ in range(10):
        page.keyboard.press("ArrowLeft")
    assert slopes(page) == [8, 4]
    tab_to(page.get_by_label("Keep y fixed"))
    page.keyboard.press(" ")
    settled(page)
    tab_to(page.locator("#descend"))
    page.keyboard.press("Enter")
    assert settled(page).text_content("#note") == "f went from 8 to 0."
    tab_to(page.locator("#undo"))
    page.keyboard.press("Enter")
    assert slopes(page) == [8, 4]

    tab_to(player.locator("#quiz"))
    page.keyboard.press(" ")
    expect(page.locator(".slope").first).to_be_hidden()
    for answer in ("2", "4", "8"):  # for x², y and x
        expect(player.locator("#answer")).to_be_focused()
        page.keyboard.type(answer)
        page.keyboard.press("Enter")
        page.keyboard.press("ArrowRight")
    expect(player.locator("#verdict")).to_have_text("3 of 3 right at the first try.")


def test_dragging_keeps_the_step_and_draws_the_tangent(visit):
    page, player = visit("#f=sin(x) * x&at=x:-5&step=2")
    plot = page.locator(".input svg").bounding_box()
    page.mouse.move(plot["x"] + 5, plot["y"] + 10)
    page.mouse.down()
    page.mouse.move(plot["x"] + plot["width"] * 8 / 12, plot["y"] + 10, steps=8)
    page.mouse.up()
    assert slopes(page) == pytest.approx([math.sin(2) + 2 * math.cos(2)], rel=1e-3)
    expect(player.locator("#text")).to_contain_text("sin(2) = 0.9093")

    def points(name):
        pairs = page.get_attribute(name, "d")[1:].split("L")
        return [complex(*map(float, pair.split(","))) for pair in pairs]

    curve, (start, end) = points(".curve"), points(".tangent")
    chord, tangent = curve[81] - curve[79], end - start
    assert abs((start + end) / 2 - curve[80]) < 1e-6
    assert abs(chord / abs(chord) - tangent / abs(tangent)) < 0.01


def test_a_link_brings_everything_back(visit):
    page, player = visit("#f=x")
    page.fill("#expression", "θ * (x + 1e+1)")
    settled(page).get_by_label("θ", exact=True).fill("−1,5")
    page.get_by_label("x", exact=True).fill("1e21")
    page.get_by_label("Keep x fixed").check()
    page.fill("#rate", "0.5")
    before = settled(page).inner_text("aside")
    player.locator("#first").click()
    player.locator("#next").click()
    page.wait_for_url("**step=2")
    page.click("#share")
    expect(page.locator("#share")).to_have_text("Copied")

    link = page.evaluate("navigator.clipboard.readText()")
    visit("#f=y&quiz=1")
    visit(link[link.index("#") :])
    assert page.inner_text("aside") == before and "f = −1.5e" in before
    assert page.input_value("#expression") == "θ * (x + 1e+1)"
    assert page.input_value("#rate") == "0.5" and page.get_by_label("Keep x fixed").is_checked()
    assert player.locator("#count").text_content().startswith("2 /")


@pytest.mark.parametrize(
    "text", ["x +", "__import__('js').postMessage(x)", "<img src=x onerror=alert(1)>", "'''+x+'''"]
)
def test_what_is_typed_or_linked_is_parsed_and_never_run(visit, text):
    page, _ = visit(f"#f={text}&at=x:1,y:NaN,:,z&rate=-1&step=1e99&fixed=<b>")
    assert page.input_value("#expression") == text
    message = page.text_content("#problem")
    assert "cannot read" in message or "not allowed" in message
    box, note = (page.locator(name).bounding_box() for name in ("#expression", "#problem"))
    assert note["x"] == box["x"] and 0 <= note["y"] - box["y"] - box["height"] < 10
    page.fill("#expression", "x * y")
    assert (slopes(page), page.text_content("#problem")) == ([2, 1], "")


def test_every_function_and_example_works_without_scipy(visit):
    page, _ = visit("#f=x&at=x:0.5,y:0.25,z:2")
    calls = [f"{name}({','.join('xyz'[:count])})" for name, (_, count) in FUNCTIONS.items()]
    calls[calls.index("arccosh(x)")] = "arccosh(z)"
    calls[calls.index("rint(x)")] = "rint(y)"  # it jumps at x = 0.5
    for start in range(0, len(calls), 12):
        text = "x*y*z+" + "+".join(calls[start : start + 12])
        page.fill("#expression", text)

        def f(x, y, z, text=text):
            return build(text, {"x": x, "y": y, "z": z}).data

        point, h = [0.5, 0.25, 2], 1e-6
        nudged = [[x + h * (i == k) for i, x in enumerate(point)] for k in range(3)]
        assert slopes(page) == pytest.approx([(f(*p) - f(*point)) / h for p in nudged], rel=1e-3)
    for index in range(1, page.locator("#examples option").count()):
        page.select_option("#examples", index=index)
        assert slopes(page) and page.text_content("#problem") == ""


@pytest.mark.parametrize("size", [(390, 844), (1920, 1080)], ids=["phone", "projector"])
def test_it_fits_the_screen(visit, size):
    page, player = visit("#f=a = tanh(w*x + b); L = (a - y)^2", *size)
    for control in page.locator("input, select, button, iframe").all():
        box = control.bounding_box()
        assert box["x"] >= 0 and box["x"] + box["width"] <= size[0]
        assert size[0] < 500 or box["y"] + box["height"] <= size[1]
    assert page.locator("#player").bounding_box()["height"] > 0.7 * size[1]
    overflowing = """(svg) => [...svg.querySelectorAll(".node")].filter((node) => {
        const box = node.querySelector("path, polygon").getBBox();
        return [...node.querySelectorAll("text")].map((text) => text.getBBox())
            .some((text) => text.x + text.width > box.x + box.width - 2) }).length"""
    assert player.locator("#stage > svg").evaluate(overflowing) == 0


def test_help_opens_while_there_is_an_error(visit):
    page, _ = visit("#f=sin x")
    page.click("summary", timeout=10_000)
    assert "tanh" in page.inner_text("#functions")
    page.click("summary")
    assert page.evaluate("document.querySelector('#descent').inert")


def test_examples_add_no_steps_to_back(visit):
    page, player = visit("#f=x")
    steps = page.evaluate("history.length")
    for index in (3, 2):
        page.select_option("#examples", index=index)
        settled(page)
    assert player.locator("#text").text_content() == "∂f/∂x = 7"
    assert page.evaluate("history.length") == steps


def test_a_long_number_is_shown_whole(visit):
    page, _ = visit("#f=x*y&at=x:5613460000000000000,y:-0.0000123456789&rate=0.000123456789")
    boxes = page.locator("input.number").all()
    assert [box.input_value() for box in boxes] == ["5.61346e18", "-0.0000123457", "0.000123456789"]
    assert all(box.evaluate("box => box.scrollWidth <= box.clientWidth") for box in boxes)


def test_a_comma_that_could_mean_two_things_gets_a_question(visit):
    page, _ = visit("#f=x^2&at=x:3")
    page.get_by_label("x", exact=True).fill("1,000")
    assert page.inner_text(".question").startswith("Do you mean 1000 or 1.000?")
    assert slopes(page) == [6]
    page.get_by_label("x", exact=True).fill("0,125")
    assert slopes(page) == [0.25] and page.text_content(".question") == ""
    page.fill("#rate", "2,500")
    page.click("#descend")
    assert "2500 or 2.500" in page.inner_text("#note") and slopes(page) == [0.25]


def test_in_other_browsers(other_browser, address):
    page = other_browser
    shown = "document.body.ariaBusy == 'false' && document.querySelector('#work').innerText"
    page.goto(f"{address}#f=x²&at=x:3")
    page.wait_for(f"{shown}.includes('∂f/∂x = 6')")
    page.press("Tab", "End", "+", "x")
    page.wait_for(f"{shown}.includes('∂f/∂x = 7')")
    page.enter_frame()
    page.wait_for("document.querySelector('#text').textContent == '∂f/∂x = 7'")
