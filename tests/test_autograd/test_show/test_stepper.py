import io
import math
import re
import shutil
import subprocess
import sys

import numpy as np
import pygraphviz
import pytest
from PIL import Image

import autograd
import nn
from autograd import Stepper, Tensor, Value
from autograd.base.primitive import PRIMITIVES, Primitive


def backward_steps(node, **options):
    return [step for step in Stepper(node, **options) if step.phase == "backward"]


@pytest.fixture
def stepper():
    x, y = Value(2.0), Value(-3.0)
    q = x * y
    f = q + x * x
    return Stepper(f)


def test_the_steps_of_the_textbook_example():
    x, y, z = Value(-2.0), Value(5.0), Value(-4.0)
    q = x + y
    f = q * z
    assert [step.text.splitlines()[0] for step in Stepper(f)] == [
        "x = −2,  y = 5,  z = −4",
        "q = x + y = −2 + 5 = 3",
        "f = q · z = 3 · (−4) = −12",
        "∂f/∂f = 1",
        "∂f/∂q += ∂f/∂f · ∂f/∂q = 1 · (−4) = −4",
        "∂f/∂z += ∂f/∂f · ∂f/∂z = 1 · 3 = 3",
        "∂f/∂x += ∂f/∂q · ∂q/∂x = −4 · 1 = −4",
        "∂f/∂y += ∂f/∂q · ∂q/∂y = −4 · 1 = −4",
        "∂f/∂x = −4,  ∂f/∂y = −4,  ∂f/∂z = 3",
    ]
    assert (x.grad, q.grad, f.grad) == (0, 0, 0)


def test_moving_stops_at_both_ends(stepper):
    assert stepper.back() is stepper[0]
    assert [stepper.forward() for _ in stepper] == [*stepper[1:], stepper[-1]]
    assert stepper.back() is stepper[-2]
    assert stepper.draw().digraph.source == stepper.draw(stepper[-2]).digraph.source


@pytest.mark.parametrize(
    ("f", "formula"),
    [
        (autograd.tanh, "1 − y² ="),
        (autograd.sigmoid, "y · (1 − y) ="),
        (autograd.cos, "−sin(x) ="),
        (autograd.sqrt, "1 / (2 · y) ="),
        (lambda x: x**3, "3 · x² ="),
        (lambda x: 1 / x, "−y / x ="),
        (autograd.primitive("cube", lambda x: x**3, lambda g, out, x: g * 3 * x**2), "3 · x² ="),
        (autograd.primitive("sine", np.sin, lambda g, out, x: g * np.cos(x)), "cos(x) ="),
        (
            autograd.primitive("e", math.exp, lambda g, out, x: g * math.exp(x)),
            "the rule of e = 1.649",
        ),
    ],
)
def test_formulas_come_from_the_rules(f, formula):
    x = Value(0.5)
    y = f(x)
    assert f"∂y/∂x = {formula}" in backward_steps(y)[0].text


def test_array_formulas():
    a, b, c = Tensor(np.ones((2, 3))), Tensor(np.ones((3, 4))), Tensor(np.ones(4))
    p = a @ b
    y = p + c
    lines = [step.text.splitlines()[0] for step in backward_steps(y, seed=np.ones((2, 4)))]
    assert lines == [
        "∂L/∂p += ∂L/∂y",
        "∂L/∂c += sum(∂L/∂y, axis=0)",
        "∂L/∂a += ∂L/∂p @ bᵀ",
        "∂L/∂b += aᵀ @ ∂L/∂p",
    ]


def test_forward_mode_carries_the_derivative_along_with_each_value():
    x, y = Value(2.0), Value(-3.0)
    q = x * y
    f = q + x**2 + y.exp()
    stepper = Stepper(f, wrt=x)
    assert [step.text.splitlines()[0] for step in stepper][1:6] == [
        "dx/dx = 1",
        "q = x · y = 2 · (−3) = −6",
        "dq/dx += ∂q/∂x · dx/dx = −3 · 1 = −3",
        "v1 = x² = 2² = 4",
        "dv1/dx += ∂v1/∂x · dx/dx = 4 · 1 = 4",
    ]
    assert stepper[-1].text == "df/dx = 1"
    assert (stepper.grads[q], stepper.grads[y], x.grad) == (-3, 0, 0)
    assert Stepper(f, wrt="q").grads[f] == 1
    assert "d/dx" in stepper.draw(-1).svg() and "df/dx += " in stepper.worksheet(rules=True).svg()


def test_forward_mode_keeps_an_unselected_nan_out():
    x = Value(-1.0)
    y = autograd.where(x > 0, x.sqrt(), 2 * x)
    assert Stepper(y, wrt=x)[-2].total == 2


def test_forward_mode_needs_one_direction_in_the_graph():
    w = Tensor([1.0, 2.0])
    y = (w * w).sum()
    assert Stepper(y, [1, 10], wrt=w)[-1].text == "dy/dt = 42"
    with pytest.raises(ValueError, match=r"one direction at a time.*seed="):
        Stepper(y, wrt=w)
    with pytest.raises(ValueError, match="pass one of the nodes w, "):
        Stepper(y, wrt=Value(1.0))
    with pytest.raises(ValueError, match="without wrt="):
        Stepper(y, [1, 0], wrt=w).paths(w)


