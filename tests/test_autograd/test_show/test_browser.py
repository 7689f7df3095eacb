"""The player, in a real browser."""

import numpy as np
import pytest

import autograd
import nn
from autograd import Stepper, Value


def square_plus(quiz=False):
    x = Value(3.0)
    u = x * x
    f = u + x
    return Stepper(f, quiz=quiz)


def cell(page, name):
    return page.text_content(f"#a_{name} text")


def test_buttons_keys_and_slider(show):
    stepper = square_plus()
    page = show(stepper.html())
    assert page.is_disabled("#back")
    assert (cell(page, "n1-value"), cell(page, "n0-grad")) == ("", "")
    last = len(stepper) - 1
    moves = [("#next", 1), ("#next", 2), ("#back", 1), ("#last", last), ("#first", 0)]
    moves += [("ArrowRight", 1), ("End", last), ("ArrowLeft", last - 1), ("Home", 0)]
    for control, index in moves:
        page.click(control) if control.startswith("#") else page.keyboard.press(control)
        assert page.text_content("#text") == stepper[index].text
    page.fill("#slider", "4")
    page.press("#slider", "ArrowRight")
    assert page.text_content("#count") == f"6 / {len(stepper)}"


def test_contributions_add_up_on_a_lit_edge(show):
    page = show(square_plus().html())
    seen = []
    for index in (5, 6, 7):
        page.fill("#slider", str(index))
        (edge,) = page.locator(".edge.lit").all()
        seen.append((cell(page, "n0-sum"), cell(page, "n0-grad"), edge.get_attribute("id")))
    assert seen == [("1", "1", "e3"), ("1 + 3", "4", "e0"), ("1 + 3 + 3", "7", "e1")]


def test_play_runs_to_the_end_and_pauses(show):
    page = show("")
    page.clock.install()
    page = show(square_plus().html())
    page.keyboard.press(" ")
    assert page.text_content("#play") == "Pause"
    page.clock.run_for(60_000)
    assert (page.text_content("#count"), page.text_content("#play")) == ("9 / 9", "Play")


def test_the_final_numbers_are_those_of_backward(show):
    model = nn.MLP(2, [3, 1], activation="tanh")
    loss = (model([1.0, -2.0]) - 1) ** 2
    page = show(Stepper(loss).html())
    page.keyboard.press("End")
    loss.backward()
    shown = [float(cell(page, f"n{i}-grad").replace("−", "-")) for i in range(13)]
    assert shown == pytest.approx([p.grad for p in model.parameters()], rel=1e-3)


def test_the_quiz_hides_each_gradient_until_it_is_answered(show):
    page = show(square_plus(quiz=True).html())

    def answer(text):
        page.fill("#answer", text)
        page.press("#answer", "Enter")
        return page.text_content("#verdict")

    page.click("#last")
    assert (page.text_content("#count"), cell(page, "n1-grad")) == ("5 / 9", "?")
    assert page.is_disabled("#next")
    assert answer("one").startswith("Type a number")
    assert answer("−1").startswith("✗")
    assert cell(page, "n1-grad") == "?"
    assert answer("2/2").startswith("✓")
    assert cell(page, "n1-grad") == "1"
    page.keyboard.press("ArrowRight")
    page.click("#reveal")
    for total in ("4", "7.0"):
        page.click("#next")
        assert answer(total).startswith("✓")
    page.click("#next")
    assert page.text_content("#verdict") == "2 of 4 right at the first try."


def test_labels_stay_text(show):
    label = '</script><script>document.title = "x"</script> <!-- $graph \\N 重み'
    page = show(Stepper(Value(1.0, label=label).exp()).html())
    assert page.text_content("#text") == f"{label} = 1"
    assert page.locator("#n0 text").first.text_content() == label
    assert page.title() != "x"


def test_in_a_notebook_the_player_replaces_the_picture(show):
    frame, png = square_plus()._repr_mimebundle_().values()
    page = show(f'<meta charset="utf-8">{frame}<img src="data:image/png;base64,{png}">')
    assert page.is_hidden("img")
    player = page.frame_locator("iframe")
    player.locator("#next").click()
    assert player.locator("#text").text_content() == "u = x · x = 3 · 3 = 9"


def network():
    model = nn.MLP(2, [3, 1], activation="tanh")
    loss = (model([1.0, -2.0]) - 1) ** 2
    return Stepper(loss)


IN_VIEW = """(selector) => [...document.querySelectorAll(selector)].map((element) => {
    const [box, view] = [element, stage].map((x) => x.getBoundingClientRect());
    return box.left >= view.left && box.right <= view.right && box.top >= view.top
        && box.bottom <= view.bottom;
})"""
FITS = """[document.documentElement, text].every(
    (x) => x.scrollHeight <= x.clientHeight + 1 && x.scrollWidth <= x.clientWidth + 1)"""


