"""`fit`: equal to a loop written by hand, repeatable, and safe under bad input and overflow."""

import copy
import functools
import signal
import subprocess
import sys
import tracemalloc
import warnings

import numpy as np
import pytest

import autograd
import nn
import optim
from autograd.jit import policy
from nn.training import gradient as train_gradient
from nn.training import pieces as train_pieces
from nn.training.gradient import GradientRun

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(50, 3))
Y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2]
LABELS = (X[:, 0] > 0) + (X[:, 1] > 0) * 1
fit = functools.partial(nn.fit, progress=False)


def network(*middle, outputs=1):
    autograd.seed(1)
    return nn.Sequential(nn.Linear(3, 8), *middle, nn.Tanh(), nn.Linear(8, outputs))


def weights(model):
    return np.concatenate(list(model.state_dict().values()), axis=None)


@pytest.fixture
def runs(monkeypatch):
    """The gradient runs that `fit` makes."""
    made, original = [], GradientRun.__init__
    monkeypatch.setattr(GradientRun, "__init__", lambda *a: made.append(a[0]) or original(*a))
    return made


@pytest.mark.parametrize("batch_size", [1, 8, "full"])
def test_fit_equals_a_pytorch_loop(torch, runs, batch_size):
    model = network()
    twin = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1))
    twin.double().load_state_dict({k: torch.tensor(v) for k, v in model.state_dict().items()})
    opt, oracle = optim.Adam(model.parameters(), 0.01), torch.optim.Adam(twin.parameters(), 0.01)
    schedule = torch.optim.lr_scheduler.ExponentialLR(oracle, 0.9)
    history = fit(
        model,
        X,
        Y,
        optimizer=opt,
        epochs=5,
        batch_size=batch_size,
        shuffle=False,
        penalty=lambda model: nn.l2_penalty(model, 0.01),
        schedule=optim.ExponentialLR(opt, 0.9),
        max_grad_norm=0.5,
    )
    size, losses = 50 if batch_size == "full" else batch_size, np.zeros(5)
    for epoch in range(5):
        for x, y in zip(torch.tensor(X).split(size), torch.tensor(Y).split(size), strict=True):
            oracle.zero_grad()
            loss = ((twin(x)[:, 0] - y) ** 2).mean()
            loss = loss + 0.01 * sum((layer.weight**2).sum() for layer in twin[::2])
            loss.backward()
            torch.nn.utils.clip_grad_norm_(twin.parameters(), 0.5)
            oracle.step()
            losses[epoch] += loss.item() * len(x) / 50
        schedule.step()
    np.testing.assert_allclose(weights(model), weights(twin), rtol=0, atol=1e-10)
    np.testing.assert_allclose(history.loss, losses, rtol=1e-10)
    np.testing.assert_allclose(history["lr"], 0.01 * 0.9 ** np.arange(5))
    assert runs[0].compiled.eager_reason is None
    assert history.status == "finished" and not model.training


@pytest.mark.parametrize("batch_size", [7, 50])  # 7 leaves one row over
def test_dropout_and_batch_statistics_equal_a_loop_by_hand(runs, batch_size):
    model = network(nn.BatchNorm1d(8), nn.Dropout(0.3), outputs=3)
    twin = copy.deepcopy(model)
    opt = optim.SGD(model.parameters(), 0.05, 0.9)
    fit(model, X, LABELS, opt, nn.cross_entropy, epochs=12, batch_size=batch_size, seed=3)
    autograd.seed(3)
    opt = optim.SGD(twin.parameters(), 0.05, 0.9)
    for _ in range(12):
        for x, y in nn.data.batches(X, LABELS, batch_size=batch_size, shuffle=batch_size < 50):
            opt.zero_grad()
            nn.cross_entropy(twin(x), y).backward()
            opt.step()
    np.testing.assert_allclose(weights(model), weights(twin), rtol=0, atol=1e-10)
    assert runs[0].compiled.eager_reason is None


