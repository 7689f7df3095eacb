"""Class weights, sample weights and ignored labels mean the same at any batch size."""

import functools

import numpy as np
import pytest

import autograd
import nn
import optim

RNG = np.random.default_rng(0)
X, LABELS = RNG.normal(size=(90, 2)), np.arange(90) % 3
IGNORING = np.where(RNG.random(90) < 0.7, -100, LABELS)
TARGETS, WEIGHTS = RNG.normal(size=(90, 3)), RNG.exponential(size=90)
PADDED = np.where(np.arange(4) <= RNG.integers(0, 4, (90, 1)), RNG.integers(1, 3, (90, 4)), 0)


def masked_mean(output, y):
    return ((output - y) ** 2 * (y > 0)).sum() / max((y > 0).sum(), 1)


def flattening(output, y):
    return nn.cross_entropy(output.reshape(-1, 3), y.reshape(-1), ignore_index=0)


CASES = {
    "class weights": (nn.CrossEntropyLoss([2, 1, 3]), LABELS, None),
    "a class of weight 0": (nn.NLLLoss([0, 1, 30]), LABELS, None),
    "ignored labels": (nn.cross_entropy, IGNORING, None),
    "only the last labels": (nn.cross_entropy, np.where(np.arange(90) < 70, -100, LABELS), None),
    "all three": (nn.CrossEntropyLoss([9, 1, 3], label_smoothing=0.1), IGNORING, WEIGHTS),
    "a partial": (functools.partial(nn.cross_entropy, weight=[9, 1, 3]), LABELS, None),
    "a lambda": (lambda z, y: 2 * nn.cross_entropy(z, y, weight=[9, 1, 3]), LABELS, None),
    "padding": (nn.CrossEntropyLoss(ignore_index=0), PADDED, None),
    "flattened padding": (flattening, PADDED, None),
    "sample weights": (nn.huber_loss, TARGETS, WEIGHTS),
    "an own mask": (masked_mean, TARGETS, None),
    "an own plain mean": (lambda z, y: ((z - y) ** 2 * (y > 0)).mean(), TARGETS, None),
}


@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", CASES)
def test_an_epoch_of_small_steps_adds_up_to_the_loss_and_gradient_of_all_rows(name, dtype, compile):
    loss, y, weights = CASES[name]
    x = np.stack([X] * 4, axis=1) if y is PADDED else X
    model = nn.Linear(2, 3, init="zeros").astype(dtype)
    whole = loss(model(x), y, **({} if weights is None else {"sample_weight": weights}))
    whole.backward()
    slope, rate = model.weight.grad.copy(), 1e-9
    opt = optim.SGD(model.parameters(), lr=rate)
    settings = {"sample_weight": weights, "compile": compile, "progress": False}
    history = nn.fit(model, x, y, opt, loss, epochs=2, batch_size=3, **settings)
    np.testing.assert_allclose(-model.weight.data / (60 * rate), slope, atol=1e-5)
    np.testing.assert_allclose(history.loss, whole.item(), atol=1e-5)


@pytest.mark.parametrize("extra", [0, 1e-4])
def test_a_rare_class_keeps_its_weight(extra):
    def loss(z, y):
        return nn.cross_entropy(z, y, weight=[1, 99]) + extra * (z**2).mean()

    autograd.seed(0)
    model, y = nn.Linear(1, 2), 1 * (np.arange(2000) % 100 == 50)
    nn.fit(model, np.zeros(2000), y, loss=loss, epochs=30, progress=False)
    assert nn.predict(nn.Sequential(model, nn.Softmax()), [0])[0, 1] == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize(
    "loss",
    [
        lambda z, y: nn.mse_loss(z, y) ** 0.5,
        lambda z, y: ((z - y) ** 2 * (y > 0)).sum(),
        lambda z, y: ((z - y) ** 2).sum() / (abs(z - y) > 0.2).sum(),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_loss_that_is_no_mean_over_rows_is_taken_as_it_stands(loss):
    model = nn.Linear(2, 3, init="zeros")
    batches = [loss(np.zeros((3, 3)), y) for y in np.split(TARGETS, 30)]
    opt = optim.SGD(model.parameters(), lr=1e-12)
    history = nn.fit(model, X, TARGETS, opt, loss, 1, 3, shuffle=False, progress=False)
    assert history.loss[0] == pytest.approx(np.mean(batches))


@pytest.mark.parametrize(
    "loss, y",
    [
        (lambda z, y: nn.mse_loss(z, y) / (y.var() + 0.1), TARGETS),
        (lambda z, y: nn.cross_entropy(z, y, weight=[1, 1, 99]) + ((z - 2) ** 2).mean(), LABELS),
    ],
)
@pytest.mark.parametrize("in_pieces", [False, True])
def test_batches_that_no_factor_can_balance_are_named(loss, y, in_pieces, monkeypatch):
    if in_pieces:  # as very large batches are taken
        monkeypatch.setattr("nn.training.pieces.LARGE_BATCH", 0)
        monkeypatch.setattr("nn.training.pieces.CHUNK_ROWS", 8)
    with pytest.warns(nn.TrainingWarning, match="differ from batch to batch"):
        nn.fit(nn.Linear(2, 3, init="zeros"), X, y, loss=loss, epochs=1, progress=False)


@pytest.mark.parametrize("method", [optim.LBFGS, optim.LevenbergMarquardt])
def test_the_history_of_a_second_order_method_weighs_its_batches(method):
    # With x = 0 and no bias nothing can be learnt, so each batch keeps its first loss.
    model = nn.Linear(2, 3, bias=False)
    settings = {"epochs": 1, "batch_size": 7, "sample_weight": WEIGHTS, "progress": False}
    history = nn.fit(model, 0 * X, TARGETS, method(model.parameters()), **settings)
    assert history.loss[0] == pytest.approx(np.average((TARGETS**2).mean(1), weights=WEIGHTS))


def test_accuracy_ignores_the_labels_that_the_loss_does():
    model, loss = nn.Linear(2, 3), nn.CrossEntropyLoss(ignore_index=0)
    history = nn.fit(model, X, LABELS, loss=loss, epochs=5, metrics=nn.accuracy, progress=False)
    hits = nn.predict(model, X).argmax(axis=1) == LABELS
    assert history["accuracy"][-1] == pytest.approx(hits[LABELS != 0].mean())


def test_a_sum_of_means_trains_as_in_a_pytorch_loop():
    torch = pytest.importorskip("torch")

    def loss(z, y, entropy=nn.cross_entropy, weight=(1, 1, 99)):
        return entropy(z, y, weight=weight) + ((z - 2) ** 2).mean()

    model = nn.Linear(2, 3, bias=False, init="zeros")
    opt = optim.SGD(model.parameters(), lr=0.1)
    with pytest.warns(nn.TrainingWarning, match="differ from batch to batch"):
        nn.fit(model, X, LABELS, opt, loss, 1, 2, shuffle=False, progress=False)
    w = torch.zeros(3, 2, dtype=float, requires_grad=True)
    weight = torch.tensor([1, 1, 99], dtype=float)
    for x, y in zip(torch.tensor(X).split(2), torch.tensor(LABELS).split(2), strict=True):
        batch = loss(x @ w.T, y, torch.nn.functional.cross_entropy, weight)
        w = w - 0.1 * torch.autograd.grad(batch, w)[0]
    np.testing.assert_allclose(model.weight.data, w.detach().numpy())
