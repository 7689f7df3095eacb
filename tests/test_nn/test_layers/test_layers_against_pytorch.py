"""Every layer and loss beside PyTorch's: from the same weights, 100 steps, eager and compiled."""

import functools

import numpy as np
import pytest

import autograd
import nn
import optim
from autograd import Tensor, Value

ROWS, STEPS = 12, 100
both_ways = pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])


def twin_residual(torch):
    class Residual(torch.nn.Sequential):
        def forward(self, x):
            return x + super().forward(x)

    return Residual


def twin_dropout(torch):
    class Dropout(torch.nn.Module):
        """Draws the numbers that our generator gives after `seed(1)`."""

        def __init__(self, p):
            super().__init__()
            self.p, self.random = p, np.random.default_rng(1)

        def forward(self, x):
            if not self.training:
                return x
            return x * torch.tensor(self.random.random(x.shape) >= self.p) / (1 - self.p)

    return Dropout


class TorchLayers:
    def __init__(self, torch):
        self.torch, self.Residual, self.Dropout = torch, twin_residual(torch), twin_dropout(torch)

    def __getattr__(self, name):
        return getattr(self.torch.nn, name)


LAYERS = {
    "sigmoid": lambda lib: lib.Sigmoid(),
    "tanh": lambda lib: lib.Tanh(),
    "relu": lambda lib: lib.ReLU(),
    "leaky relu": lambda lib: lib.LeakyReLU(0.2),
    "softplus": lambda lib: lib.Softplus(),
    "gelu": lambda lib: lib.GELU(),
    "gelu by tanh": lambda lib: lib.GELU("tanh"),
    "softmax": lambda lib: lib.Softmax(dim=1),
    "log softmax": lambda lib: lib.LogSoftmax(dim=1),
    "batch norm": lambda lib: lib.BatchNorm1d(5),
    "batch norm, averaged": lambda lib: lib.BatchNorm1d(5, momentum=None, affine=False),
    "layer norm": lambda lib: lib.LayerNorm(5),
    "layer norm, bare": lambda lib: lib.LayerNorm(5, elementwise_affine=False),
    "dropout": lambda lib: lib.Dropout(0.3),
    "residual": lambda lib: lib.Residual(lib.Linear(5, 4), lib.Tanh(), lib.Linear(4, 5)),
}


def pair(torch, layer):
    ours, theirs = (
        lib.Sequential(lib.Linear(4, 5, bias=False), layer(lib), lib.Linear(5, 3))
        for lib in (nn, TorchLayers(torch))
    )
    theirs.double().load_state_dict({k: torch.tensor(v) for k, v in ours.state_dict().items()})
    return ours, theirs


def train_both(torch, models, losses, targets, compiled):
    (ours, theirs), (our_loss, their_loss) = models, losses
    inputs = np.random.default_rng(0).normal(size=(STEPS, ROWS, 4))
    our_sgd = optim.SGD(ours.parameters(), lr=0.01)
    their_sgd = torch.optim.SGD(theirs.parameters(), lr=0.01)

    def step(x, y):
        ours.zero_grad()
        loss = our_loss(ours(x), y)
        loss.backward()
        our_sgd.step()
        return loss

    step = autograd.jit(step) if compiled else step
    autograd.seed(1)
    for x, y in zip(inputs, targets, strict=True):
        their_sgd.zero_grad()
        expected = their_loss(theirs(torch.tensor(x)), torch.tensor(y))
        expected.backward()
        their_sgd.step()
        assert step(x, y).item() == pytest.approx(expected.item(), abs=1e-10)
    assert not compiled or step.eager_reason is None

    assert list(ours.state_dict()) == list(theirs.state_dict())
    for name, array in ours.state_dict().items():
        np.testing.assert_allclose(array, theirs.state_dict()[name], rtol=0, atol=1e-10)
    expected = theirs.eval()(torch.tensor(inputs[0])).detach()
    np.testing.assert_allclose(ours.eval()(inputs[0]).data, expected, rtol=0, atol=1e-10)


def targets_of(kind):
    random = np.random.default_rng(2)
    return {
        "real": 2 * random.normal(size=(STEPS, ROWS, 3)),
        "sign": random.choice([-1.0, 1.0], (STEPS, ROWS, 3)),
        "share": random.random((STEPS, ROWS, 3)),
        "label": random.integers(3, size=(STEPS, ROWS)),
        "probabilities": random.dirichlet(np.ones(3), (STEPS, ROWS)),
    }[kind]


@both_ways
@pytest.mark.parametrize("name", LAYERS)
def test_layer(torch, name, compiled):
    losses = nn.mse_loss, torch.nn.functional.mse_loss
    train_both(torch, pair(torch, LAYERS[name]), losses, targets_of("real"), compiled)