def test_a_seed_repeats_a_run_exactly_however_it_is_sliced(monkeypatch):
    def train(seed):
        model = network(nn.Dropout(0.3))
        settings = {"augment": nn.augment.noise(0.1), "validation": 0.2, "batch_size": 4}
        history = fit(model, X, Y, epochs=4, seed=seed, **settings)
        return [*weights(model), *history.loss, *history.val_loss], autograd.random.uniform()

    first, other = train(5), train(6)
    monkeypatch.setattr(train_gradient, "STRETCH_SECONDS", 0.0)
    assert train(5) == first
    assert other[0] != first[0] and other[1] == first[1]  # the generator goes on as if unused


@pytest.mark.parametrize("shuffle", [False, True])
def test_epochs_chained_into_one_call_equal_separate_ones(runs, shuffle):
    def train(**watching):
        model = network()
        history = fit(model, X, Y, epochs=700, batch_size=10, shuffle=shuffle, **watching)
        return [*weights(model), *history.loss, autograd.random.uniform()]

    assert train() == train(callbacks=lambda history: None)
    assert 1 < runs[0].batches.most_epochs < 699


def test_a_resumed_run_equals_an_unbroken_one_exactly():
    def train(*parts):
        model = network(nn.Dropout(0.3))
        opt = optim.Adam(model.parameters())
        for epochs in parts:
            fit(model, X, Y, opt, epochs=epochs, batch_size=10)
        return weights(model).tolist()

    assert train(2, 3) == train(5)


def test_every_form_of_the_data_gives_the_same_result():
    pandas = pytest.importorskip("pandas")
    x, y = np.round(3 * X), np.round(3 * Y)

    def train(x, y, loss=nn.mse_loss):
        model = network()
        fit(model, x, y, loss=loss, epochs=2, compile=False)
        return weights(model)

    expected = train(x, y)
    for form in [
        (x.tolist(), y.tolist()),
        (x.astype(int), y.astype(np.int8)),
        (x.astype(np.float32), y.astype(np.float32)[:, None]),
        (pandas.DataFrame(x), pandas.Series(y)),
        (np.asfortranarray(x), pandas.DataFrame({"y": y})),
        (autograd.Tensor(x), autograd.Tensor(y)),
        (x, y, lambda out, y: ((out - y) ** 2).mean()),  # would broadcast a flat y
    ]:
        np.testing.assert_allclose(train(*form), expected, rtol=0, atol=1e-14)


def test_scalar_models_train_like_their_array_twins(runs):
    mlp = nn.MLP(3, [4, 1], activation="tanh")
    twin = mlp.vectorized()
    for model in (mlp, twin):
        fit(model, X, Y, epochs=5, batch_size=10, seed=0)
    np.testing.assert_allclose(nn.predict(mlp, X), nn.predict(twin, X), atol=1e-10)
    assert runs[0].compiled.eager_reason is None
    neuron = nn.Neuron(1, nonlin=False)
    fit(neuron, [0, 1, 2], [1, 3, 5], optim.LevenbergMarquardt(neuron.parameters()))
    assert (neuron.w[0].data, neuron.b.data) == pytest.approx((2, 1))


@pytest.mark.parametrize("loss", [nn.mse_loss, nn.sse_loss])
@pytest.mark.parametrize("batch_size", [1, 2, 4])
def test_sample_weights_count_in_batches_of_any_size(runs, loss, batch_size):
    model, y, repeats = nn.Linear(1, 1), [0, 0, 1, 1], [1, 1, 4, 4]
    opt = optim.SGD(model.parameters(), 0.001)
    settings = {"epochs": 4000, "batch_size": batch_size, "sample_weight": repeats}
    fit(model, np.zeros(4), y, opt, loss, **settings)
    assert model.bias.item() == pytest.approx(np.average(y, weights=repeats), abs=0.01)
    assert runs[0].compiled.eager_reason is None


def test_float32_and_frozen_layers_stay_so():
    model = network().astype("float32")
    before = model[0].freeze().weight.data
    history = fit(model, X, Y, epochs=20)
    assert model.dtype == np.float32 and (model[0].weight.data == before).all()
    assert history.loss[-1] < history.loss[0]


