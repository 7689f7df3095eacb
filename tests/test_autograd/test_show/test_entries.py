"""The sums behind the entries of a gradient, and the questions about them."""

import re

import numpy as np
import pytest

import autograd
import nn
from autograd import Stepper, Tensor, Value


def step_to(source, result, seed=None):
    seed = np.arange(1.0, result.size + 1).reshape(result.shape) if seed is None else seed
    return [step for step in Stepper(result, seed) if step.source is source][-1]


@pytest.mark.parametrize(
    ("f", "index", "text"),
    [
        (lambda x: x.T, (0, 2), "∂L/∂y[2, 0]"),
        (lambda x: x.tanh(), (1, 0), "∂L/∂y[1, 0] · (1 − y[1, 0]²)"),
        (lambda x: x.mean(axis=1), (1, 2), "∂L/∂y[1] / 3"),
        (lambda x: x + np.zeros((2, 1, 1)), (1, 2), "∂L/∂y[0, 1, 2] + ∂L/∂y[1, 1, 2]"),
        (lambda x: x[[1, 1]], (1, 0), "∂L/∂y[0, 0] + ∂L/∂y[1, 0]"),
        (lambda x: x[[1, 1]], (0, 0), "0"),
        (lambda x: autograd.cumsum(x, 1), (0, 1), "∂L/∂y[0, 2] + ∂L/∂y[0, 1]"),
        (lambda x: x @ np.ones((3, 2)), (1, 2), "∂L/∂y[1, 0] · c1[2, 0] + ∂L/∂y[1, 1] · c1[2, 1]"),
    ],
)
def test_the_textbooks_sums(f, index, text):
    x = Tensor(np.arange(6.0).reshape(2, 3) / 4, label="x")
    entry = step_to(x, f(x).named("y")).entry(*index)
    assert str(entry).splitlines()[0] == f"∂L/∂x{list(index)} += {text}"


def test_a_rule_that_runs_only_on_numbers_still_has_sums():
    def smooth(x):
        return np.convolve(np.asarray(x), [1, -2, 1], "same")

    x = Tensor([1.0, 4.0, 9.0, 16.0])
    y = autograd.primitive("smooth", smooth, lambda g, out, x: smooth(g))(x).named("y")
    entry = step_to(x, y).entry(0)
    assert str(entry).endswith("+= ∂L/∂y[0] · (−2) + ∂L/∂y[1] · 1\n    = 1 · (−2) + 2 · 1 = 0")


def test_a_long_sum_is_shortened_in_print_only():
    b = Tensor([0.0, 0.0], label="b")
    entry = step_to(b, (np.ones((50, 2)) + b).named("y")).entry(-1)
    assert "∂L/∂y[0, 1] + ∂L/∂y[1, 1] + … + ∂L/∂y[49, 1]" in str(entry)
    assert entry.sources == [f"∂L/∂y[{i}, 1]" for i in range(50)]
    assert entry.value == sum(range(2, 101, 2))


def test_equal_numbers_do_not_pass_for_a_pattern():
    x = Tensor(np.ones(5))
    assert step_to(x, x[[0, 1, 3, 2, 4]], np.ones(5)).sums.pattern() is None
    assert step_to(x, x * 2, np.ones(5)).sums.pattern() is not None


def test_bad_entries():
    x, v = Tensor(np.ones((2, 3))), Value(1.0)
    for index in [(2, 0), (0,), ()]:
        with pytest.raises(IndexError, match=r"shape \(2, 3\) has no entry"):
            step_to(x, x * 2).entry(*index)
    with pytest.raises(ValueError, match="between arrays"):
        step_to(v, v * 2, 1.0).entry()


def test_print_shows_every_entry_of_a_small_network(torch):
    model = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 2))
    x, y = np.array([[1.0, 2.0], [-1.0, 0.5], [0.0, 1.0], [2.0, -2.0]]), [0, 1, 1, 0]
    stepper = Stepper(nn.cross_entropy(model(x), y))
    w1, b1, w2, b2 = twins = [torch.tensor(p.data, requires_grad=True) for p in model.parameters()]
    logits = torch.tanh(torch.tensor(x) @ w1.T + b1) @ w2.T + b2
    torch.nn.functional.cross_entropy(logits, torch.tensor(y)).backward()
    printed = re.findall(r"(?<=[\[ ])−?\d[\d.e−]*(?=[,\]])", stepper[-1].text)
    wanted = np.concatenate([twin.grad.ravel() for twin in twins])
    assert [float(x.replace("−", "-")) for x in printed] == pytest.approx(wanted, rel=6e-3)
    assert "…" not in str(stepper)
    first = next(step for step in stepper if step.phase == "backward")
    assert first.text.startswith("∂out/∂v3 += ∂out/∂out · (softmax(v3, axis=1) − target) / 4")
    assert "with softmax(v3, axis=1)[" in first.question.prompt


def test_a_convolution_is_one_box_whose_weights_sum_over_the_image():
    layer, x = nn.Conv2d(1, 1, 2), np.arange(9.0).reshape(1, 1, 3, 3)
    y = layer(x).named("y")
    entry = step_to(layer.weight, y).entry(0, 0, 1, 0)
    assert entry.value == 1 * 3 + 2 * 4 + 3 * 6 + 4 * 7
    assert [name[-5:-1] for name in entry.sources[::2]] == ["1, 0", "1, 1", "2, 0", "2, 1"]
    assert [step.phase for step in Stepper(y.sum())].count("forward") == 2


def test_an_answer_is_judged_by_its_own_size():
    x = Value(1.0)
    question = Stepper(x * 100 + x * -100.5)[-2].question
    assert [question.check(a) for a in (-0.5, "–0.502", "−1/2")] == [True] * 3
    assert [question.check(a) for a in (0.5, 0, -0.4)] == [False] * 3
    with pytest.raises(ValueError, match="an answer is a number"):
        question.check("half")


def test_working_from_the_rounded_numbers_in_the_picture_is_right_too():
    b = Tensor([0.0])
    question = step_to(b, b + np.zeros(2), [1.234, -1.226]).question
    assert question.check(0.008) and question.check(1.23 - 1.23) and not question.check(-0.008)


def test_a_question_gives_the_numbers_that_a_heat_map_does_not():
    b = Tensor([0.0], label="b")
    question = step_to(b, (b + np.zeros(100)).named("y")).question
    assert "with ∂L/∂y[0] = 1,  ∂L/∂y[1] = 2,  (the other 98 terms) = 5047" in question.prompt
    assert "5050" not in question.prompt and question.check(5050)
