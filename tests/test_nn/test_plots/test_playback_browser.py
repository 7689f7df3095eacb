"""The player of training runs, in a real browser."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest

import autograd
import nn
import optim

X, Y = nn.datasets.moons(30, seed=0)
T = np.linspace(-1, 1, 12)


def recorded(model, x, y, optimizer=optim.Adam, epochs=6, **settings):
    film, optimizer = nn.Playback(model, x, y), optimizer(model.parameters())
    nn.fit(model, x, y, optimizer, epochs=epochs, callbacks=film, progress=False, **settings)
    return film


def race():
    films = []
    for optimizer in (lambda p: optim.SGD(p, lr=0.1), optim.QuickProp, optim.LevenbergMarquardt):
        autograd.seed(1)
        model = nn.MLP(1, [4, 1], activation="tanh").vectorized()
        films.append(recorded(model, T, np.sin(3 * T), optimizer, epochs=12, compile=False))
    return nn.Playback.compare(films)


@pytest.fixture
def play(show):
    def play(film, screen="laptop"):
        page = show(film.html(), screen)
        page.wait_for_selector(".ready")
        return page

    return play


def numbers(text):
    text = re.sub(r"\w+\[\d+\]", "", text).replace("− ", "−").replace("−", "-")
    return [float(x) for x in re.findall(r"-?\d[\d.]*(?:e-?\d+)?", text)]


def test_with_the_keyboard_alone(play):
    model = nn.MLP(2, [3, 1], activation="tanh")
    page = play(recorded(model, X, Y))
    for key, epoch in [("ArrowRight", 1), ("End", 6), ("ArrowLeft", 5), ("Home", 0), ("End", 6)]:
        page.keyboard.press(key)
        assert page.text_content("#count") == f"epoch {epoch}"

    def tab_to(selector, key="Tab"):
        for _ in range(12):
            page.keyboard.press(key)
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"the keyboard cannot reach {selector}")

    tab_to(".network")
    for _ in range(4):
        page.keyboard.press("ArrowDown")
    neuron = model.layers[0].neurons[1]
    assert page.text_content(".words").startswith("h1[1] = Tanh(")
    assert page.text_content(".title").startswith("h1[1], from")
    shown = numbers(page.text_content(".words"))
    assert shown == pytest.approx([p.data for p in neuron.parameters()], rel=6e-3)
    assert page.locator(".synapse .dim").count() == 6  # all but two in and one out

    tab_to("#quantity", "Shift+Tab")
    page.keyboard.press("ArrowDown")
    nn.mse_loss(model(X), Y).backward()
    assert numbers(page.text_content(".words")) == pytest.approx(
        [w.grad for w in neuron.w], rel=6e-3
    )
    sizes = re.sub(r"layer \d", "", page.get_attribute("#gradients", "aria-label"))
    assert numbers(sizes) == pytest.approx([*nn.layer_gradients(model, X, Y).values()], rel=0.06)
    tab_to(".network")
    page.keyboard.press("Escape")
    assert page.text_content(".title") == "Boundary"
    page.keyboard.press(" ")
    page.wait_for_function("document.querySelector('#count').textContent == 'epoch 2'")


def test_the_boundary_and_the_tiles_are_where_the_weights_put_them(play):
    model = nn.Linear(2, 1)
    model.load_state_dict({"weight": [[1.0, 2.0]], "bias": [-0.5]})
    corners = np.array([[0.0, 0.0], [2.0, 0.0], [0.0, 1.0], [2.0, 1.0]])
    page = play(nn.Playback(model, corners, [0, 1, 1, 1], nn.binary_cross_entropy_with_logits))
    boxes = [point.bounding_box() for point in page.locator(".answer .point").all()]
    centres = np.array([[b["x"] + b["width"] / 2, b["y"] + b["height"] / 2] for b in boxes])
    plot = page.locator(".answer .border").bounding_box()
    line = np.reshape(numbers(page.get_attribute(".boundary", "d")), (-1, 2))
    a, b = (
        (np.add(line, [plot["x"], plot["y"]]) - centres[0]) / (centres[3] - centres[0]) * [2, 1]
    ).T
    assert len(a) > 20 and np.abs(a + 2 * b - 0.5).max() < 0.03
    assert page.text_content(".score").endswith("100% right")

    is_orange = """(canvas) => [0, canvas.height - 1].map((top) => {
        const [red, , blue] = canvas.getContext("2d").getImageData(0, top, 1, 1).data;
        return red > blue })"""
    for canvas in (page.locator(".heat canvas"), page.locator(".neuron").last):
        assert canvas.evaluate(is_orange) == [True, False]  # top left, and bottom left


def test_pointing_tells_a_weight_and_seeks_an_epoch(play):
    model = nn.Linear(1, 1)
    page = play(recorded(model, T, 2 * T, epochs=10))
    page.keyboard.press("End")
    tiles = [tile.bounding_box() for tile in page.locator(".neuron").all()]
    page.mouse.move((tiles[0]["x"] + tiles[1]["x"]) / 2, tiles[0]["y"] + tiles[0]["height"] / 2)
    assert page.text_content(".words").startswith("x → output: weight")
    assert numbers(page.text_content(".words"))[0] == pytest.approx(model.weight.item(), rel=6e-3)
    chart = page.locator("#loss .border").bounding_box()
    page.mouse.click(chart["x"] + 0.3 * chart["width"], chart["y"] + 20)
    assert page.text_content("#count") == "epoch 3"


@pytest.mark.parametrize("screen", ["phone", "laptop", "projector"])
def test_runs_side_by_side_fit_the_screen(play, screen):
    page = play(race(), screen)
    page.keyboard.press("End")
    assert page.locator("h2").all_text_contents() == ["SGD", "QuickProp", "LevenbergMarquardt"]
    sgd, _, lm = (numbers(score)[0] for score in page.locator(".score").all_text_contents())
    assert lm < sgd / 100
    size = page.viewport_size
    for part in page.locator(".panel, .neuron, nav > :visible").all():
        box = part.bounding_box()
        assert min(box["width"], box["height"]) > (100 if part.get_attribute("role") else 13)
        assert box["x"] >= 0 and box["x"] + box["width"] <= size["width"]
        assert screen == "phone" or box["y"] + box["height"] <= size["height"]
    page.locator("#gradients").scroll_into_view_if_needed()
    assert page.locator("#slider").bounding_box()["y"] >= 0  # the controls stay in sight


def test_every_kind_of_problem_is_drawn(play):
    wide, labels = np.random.default_rng(0).normal(size=(30, 5)), np.arange(30) % 3
    problems = [
        (nn.MLP(2, [2, 3]), X, labels),
        (nn.MLP(2, [2, 1]), X, X[:, 0] * X[:, 1]),
        (nn.MLP(1, [2, 3]), X[:, 0], labels),
        (nn.MLP(5, [20, 3]), wide, labels),
        (nn.MLP(5, [2, 2]), wide, X),
        (nn.Linear(5, 30), wide, np.arange(30)),
    ]
    page = play(nn.Playback.compare([nn.Playback(*problem) for problem in problems]))
    titles = ["Boundary", "Output", "Fitted curve", "Confusion matrix", "Output against target", ""]
    assert page.locator(".title").all_text_contents() == titles
    counts = page.locator(".run").nth(3).locator(".answer .heading").all_text_contents()
    assert sum(int(count or 0) for count in counts) == 30
    assert page.locator(".fit").count() == 3
    assert "NaN" not in page.inner_html("main")


def test_a_run_that_diverges_says_so(play):
    with warnings.catch_warnings(action="ignore", category=nn.TrainingWarning):
        wild = recorded(nn.Linear(2, 1), X, Y, lambda p: optim.SGD(p, lr=1e6), epochs=60)
    page = play(nn.Playback.compare(wild, recorded(nn.Linear(2, 1), X, Y, epochs=40)))
    page.keyboard.press("End")
    assert page.locator(".words").first.text_content() == f"Diverged at epoch {wild.epochs[-1]}."
    assert not re.search(
        r'="[^"]*(NaN|Infinity)', page.inner_html("#runs") + page.inner_html("#loss")
    )


def test_names_stay_text(play):
    name = "</script><img src=x onerror=document.title=1> $a"
    x = pd.DataFrame(X, columns=["<b>rain</b>", "$wind$"])
    film = nn.Playback(nn.Linear(2, 1), x, Y, name=name)
    page = play(film)
    assert page.text_content("h2") == name
    assert "<b>rain</b>" in page.text_content(".answer")
    assert page.locator("main img, main b").count() == 0


def test_in_a_notebook(show):
    page = show('<meta charset="utf-8">' + race()._repr_mimebundle_()["text/html"])
    player = page.frame_locator("iframe")
    player.locator(".ready #last").click()
    assert player.locator("#count").text_content() == "epoch 12"
    assert player.locator("main").evaluate("main => main.scrollHeight <= main.clientHeight")


# The parts that are cut off, by the window or by a box round them, or too small to make out.
CUT_OFF = """[...document.querySelectorAll("h2, .score, .neuron, .border, .panel")]
.filter((part) => {
    const box = part.getBoundingClientRect();
    const rooms = [part.parentElement.closest(".panel"), part.closest(".run"), document.body];
    const isText = part.matches("h2, .score");
    return Math.min(box.width, box.height) < (part.matches(".border") ? 48 : 8)
        || (isText && part.scrollWidth > part.clientWidth + 1)
        || rooms.filter(Boolean).map((room) => room.getBoundingClientRect()).some((room) =>
            box.left < room.left - 1 || box.right > room.right + 1 || box.bottom > room.bottom + 1);
}).map((part) => part.getAttribute("class") ?? part.textContent)"""


def rivals(count):
    names = [f"SGD with momentum, lr = 0.00{i + 1}" for i in range(count)]
    models = [nn.MLP(2, [8, 8, 1], activation="tanh").vectorized() for _ in names]
    films = [recorded(model, X, Y, epochs=2, compile=False) for model in models]
    return nn.Playback.compare(dict(zip(names, films, strict=True)))


@pytest.mark.parametrize("count", [2, 3, 4, 5, 6])
def test_comparisons_are_whole_on_a_small_screen(count, play, show):
    runs = rivals(count)
    assert play(runs, "small").evaluate(CUT_OFF) == []
    output = runs._repr_mimebundle_()["text/html"]
    for width in (680, 880):  # as in the manual, and in JupyterLab
        page = show(f'<meta charset="utf-8"><div style="width:{width}px">{output}</div>', "small")
        page.frames[1].wait_for_selector(".ready")
        assert page.frames[1].evaluate(CUT_OFF) == []
        assert page.locator("iframe").bounding_box()["height"] <= 620


def test_a_neuron_of_many_inputs_opens_large_and_keeps_its_sign(play):
    labels = np.repeat([0, 1, 2], 20)
    x = np.add.outer(labels, [1.0, 2.0, 3.0])
    page = play(nn.Playback(nn.MLP(3, [2, 3]), x, labels))
    assert "for 15 rows, by class" in page.text_content("#hint")
    page.locator(".neuron").first.click()
    assert page.text_content(".title") == "x₀, from 1 to 3"
    boxes = [bar.bounding_box() for bar in page.locator(".answer .bar").all()]
    heights = np.array([box["height"] for box in boxes])
    assert heights / heights[0] == pytest.approx(np.repeat([1, 2, 3], 5), rel=0.02)
    assert np.ptp([box["y"] + box["height"] for box in boxes]) < 0.1


def test_classes_have_a_key_and_overflow_is_marked(play):
    model = nn.Linear(1, 3)
    film = nn.Playback(model, T, np.arange(12) // 4)
    model.weight.data = [[np.inf], [np.nan], [1e100]]
    film()
    page = play(film)
    assert page.locator(".key > span").all_text_contents() == ["0", "1", "2"]
    page.keyboard.press("End")
    assert page.locator(".overflowed").count() == 2
    assert page.text_content(".score").startswith("loss not finite")
    assert page.text_content(".words") == "Pink is not finite."


def test_the_best_epoch_is_named(play):
    settings = {"validation": (T, 0.55 * T), "patience": 5, "epochs": 99}
    model = nn.Linear(1, 1, init="zeros")
    page = play(recorded(model, T, T, lambda p: optim.SGD(p, lr=0.05), **settings))
    page.keyboard.press("End")
    assert page.text_content(".words") == "Stopped at epoch 25. fit went back to epoch 20."
    assert page.locator("#loss .best").count() == 1


def test_in_other_browsers(other_browser):
    model = nn.MLP(2, [3, 1], activation="tanh")
    page = other_browser.show(recorded(model, X, Y).html(), "projector")
    page.wait_for("document.querySelector('.ready')")
    page.press("End")
    page.point_at(".neuron:last-child")
    page.wait_for("document.querySelector('.pointed')")
    words, score = (f"document.querySelector('.{x}').textContent" for x in ("words", "score"))
    parameters = [p.data for p in model.layers[1].parameters()]
    assert numbers(page.evaluate(words)) == pytest.approx(parameters, rel=6e-3)
    loss = np.mean((nn.predict(model, X).ravel() - Y) ** 2)
    assert numbers(page.evaluate(score))[0] == pytest.approx(loss, rel=6e-3)
    assert page.evaluate("document.querySelector('.heat').clientHeight") > 400
    for count in (3, 6):
        page.show(rivals(count).html(), "small").wait_for("document.querySelector('.ready')")
        assert page.evaluate("[innerWidth, innerHeight]") == [1280, 720]
        assert page.evaluate(CUT_OFF) == []