def test_early_stopping_restores_the_best_weights():
    model, seen = network(nn.BatchNorm1d(8)), []
    noise = np.random.default_rng(1).normal(size=50)
    history = fit(
        model,
        X[:25],
        (X[:, 0] + noise)[:25],
        epochs=1000,
        validation=(X[25:], (X[:, 0] + noise)[25:]),
        patience=7,
        callbacks=lambda _: seen.append(weights(model)),
    )
    best = int(np.argmin(history.val_loss))
    assert history.status == "stopped" and history.best_epoch == best + 1 == history.epochs - 7
    assert weights(model).tolist() == seen[best].tolist()
    error = nn.predict(model, X[25:])[:, 0] - (X[:, 0] + noise)[25:]
    assert np.mean(error**2) == pytest.approx(history.val_loss[best])


def test_callbacks_see_gradients_keep_curves_and_stop_the_run():
    model = network(outputs=3)

    def watch(history):
        history.add(slope=np.abs(model[0].weight.grad).max())
        return history["accuracy"][-1] > 0.9

    history = fit(
        model, X, LABELS, loss=nn.cross_entropy, epochs=500, metrics=nn.accuracy, callbacks=[watch]
    )
    assert history.status == "stopped" and min(history["slope"]) > 0
    assert max(history["accuracy"][:-1]) <= 0.9
    assert history["accuracy"][-1] == np.mean(nn.predict(model, X).argmax(1) == LABELS) > 0.9


def test_a_loss_that_cannot_be_compiled_runs_once_a_step():
    seen = []

    def loss(output, y):
        seen.append(len(y))
        return nn.mse_loss(output, y)

    fit(network(), X, Y, loss=loss, epochs=2, batch_size=20)
    assert seen[seen.index(20) :] == [20, 20, 10] * 2  # after the checks of the loss


def test_the_progress_bar_shows_epochs_and_loss(capsys):
    history = nn.fit(network(), X, Y, epochs=3, compile=False)
    shown = capsys.readouterr().err
    assert "3/3" in shown and f"loss {history.loss[-1]:.4g}" in shown
    fit(network(), X, Y, epochs=3, compile=False)
    assert capsys.readouterr() == ("", "")


FULL_BATCH = ["QuickProp", "DeltaBarDelta", "Rprop", "Newton", "DFP", "BFGS", "LBFGS"]


@pytest.mark.parametrize("name", [*FULL_BATCH, "LevenbergMarquardt"])
def test_full_batch_methods_reach_the_weighted_least_squares_solution(name):
    model, repeats = nn.Linear(3, 1), np.arange(50) % 3
    opt = getattr(optim, name)(model.parameters())
    history = fit(model, X, Y, opt, epochs=300, sample_weight=repeats)
    design = np.repeat(np.column_stack([X, np.ones(50)]), repeats, 0)
    solution, (squares,), *_ = np.linalg.lstsq(design, np.repeat(Y, repeats))
    np.testing.assert_allclose(weights(model), solution, atol=1e-5)
    assert history.loss[-1] == pytest.approx(squares / repeats.sum())
    assert history.status == ("finished" if opt.needs == "gradient" else "converged")


@pytest.mark.parametrize("name", ["LBFGS", "LevenbergMarquardt"])
@pytest.mark.parametrize("loss", [nn.mse_loss, nn.sse_loss])
def test_closure_methods_report_the_loss_that_was_asked_for(name, loss):
    model, y = network(outputs=2), np.column_stack([Y, -Y])
    opt = getattr(optim, name)(model.parameters())
    history = fit(model, X, y, opt, loss, epochs=3, validation=(X, y))
    np.testing.assert_allclose(history.loss, history.val_loss)
    assert history.loss[-1] == pytest.approx(loss(model(X), y).item())
    assert fit(model, X, y, opt, loss, epochs=2, batch_size=25).epochs == 2