def test_an_op_with_several_results():
    both = Primitive("sum and product", lambda x, y: (x + y, x * y), composite=True)
    del PRIMITIVES[both.name]
    a, b = Tensor([1.0, 2.0]), Tensor([3.0, 4.0])
    s, p = both(a, b)
    y = (s * p).sum()
    stepper = Stepper(y)
    assert stepper[-2].entry(1).sources == ["∂y/∂p[1]", "a[1]", "∂y/∂s[1]"]
    assert [path.share.tolist() for path in stepper.paths(a)] == [[3, 8], [12, 24]]
    assert "v1[1]" in autograd.draw(y).svg()


def test_each_weight_has_a_name_of_its_own():
    model = nn.MLP(2, [3, 1])
    loss = model([1.0, 2.0]) + model.layers[0].neurons[1].w[0] ** 2
    stepper = Stepper(loss)
    for text in (str(stepper), stepper.worksheet(rules=True).svg()):
        assert len(set(re.findall(r"∂loss/∂([wb]\S+) \+=", text))) == 13
        assert text.count("∂loss/∂w[0,1,0] +=") == 2
    twins = Value(1.0, label="h") * Value(2.0, label="h")
    assert Stepper(twins)[-1].text == "∂twins/∂h#1 = 2,  ∂twins/∂h#2 = 1"


def test_printing_to_a_pipe_that_has_no_mathematical_signs(monkeypatch, tmp_path):
    x = Value(-3.0, label="θ")
    f = x**2
    stepper, pipe = Stepper(f), io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", pipe)
    print(stepper, stepper[-2], stepper[-2].question, stepper.paths(x), autograd.explain(x.log()))
    stepper.save(tmp_path / "steps.txt")
    pipe.seek(0)
    assert "f = \\u03b8^2 = (-3)^2 = 9" in pipe.read()
    assert "∂f/∂θ" in (tmp_path / "steps.txt").read_text("utf-8")


def test_a_long_rule_names_its_repeated_parts():
    x, layer = Tensor([[1.0, 2.0, 4.0]], label="a"), nn.LayerNorm(3, elementwise_affine=False)
    stepper = Stepper(layer(x), seed=[[1.0, 0.0, 0.0]])
    (step,) = (step for step in stepper if step.phase == "backward")
    # The textbook's (g − mean(g) − z · mean(g · z)) / σ, with no letter that the graph has taken.
    rule = "(∂L/∂out − mean(∂L/∂out, axis=1) − d · mean(∂L/∂out · d, axis=1)) · c"
    meanings = ["b = a − mean(a, axis=1)", "c = 1 / sqrt(mean(b², axis=1) + 1e−5)", "d = b · c"]
    for text in (step.text, step.question.prompt, stepper.worksheet(rules=True).svg()):
        assert all(part in text for part in (rule, *meanings))


def test_a_model_against_pytorch(torch):
    model = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 1))
    x = np.array([[1.0, 2.0], [-1.0, 0.5]])
    grads = Stepper((model(x) ** 2).mean()).grads
    w1, b1, w2, b2 = twins = [torch.tensor(p.data, requires_grad=True) for p in model.parameters()]
    ((torch.tanh(torch.tensor(x) @ w1.T + b1) @ w2.T + b2) ** 2).mean().backward()
    for p, twin in zip(model.parameters(), twins, strict=True):
        np.testing.assert_allclose(grads[p], twin.grad.numpy())


def test_conventions_are_named():
    x, y = Value(0.0), Value(-1.0)
    assert "kink" in backward_steps(x.relu())[0].text
    assert "tie shares" in backward_steps(autograd.maximum(x, 0.0))[0].text
    assert "not selected" in backward_steps(y.relu())[0].text
    assert "at 1 of 2 entries" in backward_steps(abs(Tensor([0.0, 1.0])).sum())[1].text
    assert backward_steps(Value(1.0).relu())[0].notes == []


def test_an_unselected_nan_branch_sends_zero_once():
    x = Value(-1.0)
    first, second = backward_steps(autograd.where(x > 0, x.sqrt(), 0.0))
    assert math.isnan(second.slope)
    assert (first.share, second.share, second.total) == (0, 0, 0)
    assert "not selected" in second.text


def test_division_by_zero_is_ieee():
    x = Value(0.0)
    assert "1 · ∞ = ∞" in backward_steps(x.sqrt())[0].text


def test_contributions_add_up(stepper):
    steps = [step for step in stepper if step.phase == "backward" and step.before is not None]
    assert [(step.before, step.share, step.total) for step in steps] == [(2, 2, 4), (4, -3, 1)]
    assert "∂f/∂x = 4 + (−3) = 1" in steps[-1].text
    assert "2 + 2 − 3" in stepper.draw(steps[-1]).digraph.source


