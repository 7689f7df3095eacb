"""What beginners write gets the answer that they mean, or words that lead to it."""

import numpy as np
import pytest

import nn
import optim

X, Y = nn.datasets.moons(20, seed=0)


def fit(model, x=X, y=Y, **options):
    return nn.fit(model, x, y, epochs=1, progress=False, compile=False, **options)


def test_accuracy_reads_probabilities_scores_and_labels():
    assert nn.accuracy([0.1, 0.4, 0.9, 0.8], [0, 0, 1, 1]) == 1
    assert nn.accuracy([0.1, 0.4, 0.9, 0.8], [0, 0, 1, 1], threshold=0) == 0.5
    assert nn.accuracy([-0.1, 0.4], [0, 1]) == 1
    assert nn.accuracy([0.1, 0.4], [-1, 1]) == 0.5
    assert nn.accuracy([0, 1, 2, 2], [0, 1, 2, 1]) == 0.75
    assert nn.accuracy([0, 2, 1, 0], [0, 1, 1, 0]) == 0.75


@pytest.mark.parametrize(
    ("loss", "x", "y"),
    [
        (nn.mse_loss, [-0.1, 0.3, 0.7, 1.2], [0, 0, 1, 1]),
        (nn.MSELoss(), [-0.1, 0.3, 0.7, 1.2], [0, 0, 1, 1]),
        (nn.mse_loss, [-0.1, 0.3, 0.7, 1.2], [-1, 1, 1, 1]),
        (nn.BCEWithLogitsLoss(), [0.0, 0.3, 0.4, 0.9], [0, 1, 1, 1]),
    ],
)
def test_in_fit_the_loss_says_where_a_single_output_changes_class(loss, x, y):
    line = nn.Linear(1, 1, bias=False, init=nn.init.constant(1.0))
    still = optim.SGD(line.parameters(), lr=1e-9)
    assert fit(line, x, y, optimizer=still, loss=loss, metrics=nn.accuracy)["accuracy"] == [1]


@pytest.mark.parametrize(
    ("width", "last", "loss", "remedy"),
    [
        (2, nn.Softmax(), nn.cross_entropy, "leave the softmax out"),
        (2, nn.Softmax(), nn.NLLLoss(), "LogSoftmax"),
        (1, nn.Sigmoid(), nn.BCEWithLogitsLoss(), "leave the sigmoid out"),
    ],
)
def test_squashing_twice_is_pointed_out(width, last, loss, remedy):
    with pytest.warns(nn.TrainingWarning, match=remedy):
        fit(nn.Sequential(nn.Linear(2, width), last), loss=loss)


@pytest.mark.filterwarnings("error")
def test_squashing_once_is_not():
    assert fit(nn.Sequential(nn.Linear(2, 1), nn.Sigmoid()), loss=nn.BCELoss()).epochs == 1
    assert fit(nn.Sequential(nn.Linear(2, 2), nn.LogSoftmax()), loss=nn.nll_loss).epochs == 1


class Forgetful(nn.Linear):
    def forward(self, x):
        super().forward(x)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: fit(Forgetful(2, 1)), "returned None; end its forward with a return"),
        (lambda: fit(Forgetful), r"write Forgetful\(...\) with its brackets"),
        (lambda: fit(nn.Linear(2, 1), metrics="accuracy"), "nn.accuracy, not 'accuracy'"),
        (lambda: fit(nn.Linear(2, 2)), "For class labels, use nn.cross_entropy"),
        (lambda: nn.predict(nn.Linear(2, 3), [1.0, 2.0]), r"single sample as \[x\]"),
        (lambda: nn.predict(X, nn.Linear(2, 3)), "an nn.Module and then x"),
        (lambda: nn.Linear(72, 2)(np.ones((5, 2, 6, 6))), "Flatten.* a row of 72"),
        (lambda: fit(nn.Conv2d(1, 2, 3), np.ones((20, 8, 8))), r"of shape \(20, 8, 8\)"),
    ],
)
def test_the_error_names_the_remedy(mistake, words):
    with pytest.raises((TypeError, ValueError), match=words):
        mistake()


@pytest.mark.parametrize("batch_size", [5, "full"])
@pytest.mark.parametrize(
    ("width", "y", "loss"),
    [
        (1, X[:, 0], lambda out, y: ((out - y) ** 2).mean()),
        (1, X[:, 0], lambda out, y: ((out.squeeze() - y) ** 2).mean()),
        (1, X[:, 0], lambda out, y: (nn.mse_loss(out, y) + ((out[:, 0] - y) ** 2).mean()) / 2),
        (2, X[:, :1], lambda out, y: ((out[:, :1] - y) ** 2).mean()),
        (2, X[:, :1], lambda out, y: ((out[:, 0] - y) ** 2).mean()),
    ],
)
def test_an_own_loss_or_metric_meets_each_output_with_its_own_target(width, y, loss, batch_size):
    model = nn.Linear(2, width)
    errors = X @ model.weight.data[0] + model.bias.data[0] - X[:, 0]
    before = model.weight.data[0].copy()
    metrics = {
        "flat": lambda out, y: abs(out[:, 0] - y).mean(),
        "column": lambda out, y: abs(out[:, :1] - y).mean(),
    }
    options = {"loss": loss, "metrics": metrics, "batch_size": batch_size, "validation": (X, y)}
    history = fit(model, X, y, optimizer=optim.SGD(model.parameters(), lr=1e-8), **options)
    assert np.allclose([history.loss, history.val_loss], np.mean(errors**2))
    assert np.allclose([history["flat"], history["val_column"]], np.mean(abs(errors)))
    steps = 4 if batch_size == 5 else 1
    assert np.allclose((before - model.weight.data[0]) / 1e-8, steps * errors @ X / 10, atol=1e-5)
