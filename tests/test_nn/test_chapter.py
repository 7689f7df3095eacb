"""The textbook's claims about neurons, initialisation, normalisation and regularisation."""

import itertools

import numpy as np
import pytest

import autograd
import nn
import optim
from autograd import Tensor


def train(model, x, y, optimizer, steps, loss=nn.mse_loss):
    """The loss after so many steps on all rows, or inf if the run blows up."""
    for _ in range(steps):
        optimizer.zero_grad()
        value = loss(model(x), y)
        if not value.item() < 1e6:
            return np.inf
        value.backward()
        optimizer.step()
    return loss(model(x), y).item()


def deep(depth, width, activation, init="default", inputs=None):
    sizes = [inputs or width] + [width] * depth
    pairs = [(nn.Linear(n, m, init=init), activation()) for n, m in itertools.pairwise(sizes)]
    return nn.Sequential(*itertools.chain(*pairs))


@pytest.mark.parametrize(("asked", "lecturer", "labs"), list(itertools.product([0, 1], repeat=3)))
def test_the_exam_neuron(asked, lecturer, labs):
    neuron = nn.Neuron(3, activation=nn.Threshold(0.5), init=lambda shape: [[0.5, -0.5, 0.5]])
    passes = (asked and labs) if lecturer else (asked or labs)
    assert neuron([asked, lecturer, labs]).data == passes


@pytest.mark.parametrize("seed", range(3))
def test_xor_needs_a_hidden_layer(seed):
    autograd.seed(seed)
    x, y = nn.datasets.xor()
    loss, final = nn.binary_cross_entropy_with_logits, []
    for sizes in ([1], [6, 1]):
        model = nn.MLP(2, sizes, activation="tanh").vectorized()
        final.append(train(model, x, y, optim.Adam(model.parameters(), lr=0.1), 150, loss))
    assert final[0] == pytest.approx(np.log(2), abs=1e-4)  # no better than a coin
    assert final[1] < 0.01


def test_the_delta_rule_by_hand_equals_autograd():
    mlp = nn.MLP(3, [4, 2], activation="sigmoid", output_activation="sigmoid")
    w1, b1, w2, b2 = mlp.vectorized().state_dict().values()
    x, expected = np.array([1.0, -0.5, 2.0]), np.array([1.0, 0.0])
    hidden = 1 / (1 + np.exp(-(w1 @ x + b1)))
    out = 1 / (1 + np.exp(-(w2 @ hidden + b2)))
    out_delta = (out - expected) * out * (1 - out)
    hidden_delta = (w2.T @ out_delta) * hidden * (1 - hidden)

    (nn.sse_loss(mlp(x), expected) / 2).backward()
    by_hand = np.outer(hidden_delta, x), np.outer(out_delta, hidden)
    for layer, gradient in zip(mlp.layers, by_hand, strict=True):
        np.testing.assert_allclose([[w.grad for w in n.w] for n in layer.neurons], gradient)


@pytest.mark.parametrize(("init", "distinct"), [(nn.init.constant(0.3), 1), ("default", 4)])
def test_a_constant_start_keeps_neurons_identical(init, distinct):
    model = nn.MLP(2, [4, 1], activation="tanh", init=init).vectorized()
    start = model[0].weight.data.copy()
    train(model, *nn.datasets.moons(40), optim.SGD(model.parameters(), lr=0.1), 50)
    assert np.abs(model[0].weight.data - start).max() > 0.05
    assert len(np.unique(model[0].weight.data.round(12), axis=0)) == distinct


@pytest.mark.parametrize("shape", ["normal", "uniform"])
@pytest.mark.parametrize(
    ("name", "activation", "forward", "backward"),
    [
        ("lecun", nn.Identity, 1, 1 / 3),
        ("xavier", nn.Identity, 3 / 2, 1 / 2),  # these two average to 1
        ("he", nn.ReLU, 1, 1 / 3),
    ],
)
def test_each_initialiser_keeps_the_variance_that_it_should(
    name, activation, forward, backward, shape
):
    random = np.random.default_rng([1, 2])  # no single seed gives the weights these same numbers
    x = Tensor(random.normal(size=(400, 900)))
    out = deep(1, 300, activation, f"{name}_{shape}", inputs=900)(x)
    out.backward(random.normal(size=out.shape))
    assert np.mean(out.data**2) == pytest.approx(forward, rel=0.05)
    assert np.mean(x.grad**2) == pytest.approx(backward, rel=0.05)


