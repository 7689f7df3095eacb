import math

import numpy as np
import pandas as pd
import pytest

import autograd
import nn
from autograd import Tensor, Value

ELEMENTWISE = [
    nn.mse_loss,
    nn.sse_loss,
    nn.l1_loss,
    nn.huber_loss,
    nn.hinge_loss,
    nn.binary_cross_entropy_with_logits,
]
both_ways = pytest.mark.parametrize("wrap", [lambda f: f, autograd.jit], ids=["eager", "compiled"])


@pytest.mark.parametrize("loss", ELEMENTWISE)
def test_every_form_of_the_same_numbers_gives_the_same_loss(loss):
    p, y = np.array([0.5, -2.0, 3.0]), np.array([1, 0, 0])
    expected = loss(p, y.astype(float))
    predictions = [Tensor(p), Tensor(p[:, None]), [Value(v) for v in p], [[Value(v)] for v in p]]
    targets = [
        y,
        y[:, None],
        y.tolist(),
        y == 1,
        y.astype("float32"),
        pd.DataFrame(y),
        pd.Series(y),
    ]
    for prediction in predictions:
        for target in targets:
            assert loss(prediction, target).item() == pytest.approx(expected, rel=1e-15)
    singles = [loss(Value(v), t) for v, t in zip(p, y, strict=True)]
    assert {type(single) for single in singles} == {Value}
    assert sum(singles).data == pytest.approx(expected * (1 if loss is nn.sse_loss else 3))


@both_ways
def test_a_column_is_never_broadcast_against_a_flat_target(wrap):
    y = np.array([1.0, 2.0, 3.0])
    assert wrap(lambda p, t: nn.mse_loss(p, t))(y[:, None], y) == 0


@pytest.mark.parametrize("loss", ELEMENTWISE)
@pytest.mark.parametrize(
    "shapes", [((3, 1), (1, 3)), ((3, 2), (3,)), ((3, 3), (3, 1)), ((3,), ()), ((3,), (2,))]
)
def test_other_shapes_are_refused(loss, shapes):
    with pytest.raises(ValueError, match="shape"):
        loss(Tensor(np.ones(shapes[0])), np.ones(shapes[1]))


@both_ways
@pytest.mark.parametrize("label", [-1, 3, 0.5, math.nan])
def test_a_label_out_of_range(wrap, label):
    loss, logits = wrap(lambda z, y: nn.cross_entropy(z, y)), np.zeros((2, 3))
    for _ in range(3):
        assert loss(logits, np.array([0, 2], type(label))) == pytest.approx(math.log(3))
    with pytest.raises(ValueError, match=f"from 0 to 2, but got {label} in row 1"):
        loss(logits, np.array([0, label]))


@both_ways
@pytest.mark.parametrize("zero", [0.0, np.zeros(1)])
def test_binary_cross_entropy_is_smooth_at_zero(wrap, zero):
    slope = autograd.grad(lambda z: nn.binary_cross_entropy_with_logits(z, 0))
    curvature = autograd.grad(lambda z: autograd.sum(slope(z)))
    assert (wrap(slope)(zero), wrap(curvature)(zero)) == (0.5, 0.25)


def test_extreme_logits():
    assert nn.binary_cross_entropy_with_logits([1000, -1000], [0, 0], reduction="sum") == 1000
    assert nn.binary_cross_entropy_with_logits(40.0, 1) == pytest.approx(math.exp(-40), abs=0)
    for target in ([1], [[0, 1, 0]]):
        logits = Tensor([[1000.0, -1000.0, -math.inf]])
        loss = nn.cross_entropy(logits, target)
        loss.backward()
        assert (loss.item(), logits.grad.tolist()) == (2000, [[1, -1, 0]])


def test_cross_entropy_of_one_row_of_values():
    logits = [Value(0.0), Value(math.log(3))]
    loss = nn.cross_entropy(logits, 1)
    loss.backward()
    assert type(loss) is Value
    assert [loss.data, *(z.grad for z in logits)] == pytest.approx([-math.log(0.75), 0.25, -0.25])


def test_huber_is_quadratic_then_linear():
    curvature = autograd.grad(autograd.grad(lambda p: nn.huber_loss(p, 0.0)))
    assert [curvature(p) for p in (0.0, 0.5, 2.0)] == [1, 1, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.mse_loss([], []), "at least one row"),
        (lambda: nn.mse_loss([1], [1], reduction="max"), "reduction"),
        (lambda: nn.mse_loss([1, 2], [1, 2], sample_weight=[1]), "each of 2 rows"),
        (lambda: nn.mse_loss([1, 2], [1, 2], sample_weight=[1, -1]), "-1 in row 1"),
        (lambda: nn.huber_loss([1], [1], delta=0), "delta"),
        (lambda: nn.hinge_loss([1, 1], [1, 2]), "2 in row 1"),
        (lambda: nn.binary_cross_entropy_with_logits([1], [-1]), "from 0 to 1"),
        (lambda: nn.cross_entropy([[1], [2]], [0, 0]), "binary_cross_entropy"),
        (lambda: nn.cross_entropy([[1, 2]], [0, 1, 1]), "need labels"),
        (lambda: nn.cross_entropy([[1, 2]], [[1, 1]]), "add up to 1"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_penalties_agree_on_scalar_and_array_networks():
    mlp = nn.MLP(2, [3, 1])
    weights = np.array([w.data for layer in mlp.layers for n in layer.neurons for w in n.w])
    for model in (mlp, mlp.vectorized()):
        assert nn.l1_penalty(model).item() == pytest.approx(np.abs(weights).sum())
        assert nn.l2_penalty(model, 0.1).item() == pytest.approx(0.1 * weights @ weights)
    assert type(nn.l2_penalty(mlp)) is Value