def test_every_step_has_the_same_layout(stepper):
    def places(index):
        graph = pygraphviz.AGraph(string=stepper.draw(index).render("xdot").decode())
        return graph.graph_attr["bb"], [node.attr["pos"] for node in graph.nodes()]

    assert all(places(index) == places(0) for index in range(len(stepper)))


def test_paths(stepper):
    paths = stepper.paths("x")
    assert sorted(path.share for path in paths) == [-3, 2, 2]
    assert paths.total == 1
    assert "x → q → f:  (−3) · 1 = −3" in str(paths)
    assert "x → q → f" in paths[0].draw().svg()
    with pytest.raises(ValueError, match="no gradient in this graph"):
        stepper.paths("nobody")


def test_paths_of_a_tensor():
    t = Tensor([1.0, 2.0])
    paths = Stepper((t.exp() + 3 * t).sum()).paths(t)
    np.testing.assert_allclose([path.share for path in paths], [np.exp([1, 2]), [3, 3]])


def test_too_many_paths_are_refused():
    y = x = Value(1.0)
    for _ in range(40):
        y = y + y
    with pytest.raises(ValueError, match=f"{2**40:,} paths"):
        Stepper(y).paths(x)


def test_questions():
    x = Value(0.5)
    question = backward_steps(x.tanh())[0].question
    assert "0.786" not in question.prompt
    assert [question.check(x) for x in (0.786, 0.79, -0.786, 0.7)] == [True, True, False, False]
    question = backward_steps(Tensor(np.ones((2, 3))).sum())[0].question
    assert question.index == (0, 0) and question.check(1) and not question.check(-4)


def test_gif(stepper, tmp_path):
    stepper.save(tmp_path / "steps.gif", seconds=0.5)
    with Image.open(tmp_path / "steps.gif") as gif:
        assert (gif.n_frames, gif.info["duration"]) == (len(stepper), 500)


def test_latex(stepper):
    assert r"\frac{\partial f}{\partial q} \cdot \frac{\partial q}{\partial x}" in stepper.latex()
    label = Value(1.0, label=r"\input{x}_%")
    assert r"\textbackslash{}input\{x\}\_\%" in Stepper(label.exp()).latex()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_latex_document_compiles(tmp_path):
    odd, theta = Value(1e-9, label='"a" {b} \\ <c> $&#^_~%'), Value(0.0, label="θ1")
    result = nn.Neuron(2)([odd / 2, theta.sqrt() ** 2]) * (Tensor(np.eye(2)) @ np.ones(2)).max()
    Stepper(result).save(tmp_path / "steps.tex")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "steps.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-1000:]


def test_notebook_output_has_a_picture_a_frame_and_text(stepper):
    bundle = stepper._repr_mimebundle_()
    assert re.findall(r"<(img|iframe|details)", bundle["text/html"]) == ["iframe", "details"]
    assert str(stepper) in bundle["text/html"]
    assert bundle["image/png"].startswith("iVBOR")


def test_bad_input(stepper, tmp_path):
    y = Value(1.0)
    for _ in range(401):
        y = y.sin()
    with pytest.raises(ValueError, match="limit is 400 edges"):
        Stepper(y)
    with pytest.raises(ValueError, match="unknown format"):
        stepper.save(tmp_path / "steps.mp4")
    with pytest.raises(ValueError, match="tracked result"):
        Stepper(y.detach())
    with pytest.raises(ValueError, match="single number"):
        Stepper(Tensor([1.0, 2.0]) * 2)
    with pytest.raises(IndexError, match="no step 99"):
        stepper.draw(99)


def test_nodes_behind_a_dead_relu_keep_their_gradients_beside_an_infinity():
    a, b = Value(-1.0), Value(2.0)
    r = a.relu()
    s, e = r.sqrt(), (r + 1).exp()
    f = 3 * s + b * e
    steps = Stepper(f)
    assert [steps.grads[x] for x in (s, e, r, a)] == [3, 2, np.inf, 0]
    assert steps.grads[b] == pytest.approx(np.e)
    for step in steps:
        if step.phase == "backward":
            assert step.upstream == steps.grads[step.node]
            assert step.source is a or step.share == pytest.approx(step.upstream * step.slope)


def test_a_constant_zero_under_a_root_keeps_its_gradient():
    d = Value(1.0)
    product = d * np.array([0.0, 4.0])
    root = product.sqrt()
    steps = Stepper((3 * root).sum())
    assert steps.grads[root].tolist() == [3, 3]
    assert steps.grads[product].tolist() == [np.inf, 0.75]
    assert steps.grads[d] == 3
    assert "stays the same when the inputs move" in steps[-2].text


def test_a_list_in_place_of_a_node_gets_its_own_remedy():
    a, b = Value(1.0), Value(2.0)
    with pytest.raises(TypeError, match="stack"):
        Stepper([a * b, a + b])
    with pytest.raises(TypeError, match="one node at a time"):
        Stepper(a * b, wrt=[a, b])