def test_networks_of_any_topology_train_but_a_sequence_is_not_taken_for_rows():
    synapses = [("a", "h"), ("h", "out"), ("a", "out")]
    net = nn.Network({"h": "tanh", "out": "linear"}, ["a"], ["out"], synapses)
    history = fit(net, X[:, 0], np.tanh(X[:, 0]) / 4 + 0.5)
    assert history.loss[-1] < history.loss[0] / 5
    with pytest.raises(ValueError, match="sequences, steps, inputs"):
        fit(
            nn.Network(
                {"h": "tanh", "out": "linear"},
                ["a"],
                ["out"],
                [*synapses, ("h", "h")],
                recurrent=True,
            ),
            X[:, 0],
            Y,
        )


def spoiled(array, at, value):
    array = np.array(array, float)
    array[at] = value
    return array


def least_squares(model):
    return optim.LevenbergMarquardt(model.parameters())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": spoiled(X, (41, 2), np.nan)}, "x has NaN in row 41, column 2"),
        ({"y": spoiled(LABELS, 49, np.inf)}, "y has inf in row 49"),
        ({"y": spoiled(LABELS, 49, 3)}, "from 0 to 2, but got 3 in row 49"),
        ({"y": LABELS[:-1]}, "50 rows, but y has 49"),
        ({"x": np.empty((0, 3)), "y": []}, "no rows"),
        ({"x": X[:, :2]}, "rows of 3 features"),
        ({"loss": nn.mse_loss}, "one target for each"),
        ({"loss": functools.partial(nn.cross_entropy, reduction="none")}, "must be one number"),
        ({"loss": "mse"}, "loss takes a function"),
        ({"loss": lambda out, y: 1.0}, "does not depend on the model's output"),
        ({"validation": (X, spoiled(LABELS, 3, -1))}, "in the validation data: .* row 3"),
        ({"validation": 20}, "validation must be"),
        ({"patience": 3}, "pass validation"),
        ({"epochs": 2.5}, "epochs must be"),
        ({"batch_size": 0}, "batch_size must be"),
        ({"batch_size": 1}, "at least 2 rows"),
        ({"sample_weight": -np.ones(50)}, "negative"),
        ({"penalty": 0.01}, "penalty takes a function"),
        ({"augment": lambda x: x[:, :2]}, "must keep the shape"),
        ({"metrics": ["accuracy"]}, "metrics takes a function"),
        ({"metrics": lambda out, y: out}, "a metric must give one number"),
        ({"max_grad_norm": -1}, "max_grad_norm must be"),
        ({"optimizer": optim.Adam}, "must be an object"),
        ({"optimizer": optim.Adam(network().parameters())}, "no trainable parameter of this"),
        ({"schedule": optim.StepLR(optim.SGD(network().parameters()), 1)}, "made from the opt"),
        ({"optimizer": least_squares}, "not known to be a sum of squares"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(changes, message):
    model = network(nn.BatchNorm1d(8), outputs=3)
    before = weights(model)
    settings = {"x": X, "y": LABELS, "loss": nn.cross_entropy, "batch_size": 8} | changes
    if settings.get("optimizer") is least_squares:
        settings["optimizer"] = least_squares(model)
    with pytest.raises((ValueError, TypeError), match=message):
        fit(model, **settings)
    assert (weights(model) == before).all() and model.training


@pytest.mark.parametrize("seconds", [0.0, 0.1])
@pytest.mark.parametrize("batch_size", [10, 50])
def test_divergence_keeps_the_last_weights_with_a_finite_loss(monkeypatch, batch_size, seconds):
    monkeypatch.setattr(train_gradient, "STRETCH_SECONDS", seconds)
    model = nn.Linear(3, 1)
    twin = copy.deepcopy(model)
    with pytest.warns(nn.TrainingWarning, match=r"(?s)diverged.*mse"):
        opt = optim.SGD(model.parameters(), 1e6)
        history = fit(model, X, Y, opt, batch_size=batch_size, shuffle=False)

    opt, visited = optim.SGD(twin.parameters(), 1e6), []
    for x, y in list(nn.data.batches(X, Y, batch_size=batch_size, shuffle=False)) * 100:
        if not np.isfinite(nn.mse_loss(twin(x), y).item()):
            break
        visited.append(weights(twin))
        opt.step(functools.partial(lambda x, y: nn.mse_loss(twin(x), y), x, y))
    np.testing.assert_allclose(weights(model), visited[-1], rtol=1e-9)
    assert history.status == "diverged" and np.isfinite(history.loss).all()
    assert history.epochs == len(visited) * batch_size // 50


@pytest.mark.parametrize("method", [optim.SGD, optim.LBFGS])
def test_an_overflow_names_its_op_and_spares_the_running_statistics(method):
    model = nn.Sequential(nn.Lambda(np.exp), nn.BatchNorm1d(3), nn.Linear(3, 1))
    before = weights(model)
    with pytest.warns(nn.TrainingWarning, match="exp"):
        history = fit(model, spoiled(X, (7, 1), 800), Y, method(model.parameters()), batch_size=50)
    assert history.epochs == 0 and (weights(model) == before).all()


INTERRUPTED = """
import numpy as np, nn, signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
x = np.linspace(-1, 1, 200)
model = nn.Sequential(nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, 1))
nn.fit(model, x, x * x, epochs=10, batch_size="full", progress=False)
before = nn.mse_loss(model(x[:, None]), x * x).item()
threading.Timer(1.0, print, ["training"], {"flush": True}).start()
history = nn.fit(model, x, x * x, epochs=10**9, batch_size="full", progress=False)
print(history.status, nn.mse_loss(model(x[:, None]), x * x).item() < before, model.training)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_ends_a_compiled_run_with_a_usable_model(request):
    command, pipe = [sys.executable, "-c", INTERRUPTED], subprocess.PIPE
    options = {"stdout": pipe, "stderr": pipe, "text": True, "cwd": request.config.rootpath}
    with subprocess.Popen(command, **options) as child:
        try:
            assert child.stdout.readline() == "training\n"
            child.send_signal(signal.SIGINT)
            out, err = child.communicate(timeout=60)
        finally:
            child.kill()
    assert out == "interrupted True False\n" and "TrainingWarning: interrupted" in err


@pytest.mark.parametrize("method", [optim.Rprop, optim.LBFGS])
@pytest.mark.parametrize("scalar", [False, True])
def test_a_huge_batch_in_pieces_equals_the_whole(monkeypatch, method, scalar):
    x = np.random.default_rng(0).normal(size=(20_000, 3))

    def train():
        autograd.seed(0)
        model = nn.MLP(3, [4, 1], activation="tanh") if scalar else network()
        history = fit(
            model,
            x,
            x[:, 0] * x[:, 1],
            method(model.parameters()),
            lambda out, y: nn.mse_loss(out, y).sqrt(),  # no sum over the pieces gives this
            epochs=3,
            penalty=lambda model: nn.l2_penalty(model, 0.01),
        )
        return [*weights(model), *history.loss]

    whole = train()
    monkeypatch.setattr(train_pieces, "LARGE_BATCH", 0)
    assert train_pieces.needs_pieces(network(), x, len(x))
    assert not train_pieces.needs_pieces(network(nn.BatchNorm1d(8)), x, len(x))
    assert not train_pieces.needs_pieces(network(nn.Dropout()), x, len(x))
    np.testing.assert_allclose(train(), whole, rtol=0, atol=1e-10)


@pytest.mark.parametrize("method", [optim.Rprop, optim.LevenbergMarquardt])
def test_memory_does_not_grow_with_rows_times_units(method):
    x = np.random.default_rng(0).normal(size=(200_000, 1))
    model = nn.Sequential(nn.Linear(1, 100), nn.Tanh(), nn.Linear(100, 1))
    model[0].freeze()
    tracemalloc.start()
    try:
        fit(model, x, x * x, method(model.parameters()), epochs=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 200_000 * 100 * 8  # less than one hidden layer for all rows


def test_digits_reach_97_percent_and_augmentation_helps_on_shifted_ones():
    pytest.importorskip("sklearn")
    from benchmarks.digits import train

    plain, augmented = train(0, augment=False), train(0, augment=True)
    assert plain.accuracy >= 0.97
    assert augmented.shifted_accuracy > plain.shifted_accuracy + 0.2


def test_a_small_convolutional_network_reaches_98_percent_on_the_digits():
    pytest.importorskip("sklearn")
    from benchmarks.digits import convolutional, train

    assert train(0, augment=False, epochs=20, build=convolutional).accuracy >= 0.98


def test_predict_leaves_the_mode_and_accuracy_reads_every_kind_of_label():
    model = network(nn.Dropout(0.5))
    assert (nn.predict(model, X) == nn.predict(model, X.tolist())).all() and model.training
    assert nn.accuracy([[1, 2], [4, 3]], [[0, 1], [0, 1]]) == 0.5
    assert nn.accuracy([0.2, 0.7], [False, True], threshold=0.5) == 1.0
    with pytest.raises(ValueError, match="from 0 to 1"):
        nn.accuracy([0.2, 0.7], [1, 2])


def test_a_compiled_validation_sees_the_weights_and_statistics_of_each_epoch(monkeypatch):
    monkeypatch.setattr(policy, "patience", lambda ops, entries: 1)
    model = nn.Sequential(nn.Linear(3, 6), nn.BatchNorm1d(6), nn.Dropout(0.3), nn.Linear(6, 1))
    seen = []

    def note(history):
        seen.append(np.mean((nn.predict(model, X[:9]).ravel() - Y[:9]) ** 2))

    history = nn.fit(
        model, X, Y, epochs=5, validation=(X[:9], Y[:9]), callbacks=[note], progress=False
    )
    np.testing.assert_allclose(history.val_loss, seen, rtol=1e-12)


@pytest.mark.parametrize("batch_size", [7, 12, 16, 49])
@pytest.mark.parametrize("lr", [0.01, 3.0])
def test_many_ragged_epochs_in_one_call_equal_plain_steps_also_if_they_diverge(batch_size, lr):
    def run(**settings):
        autograd.seed(0)
        model = nn.Sequential(nn.BatchNorm1d(3, affine=False), nn.Linear(3, 1))
        opt = optim.SGD(model.parameters(), lr=lr, momentum=0.5)
        with warnings.catch_warnings(action="ignore", category=nn.TrainingWarning):
            history = nn.fit(model, X, Y, opt, nn.mse_loss, 300, batch_size, **settings)
        return history.status, history.loss, model.state_dict()

    chained = run(progress=False)
    np.testing.assert_equal(chained, run(progress=False, callbacks=[lambda history: None]))
    if lr == 0.01:
        np.testing.assert_allclose(chained[1], run(progress=False, compile=False)[1], rtol=1e-10)
    else:
        assert chained[0] == "diverged" and len(chained[1]) > 10


@functools.wraps(nn.mse_loss)
def decorated_loss(*args, **settings):
    return 2 * nn.mse_loss(*args, **settings)


@pytest.mark.parametrize("loss, factor", [(decorated_loss, 2), (autograd.jit(nn.mse_loss), 1)])
def test_a_wrapped_loss_trains_as_the_users_own(loss, factor):
    history = fit(nn.Linear(3, 1, init="zeros"), X, Y, loss=loss, epochs=1, batch_size="full")
    assert history.loss[0] == pytest.approx(factor * np.mean(Y**2))


@pytest.mark.parametrize("loss", [nn.l1_loss, nn.L1Loss(), decorated_loss])
def test_least_squares_refuses_any_other_loss(loss):
    model = nn.Linear(3, 1)
    with pytest.raises(ValueError, match="sum of squares"):
        fit(model, X, Y, optim.LevenbergMarquardt(model.parameters()), loss)


@pytest.mark.parametrize("row_weights", [None, np.arange(50) % 3 * 1.25])
@pytest.mark.parametrize(
    "loss",
    [nn.mse_loss, nn.sse_loss, nn.MSELoss(), functools.partial(nn.mse_loss, reduction="sum")],
)
def test_least_squares_reports_the_loss_that_it_was_given(loss, row_weights):
    model, y = nn.Linear(3, 2), X[:, :2] ** 2
    optimizer = optim.LevenbergMarquardt(model.parameters())
    history = fit(model, X, y, optimizer, loss, sample_weight=row_weights)
    expected = loss(nn.predict(model, X), y, sample_weight=row_weights)
    assert history.loss[-1] == pytest.approx(expected)
