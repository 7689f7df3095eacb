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


@pytest.mark.skipif(not shutil.which("pdftotext") or not shutil.which("pdflatex"), reason="LaTeX")
def test_a_document_inputs_them_and_labels_stay_text(tmp_path):
    odd = Value(0.5, label=r'\input{no} "a" <b> $&#^_~% [1]')
    w, h = Tensor([[1.0, 2.0], [0.0, -1.0]]), Tensor([1.0, 3.0], label="θ1")
    steps = Stepper(((w @ h) ** 2).sum() * odd.sigmoid())
    network = nn.MLP(2, [2, 1])([1.0, 2.0])
    pictures = [steps.worksheet(values=False, rules=True), steps.worksheet(key=True)]
    pictures += [draw(sigmoid_neuron(), caption=r"50% \stop"), draw(network, max_nodes=10)]
    for count, picture in enumerate(pictures):
        picture.save(tmp_path / f"p{count}.tex")
    inputs = "".join(rf"\input{{p{count}}}" for count in range(len(pictures)))
    preamble = r"\documentclass{article}\usepackage{amsmath, tikz}"
    (tmp_path / "exam.tex").write_text(rf"{preamble}\begin{{document}}{inputs}\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "exam.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-1000:]
    text = subprocess.check_output(["pdftotext", "exam.pdf", "-"], cwd=tmp_path, text=True)
    assert r"\input{no}" in text and r"50% \stop" in text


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
