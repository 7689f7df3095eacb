"""Worksheets, slides and TikZ."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest

import nn
from autograd import Stepper, Tensor, Value, draw, exp

FORMATS = pytest.mark.parametrize("format", ["dot", "tex"])


def source(picture, format="dot"):
    return picture.render(format).decode()


def places(picture):
    """Where each box is, by the bold name on it."""
    objects = json.loads(picture.render("json0"), strict=False)["objects"]
    named = ((re.search("<b>(.*?)</b>", x.get("label", "")), x) for x in objects if "pos" in x)
    return {name[1]: [*map(float, x["pos"].split(","))] for name, x in named}


def sigmoid_neuron():
    w0, x0, w1, x1, b = map(Value, (2.0, -1.0, -3.0, -2.0, -3.0))
    return 1 / (1 + exp(-(w0 * x0 + w1 * x1 + b)))


@FORMATS
def test_a_sheet_holds_only_what_it_is_asked_to(format):
    x = Value(0.5)
    y = x.tanh()
    steps = Stepper(y)
    value, answer, rule = "0.4621", "0.7864", {"dot": "1 − y²", "tex": "1 - {y}^{2}"}[format]

    def found(**options):
        text = source(steps.worksheet(**options), format)
        return [part for part in (value, answer, rule) if part in text]

    assert found() == [value]
    assert found(values=False) == []
    assert found(rules=True) == [value, rule]
    assert found(key=True) == found(key=True, values=False) == [value, answer, rule]


@FORMATS
def test_a_sheet_of_arrays_gives_away_no_rule_and_no_entry(format):
    a, b = Tensor([[1.0, 2.0], [3.0, 4.0]]), Tensor([[50.5, 60.25], [70.0, 80.0]])
    steps = Stepper((a @ b).sum())
    sheet, key = (source(steps.worksheet(key=key), format) for key in (False, True))
    for part in ("ᵀ" if format == "dot" else r"\top", ">111<" if format == "dot" else "111 & 150"):
        assert part in key and part not in sheet


def test_ask_chooses_the_questions_and_the_working():
    x, y, z = Value(-2.0), Value(5.0), Value(-4.0)
    q = x + y
    f = q * z
    steps = Stepper(f)
    assert re.findall(r"∂f/∂(\w) = _", source(steps.worksheet(ask=[z, "x"]))) == ["z", "x"]
    assert re.findall(r"∂f/∂(\w) \+=", source(steps.worksheet(key=True, ask=x))) == ["q", "x"]
    with pytest.raises(ValueError, match="has no gradient in this graph"):
        steps.worksheet(ask="w")


@pytest.mark.parametrize("forward_mode", [False, True])
def test_a_sheet_has_no_boxes_for_exponents_reshapes_and_broadcasts(forward_mode):
    x, w = Tensor([1.0, 2.0]), Tensor(np.ones((2, 3)))
    p = np.broadcast_to(x.reshape(2, 1), (2, 3)) * w
    q = p**2
    loss = q.sum()
    steps = Stepper(loss, [1, 0], wrt=x) if forward_mode else Stepper(loss)
    assert set(places(steps.worksheet())) == {"x", "w", "p", "q", "loss"}
    answer = "dloss/dt = 6" if forward_mode else "∂loss/∂x = [6, 12]"  # the loss is 3 |x|²
    assert answer in source(steps.worksheet(key=True))


def test_digits_and_font_size():
    third = Value(1.0) / 3
    assert ">0.33<" in source(draw(third, digits=2)) and ">0.3333<" in source(draw(third))
    assert "0.333333" in source(Stepper(third).worksheet(key=True, digits=6), "tex")
    small, large = (
        float(re.search(r'width="([\d.]+)', draw(third, font_size=size).svg())[1])
        for size in (10, 20)
    )
    assert large == pytest.approx(2 * small, rel=0.02)
    for bad in ({"digits": 0}, {"digits": 2.5}, {"font_size": -1}, {"rows": 0}):
        with pytest.raises(ValueError, match=next(iter(bad))):
            draw(third, **bad)


def test_a_long_chain_folds_to_the_shape_of_a_slide():
    def aspect(**options):
        svg = draw(sigmoid_neuron(), **options).svg()
        width, height = map(float, re.findall(r'"([\d.]+)pt"', svg)[:2])
        return width / height

    assert aspect(direction="LR") > 3
    assert 1 < aspect() < 2 and aspect(rows=3) < aspect(rows=2)


def typeset(folder, pictures, *options):
    """What pdftotext reads in a document of the pictures, none of which runs into the margin."""
    if not (shutil.which("pdftotext") and shutil.which("pdflatex")):
        pytest.skip("needs pdflatex and pdftotext")
    for count, picture in enumerate(pictures):
        picture.save(folder / f"p{count}.tex")
    inputs = "".join(rf"\input{{p{count}}}" for count in range(len(pictures)))
    preamble = r"\documentclass{article}\usepackage[margin=2cm]{geometry}\usepackage{amsmath, tikz}"
    (folder / "exam.tex").write_text(rf"{preamble}\begin{{document}}{inputs}\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "exam.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout[-1000:]
    return subprocess.check_output(["pdftotext", *options, "exam.pdf", "-"], cwd=folder, text=True)


def test_a_document_inputs_them_and_labels_stay_text(tmp_path):
    odd = Value(0.5, label=r'\input{no} "a" <b> $&#^_~% [1]')
    w, h = Tensor([[1.0, 2.0], [0.0, -1.0]]), Tensor([1.0, 3.0], label="θ1")
    steps = Stepper(((w @ h) ** 2).sum() * odd.sigmoid())
    network = nn.MLP(2, [2, 1])([1.0, 2.0])
    pictures = [steps.worksheet(values=False, rules=True), steps.worksheet(key=True)]
    pictures += [draw(sigmoid_neuron(), caption=r"50% \stop"), draw(network, max_nodes=10)]
    text = typeset(tmp_path, pictures)
    assert r"\input{no}" in text and r"50% \stop" in text


def test_a_keys_long_lines_and_wide_arrays_stay_on_the_page(tmp_path):
    x = Tensor(np.linspace(-1.234e-5, -9.876e-5, 20).reshape(2, 10), label="a long name " * 5)
    y = (x * x).sum() + x.max()
    assert "the sum so far" in " ".join(typeset(tmp_path, [Stepper(y).worksheet(key=True)]).split())


def test_a_small_network_is_legible_on_paper(tmp_path):
    model = nn.MLP(2, [2, 1])
    for weight in model.parameters():
        weight.data = 0.625
    words = typeset(tmp_path, [Stepper(model([1.0, 2.0])).worksheet()], "-bbox")
    spans = re.findall(r'xMin="([\d.]+)".*xMax="([\d.]+)".*>0\.625<', words)
    sizes = [(float(right) - float(left)) / 2.28 for left, right in spans]  # it is 2.28 em wide
    assert len(sizes) == 9 and min(sizes) > 6


def test_raised_and_lowered_characters_compile(tmp_path):
    product = Value(2.0, label="θ₁") * Value(3.0, label="a⁽ˡ⁾") * Value(4.0, label="hₜ₋₁")
    assert r"$\theta$$_{1}$" in source(draw(product), "tex")
    assert "24" in typeset(tmp_path, [Stepper(product).worksheet(key=True)])


def test_a_made_up_name_differs_in_tex_from_an_entry_of_a_list():
    x = [Value(2.0), Value(3.0)]
    leaves = re.findall(r"\{\}(x_\{\d\}) = (\d)", source(draw(x[0] * x[1] * Value(5.0)), "tex"))
    assert dict(leaves) == {"x_{0}": "2", "x_{1}": "3", "x_{2}": "5"}


def test_a_label_that_reads_as_a_formula_is_bracketed_except_on_its_card():
    s = Value(3.0, label="a+b")
    f = s**2
    steps = Stepper(f)
    assert "f = (a+b)² = 3² = 9" in str(steps) and "∂f/∂(a+b) = 6" in str(steps)
    assert set(places(steps.worksheet())) == {"a+b", "f"}


def test_a_printed_rule_says_which_branch_it_is():
    x = Value(-2.0)
    y = x.relu()
    sheet = source(Stepper(y).worksheet(rules=True)).replace("&#160;", " ")
    assert re.search(r"∂y/∂x = 0,\s+as x ≤ 0", sheet)


def test_the_diagram_of_a_layered_network():
    first, second = nn.Linear(2, 3), nn.Linear(3, 1, bias=False)
    first.weight.data, second.weight.data = np.arange(6.0).reshape(3, 2), np.array([[7.0, 8, 9]])
    graph = json.loads(nn.Sequential(first, nn.Tanh(), second).diagram().render("json0"))
    neurons = {x["_gvid"]: x for x in graph["objects"] if "pos" in x}
    names = {id: x["label"].split("<")[0] for id, x in neurons.items()}
    weights = {(names[x["tail"]], names[x["head"]]): x["label"] for x in graph["edges"]}
    assert (weights["x1", "h[0,1]"], weights["h[0,2]", "y0"]) == ("3", "9")
    heights = [float(x["pos"].split(",")[1]) for x in neurons.values() if "tanh" in x["label"]]
    assert len(heights) == 3 and heights == sorted(heights, reverse=True)
    assert nn.MLP(2, [3, 1], activation="tanh").diagram().svg().count(">tanh<") == 3
    with pytest.raises(ValueError, match="fully connected"):
        nn.Sequential(first, nn.Residual(nn.Linear(3, 3))).diagram()