LOSSES = [
    ("mse_loss", {}, "real"),
    ("mse_loss", {"reduction": "sum"}, "real"),
    ("l1_loss", {}, "real"),
    ("huber_loss", {"delta": 0.7}, "real"),
    ("hinge_loss", {}, "sign"),
    ("binary_cross_entropy_with_logits", {}, "share"),
    ("cross_entropy", {}, "label"),
    ("cross_entropy", {"label_smoothing": 0.1}, "label"),
    ("cross_entropy", {}, "probabilities"),
]


def torch_loss(torch, name):
    functional = torch.nn.functional
    if name == "hinge_loss":
        return lambda s, y: functional.margin_ranking_loss(s, torch.zeros_like(s), y, margin=1.0)
    return getattr(functional, name)


@both_ways
@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
@pytest.mark.parametrize(("name", "settings", "kind"), LOSSES)
def test_loss(torch, name, settings, kind, weighted, compiled):
    """PyTorch gets each row as many times as its weight says."""
    repeats = np.arange(ROWS) % 3 if weighted else np.ones(ROWS, int)
    rows = np.repeat(np.arange(ROWS), repeats)
    ours = functools.partial(
        getattr(nn, name), sample_weight=repeats if weighted else None, **settings
    )

    def theirs(out, y):
        return torch_loss(torch, name)(out[rows], y[rows], **settings)

    train_both(torch, pair(torch, LAYERS["tanh"]), (ours, theirs), targets_of(kind), compiled)


@both_ways
@pytest.mark.parametrize(
    ("penalty", "l1", "l2"),
    [(nn.l1_penalty, 1, 0), (nn.l2_penalty, 0, 1), (nn.elastic_net_penalty, 0.5, 0.5)],
)
def test_penalty(torch, penalty, l1, l2, compiled):
    ours, theirs = models = pair(torch, LAYERS["layer norm"])

    def their_loss(out, y):
        sizes = (
            l1 * w.abs().sum() + l2 * (w**2).sum() for w in (theirs[0].weight, theirs[2].weight)
        )
        return torch.nn.functional.mse_loss(out, y) + 0.01 * sum(sizes)

    losses = (lambda out, y: nn.mse_loss(out, y) + penalty(ours, 0.01)), their_loss
    train_both(torch, models, losses, targets_of("real"), compiled)


@both_ways
@pytest.mark.parametrize(("name", "settings", "kind"), LOSSES[::2])
def test_scalar_network(torch, name, settings, kind, compiled):
    mlp = nn.MLP(4, [2, 3], activation="tanh")
    theirs = torch.nn.Sequential(torch.nn.Linear(4, 2), torch.nn.Tanh(), torch.nn.Linear(2, 3))
    state = {k: torch.tensor(v) for k, v in mlp.vectorized().state_dict().items()}
    theirs.double().load_state_dict(state)

    def gradient(x, y):
        mlp.zero_grad()
        loss = getattr(nn, name)([mlp(row) for row in x], y, **settings)
        loss.backward()
        return loss

    gradient = autograd.jit(gradient) if compiled else gradient
    for x, y in zip(
        np.random.default_rng(0).normal(size=(3, 4, 4)), targets_of(kind), strict=False
    ):
        theirs.zero_grad()
        expected = torch_loss(torch, name)(theirs(torch.tensor(x)), torch.tensor(y[:4]), **settings)
        expected.backward()
        loss = gradient(x, y[:4])
        assert type(loss) is Value
        assert loss.data == pytest.approx(expected.item(), abs=1e-10)
        grads = [[w.grad for w in neuron.w] for neuron in mlp.layers[0].neurons]
        np.testing.assert_allclose(grads, theirs[0].weight.grad, rtol=0, atol=1e-10)
    assert not compiled or gradient.eager_reason is None


@pytest.mark.parametrize(
    "layer", [lambda lib: lib.BatchNorm1d(3), lambda lib: lib.LayerNorm([3, 4])]
)
def test_normalising_three_axes(torch, layer):
    ours, theirs = layer(nn), layer(torch.nn).double()
    data, seed = np.random.default_rng(0).normal(size=(2, 5, 3, 4))
    for training in (True, False):
        x, x_torch = Tensor(data), torch.tensor(data, requires_grad=True)
        out, expected = ours.train(training)(x), theirs.train(training)(x_torch)
        out.backward(seed)
        expected.backward(torch.tensor(seed))
        np.testing.assert_allclose(out.data, expected.detach(), atol=1e-12)
        np.testing.assert_allclose(x.grad, x_torch.grad, atol=1e-12)


@both_ways
def test_threshold_passes_no_gradient(torch, compiled):
    x = np.array([0.4, 0.5, 0.6])
    f = autograd.value_and_grad(lambda x: (nn.Threshold(0.5)(x) * [1, 2, 4]).sum())
    value, grad = (autograd.jit(f) if compiled else f)(x)
    steps = torch.heaviside(torch.tensor(x) - 0.5, torch.ones(1).double())
    assert value == steps.numpy() @ [1, 2, 4]
    assert grad.tolist() == [0, 0, 0]