def xor():
    autograd.random.seed(0)
    model = nn.MLP(2, [3, 1], activation="tanh")
    rows = [(0.0, 0.0, 0), (0.0, 1.0, 1), (1.0, 0.0, 1), (1.0, 1.0, 0)]
    loss = sum((model([a, b]) - y) ** 2 for a, b, y in rows)
    return Stepper(loss)


def recurrent():
    w, u, h = Value(0.5), Value(1.0), 0.0
    for x in [0.3, -1.2, 0.8, 0.1, -0.4, 1.5, 0.2, -0.7]:
        h = (w * h + u * x).tanh()
    return Stepper(h)


def tensors():
    autograd.random.seed(0)
    model = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 2))
    x = np.array([[1.0, 2.0], [-1.0, 0.5], [0.0, 1.0], [2.0, -2.0]])
    loss = nn.cross_entropy(model(x), [0, 1, 1, 0])
    return Stepper(loss)


# At each step: is its node on the stage, can the other end be seen, and how high are the digits?
WALK = """steps.map(({ lit, phase }) => {
    const inside = (element, frame) => {
        const [box, view] = [element, frame].map((x) => x.getBoundingClientRect());
        return box.left >= view.left - 1 && box.right <= view.right + 1
            && box.top >= view.top - 1 && box.bottom <= view.bottom + 1;
    };
    const [node, ...others] = lit.map(byId).filter((x) => x.matches(".node"));
    const isCopied = (x) => [...inset.querySelectorAll(`use[href="#${x.id}"]`)].some(
        (copy) => inside(copy.parentNode, inset) && copy.getScreenCTM().a * 12 >= 11);
    const digits = [...node.querySelectorAll('[id^="a_"] text')].map(
        (x) => parseFloat(getComputedStyle(x).fontSize) * x.getScreenCTM().a);
    const found = [
        inside(node, stage),
        phase !== "backward" || others.every((x) => inside(x, stage) || isCopied(x)),
        digits.length > 0 && Math.min(...digits) >= 11,
        FITS,
    ];
    byId("next").click();
    return found;
})""".replace("FITS", FITS)


def illegible_steps(page):
    return {step: found for step, found in enumerate(page.evaluate(WALK)) if not all(found)}


@pytest.mark.parametrize("screen", ["phone", "small"])
@pytest.mark.parametrize("model", [xor, recurrent, tensors])
def test_every_step_is_in_view_and_can_be_read(show, model, screen):
    stepper = model()
    page = show(stepper.html(), screen)
    assert illegible_steps(page) == {}
    assert page.text_content("#count") == f"{len(stepper)} / {len(stepper)}"


def test_every_step_can_be_read_in_other_browsers(other_browser):
    for model, screen in [(xor, "phone"), (recurrent, "small"), (tensors, "phone")]:
        assert illegible_steps(other_browser.show(model().html(), screen)) == {}


def test_zooming_in_on_a_long_edge_keeps_the_receiver_in_view(show):
    page = show(recurrent().html(), "small")
    page.fill("#slider", "37")
    page.click("#zoom-in")
    assert page.is_visible("#inset") and page.evaluate(IN_VIEW, ".node.lit").count(True) == 1


def test_a_quiz_takes_no_half_answer_and_survives_a_reload(show):
    x = Value(5.5)
    page = show(Stepper(2 * x.tanh(), quiz=True).html())

    def answer(text):
        page.fill("#answer", text)
        page.press("#answer", "Enter")
        return page.text_content("#verdict")[0]

    page.click("#last")
    assert answer("2") == "✓"
    page.click("#next")
    page.reload()
    assert page.text_content("#count") == "6 / 7"
    answers = ("0.0000668", "0.000267", "-0.000001", "0,000134")  # 2 / cosh²(5.5) = 0.0001336
    assert [answer(text) for text in answers] == ["✗", "✗", "✗", "✓"]
    page.click("#last")
    assert page.text_content("#verdict") == "1 of 2 right at the first try."


def test_zooming_by_keys(show):
    page = show(network().html(), "phone")
    page.keyboard.press("ArrowRight")

    def width_after(key):
        page.keyboard.press(key)
        return page.locator("#stage > svg").bounding_box()["width"]

    assert width_after("+") > width_after("-") > 390
    width_after("0")  # back to following the steps
    assert width_after("0") <= 390
    assert all(page.evaluate(IN_VIEW, ".node"))


def test_a_quiz_by_the_keyboard_alone_and_then_again(show):
    x = Value(1.0)
    page = show(Stepper(x * 100 + x * -100.5, quiz=True).html())

    def answer(text):
        page.keyboard.type(text + "\n")
        return page.text_content("#verdict")[0]

    for right in ("1", "1", "–100.5"):
        page.keyboard.press("End")
        assert answer(right) == "✓"
    page.keyboard.press("End")
    assert [answer(text) for text in ("0.5", "-0.4", "0", "—1/2")] == ["✗", "✗", "✗", "✓"]
    page.keyboard.press("End")
    assert page.text_content("#verdict") == "3 of 4 right at the first try."
    page.press("#again", "Enter")
    assert page.text_content("#count") == "6 / 10"
    assert answer("1") == "✓"
