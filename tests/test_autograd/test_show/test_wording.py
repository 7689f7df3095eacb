"""What the steps say: a textbook's rules, names that differ, and numbers that come out right."""

import math
import re

import numpy as np
import pytest

import autograd
from autograd import Stepper, Tensor, Value, draw
from nn.layers.images import conv2d
from tests.test_autograd.test_ops.rows import CASES
from tests.test_autograd.test_show.test_every_row import steppers


def rules(f, *shapes, wrt=None):
    rng = np.random.default_rng(0)
    inputs = [Tensor(rng.normal(size=s), label=x) for s, x in zip(shapes, "ab", strict=False)]
    y = f(*inputs)
    moving = None if wrt is None else inputs[wrt]
    stepper = Stepper(y, rng.normal(size=(y if wrt is None else moving).shape), wrt=moving)
    return [x.text.splitlines()[0].split("+= ")[1] for x in stepper if x.receiver is not None]


@pytest.mark.parametrize(
    ("f", "shapes", "wrt", "expected"),
    [
        (np.matmul, [(2, 3), (3,)], None, ["outer(∂L/∂y, b)", "aᵀ @ ∂L/∂y"]),
        (np.matmul, [(2,), (2, 3)], None, ["b @ ∂L/∂y", "outer(a, ∂L/∂y)"]),
        (np.matmul, [(3,), (3,)], None, ["∂L/∂y · b", "∂L/∂y · a"]),
        (autograd.linear, [(3,), (2, 3)], 1, ["a @ (db/dt)ᵀ"]),
        (conv2d, [(1, 1, 4, 4), (1, 1, 2, 2)], 1, ["conv2d(a, db/dt)"]),
        (autograd.softmax, [(3,)], 0, ["y · (da/dt − sum(y · da/dt))"]),
        (np.sum, [(2, 3)], None, ["∂L/∂y · ones(2×3)"]),
        (np.max, [(3,)], None, ["where(a = y, ∂L/∂y, 0)"]),
        (np.prod, [(3,)], None, ["∂L/∂y · y / a"]),
        (np.std, [(3,)], None, ["∂L/∂y · (a − mean(a)) / (3 · y)"]),
        (np.arcsinh, [(3,)], None, ["∂L/∂y / sqrt(a² + 1)"]),
    ],
)
def test_a_rule_is_the_textbooks(f, shapes, wrt, expected):
    assert rules(f, *shapes, wrt=wrt) == expected


def test_no_row_shows_the_inside_of_its_kernel():
    for name, cases in CASES.items():
        for step in (x for case in cases for stepper in steppers(*case) for x in stepper):
            if step.receiver is not None and not step.node.op.moves:
                inside = r"detach|isfinite|isnan|reshape|broadcast_to|scatter|stack|concat|ᵀ\)ᵀ"
                assert not re.search(inside, step.text.split("since")[0]), (name, step.text)


def test_a_short_rule_is_not_shown_where_it_is_false():
    x = Tensor([2.0, 0.0, 2.0])
    assert "/ x" not in Stepper(x.prod())[-2].text
    assert Stepper(x.max())[-2].rule.value.tolist() == [0.5, 0, 0.5]


def test_the_numbers_in_a_step_give_its_result():
    x = Value(5.5)
    y = x.tanh()
    assert "1 − y² = 1 − 0.9999666² = 6.68e−5" in Stepper(y)[-2].text
    assert "1.00001 − 1 = 1e−5" in Stepper(Value(1.00001) - 1)[1].text


def test_a_quiz_takes_the_true_answer_or_that_of_the_shown_numbers():
    question, true = Stepper(Value(5.5).tanh())[-2].question, math.cosh(5.5) ** -2
    assert question.check(true * 1.009) and question.check(0)  # the picture gives 1 − 1²
    assert not any(map(question.check, (true / 2, true * 2, -1e-6)))
    assert Stepper(Value(1.0) / 2)[-2].question.check("0,5")


def test_the_letter_for_a_seed_is_free():
    x, t = Tensor([1.0, 2.0]), Tensor([3.0, 4.0])
    loss = (x * t).named("L")
    assert Stepper(loss, seed=[1, 2])[2].text == "∂J/∂L = [1, 2]"
    assert Stepper(loss, seed=[1, 2], wrt=x)[-1].text == "dL/ds = [3, 8]"


def test_a_scan_numbers_its_inputs_in_order_and_shows_no_copies():
    w, start = Tensor([0.5, 2.0]), Tensor([1.0, 1.0])
    last, _ = autograd.scan(lambda h, x: (w * h + x, None), start, np.arange(6.0).reshape(3, 2))
    loss = last.sum()
    stepper = Stepper(loss)
    forward = "\n".join(step.text for step in stepper if step.phase == "forward")
    assert re.findall(r"c\d", forward) == ["c1", "c2", "c3"]
    assert len(forward.splitlines()) == 7 and not re.search(r"= v\d+</", draw(loss).digraph.source)
    assert stepper.grads[start].tolist() == stepper.paths(start)[0].share.tolist() == [0.125, 8]
    assert Stepper(loss, [1, 0], wrt=start)[-1].text == "dloss/dt = 0.125"
    assert stepper.html() and stepper.worksheet().svg()


def test_a_folded_transformer_has_no_cycle():
    rng = np.random.default_rng(0)

    def dense(rows):
        weights = [[Value(w) for w in row] for row in rng.normal(size=(3, 3))]
        return [[autograd.dot(w, row) for w in weights] for row in rows]

    rows = [[Value(x) for x in row] for row in rng.normal(size=(3, 3))]
    for _ in range(3):
        keys, values, mixed = dense(rows), dense(rows), []
        for query, row in zip(dense(rows), rows, strict=True):
            scores = [(autograd.dot(query, key) / 9).exp() for key in keys]
            shares = [score / sum(scores) for score in scores]
            mixed.append([x + autograd.dot(shares, v) for x, *v in zip(row, *values, strict=True)])
        rows = [[x.tanh() for x in row] for row in dense(mixed)]
    picture = draw(sum(map(sum, rows)))
    edges = set(re.findall(r"(n\d+)\S* -> (n\d+)", picture.digraph.source))
    assert picture.folded and len(edges) > 10
    while sources := {tail for tail, _ in edges} - {head for _, head in edges}:
        edges = {edge for edge in edges if edge[0] not in sources}
    assert not edges