def test_uniform_fills_its_range():
    weights = nn.Linear(100, 100, init=nn.init.uniform(0.5)).weight.data
    assert np.abs(weights).max() <= 0.5
    assert weights.var() == pytest.approx(0.5**2 / 3, rel=0.05)


def test_nguyen_widrow_spreads_units_over_the_inputs():
    weight, bias = nn.init.nguyen_widrow((5, 2), low=[10, 3], high=[20, 3])
    np.testing.assert_allclose(np.sort(-bias / weight[:, 0]), [10, 12.5, 15, 17.5, 20])
    assert not weight[:, 1].any()
    lengths = np.linalg.norm(nn.Linear(2, 9, init="nguyen_widrow").weight.data, axis=1)
    np.testing.assert_allclose(lengths, 2 * 0.7 * 3)


@pytest.mark.parametrize("activation", [nn.ReLU, nn.Tanh])
def test_the_default_start_trains_a_deep_stack_and_a_sixth_of_its_variance_does_not(activation):
    x, y = nn.datasets.moons(64, seed=0)
    final = []
    for init in ("default", lambda shape: nn.init.he_uniform(shape) / np.sqrt(6)):
        model = deep(20, 32, activation, init, inputs=2).append(nn.Linear(32, 1, init=init))
        sgd = optim.SGD(model.parameters(), lr=0.005, momentum=0.9)
        final.append(train(model, x, y, sgd, 100, nn.binary_cross_entropy_with_logits))
    assert final[0] < 0.05
    assert final[1] > 0.6


def test_gradients_vanish_through_sigmoids_and_survive_with_relu_or_residuals():
    def surviving_share(model):
        x, seed = np.random.default_rng(1).normal(size=(2, 50, 64))
        model(x := Tensor(x)).backward(seed)
        return x.grad.std() / seed.std()

    assert surviving_share(deep(20, 64, nn.Sigmoid)) < 1e-8
    assert 0.1 < surviving_share(deep(20, 64, nn.ReLU)) < 10
    blocks = [nn.Residual(*deep(1, 64, nn.Sigmoid)) for _ in range(20)]
    assert 0.1 < surviving_share(nn.Sequential(*blocks)) < 10


def test_batch_norm_allows_a_larger_learning_rate():
    x, y = nn.datasets.moons(64, seed=0)

    def learns(norm, lr):
        autograd.seed(0)
        blocks = [(nn.Linear(n, 16, bias=False), norm(), nn.ReLU()) for n in (2, 16, 16, 16)]
        model = nn.Sequential(*itertools.chain(*blocks), nn.Linear(16, 2))
        return train(model, x, y, optim.SGD(model.parameters(), lr=lr), 150, nn.cross_entropy) < 0.3

    assert learns(nn.Identity, 0.1)
    assert not learns(nn.Identity, 3.0)
    assert learns(lambda: nn.BatchNorm1d(16), 3.0)


def test_l1_shrinks_irrelevant_weights_towards_zero():
    random = np.random.default_rng(1)
    x = random.normal(size=(40, 10))
    y = 2 * x[:, 0] + random.normal(0, 0.3, 40)

    def weights(strength):
        def loss(out, y):
            return nn.mse_loss(out, y) + nn.l1_penalty(model, strength)

        model = nn.Linear(10, 1)
        train(model, x, y, optim.SGD(model.parameters(), lr=0.01), 600, loss)
        return np.abs(model.weight.data[0])

    plain, sparse = weights(0), weights(0.3)
    assert sparse[1:].max() < 0.01 < 0.03 < plain[1:].mean()
    assert sparse[0] > 1.7


@pytest.mark.parametrize("p", [0.1, 0.5, 0.8])
def test_dropout_keeps_the_mean(p):
    out = nn.Dropout(p)(np.full(100_000, 3.0))
    assert out.mean() == pytest.approx(3, rel=0.02)
    assert np.mean(out == 0) == pytest.approx(p, abs=0.01)
