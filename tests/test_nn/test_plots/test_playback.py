"""What a recording puts in its page, against NumPy by hand and the model as it was at the time."""

import base64
import json
import re
import zlib
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import autograd
import nn
import optim
from autograd import Tensor, Value
from nn.plots.playback.recording import spaced

X, Y = nn.datasets.moons(24, seed=0)
T = np.linspace(-1, 1, 12)


def unpack(packed):
    def raw(key, dtype):
        return np.frombuffer(zlib.decompress(base64.b64decode(packed[key])), dtype)

    if "changes" not in packed:
        key = "f4" if "f4" in packed else "f8"
        return raw(key, key).reshape(packed["shape"])
    levels = raw("changes", "u1").cumsum(dtype="u1").reshape(packed["shape"])
    low, high = np.split(unpack(packed["limits"]).astype(float), 2, -1)
    numbers = np.where(levels == 255, np.nan, low + levels / 254 * (high - low))
    return np.sinh(numbers) if packed["squashed"] else numbers


def runs_of(film):
    runs = json.loads(re.search(r'type="application/json">(.*?)</script>', film.html())[1])
    for run in runs:
        run |= {name: unpack(track) for name, track in run["tracks"].items()}
        run["curves"] = {name: unpack(curve) for name, curve in run["curves"].items()}
    return runs


def grid(run, which):
    view = run["view"]
    axes = np.meshgrid(*(np.linspace(*ends, view["sides"][which]) for ends in view["limits"]))
    return np.stack(axes, -1).reshape(-1, len(axes))


def layers(*sizes):
    parts = [part for pair in pairwise(sizes) for part in (nn.Linear(*pair), nn.Tanh())]
    return nn.Sequential(*parts[:-1])


def recorded(model, x, y, optimizer=None, epochs=3, **settings):
    film = nn.Playback(model, x, y)
    optimizer = optimizer and optimizer(model.parameters())
    history = nn.fit(
        model, x, y, optimizer, epochs=epochs, callbacks=film, progress=False, **settings
    )
    return film, history


def close(shown, true):
    """To within one of a byte's levels."""
    return np.abs(shown - true).max() <= np.ptp(true) / 254 + 1e-6


def test_every_frame_holds_the_numbers_of_its_epoch():
    model = layers(2, 3, 1)
    film, states = nn.Playback(model, X, Y), [model.state_dict()]
    callbacks = [film, lambda _: states.append(model.state_dict())]
    nn.fit(model, X, Y, epochs=4, batch_size=8, callbacks=callbacks, progress=False)
    (run,) = runs_of(film)
    assert (run["name"], run["epochs"]) == ("Adam", [0, 1, 2, 3, 4])
    assert run["synapses"] == [
        [0, 2],
        [1, 2],
        [0, 3],
        [1, 3],
        [0, 4],
        [1, 4],
        [2, 5],
        [3, 5],
        [4, 5],
    ]
    for frame, state in enumerate(states):
        w, b, v, c = state.values()
        hidden = np.tanh(X @ w.T + b)
        error = hidden @ v.T + c - Y[:, None]
        slopes = [(2 / len(X) * error @ v * (1 - hidden**2)).T @ X, 2 / len(X) * error.T @ hidden]
        assert run["weights"][frame] == pytest.approx(np.append(w, v), rel=1e-6)
        assert run["biases"][frame, 2:] == pytest.approx(np.append(b, c), rel=1e-6)
        assert run["gradients"][frame] == pytest.approx(np.append(*slopes), rel=1e-5)
        assert run["sizes"][frame] == pytest.approx(
            [np.mean(g**2) ** 0.5 for g in slopes], rel=1e-5
        )
        assert run["accuracy"][frame] == pytest.approx(
            np.mean(((hidden @ v.T + c)[:, 0] > 0.5) == Y)
        )
        assert all(map(close, run["responses"][frame, 2:5], np.tanh(grid(run, 1) @ w.T + b).T))
        assert close(
            run["answers"][frame, 0], (np.tanh(grid(run, 0) @ w.T + b) @ v.T + c)[:, 0] - 0.5
        )
        assert run["loss"][frame] == pytest.approx(np.mean(error**2))
        assert run["curves"]["loss"][frame] == pytest.approx([frame, np.mean(error**2)])


@pytest.fixture
def still(tmp_path, monkeypatch):
    """The axes of a film's still picture."""
    figures = []
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda f, *_, **__: figures.append(f))
    return lambda film: film.save(tmp_path / "still.png") or figures[-1].axes


def errors_by_hand(model):
    w, b, v, c = model.state_dict().values()
    return (np.tanh(X @ w.T + b) @ v.T + c).ravel() - Y


def own_mse(output, y):
    return ((output.ravel() - y) ** 2).mean()


@pytest.mark.parametrize("how", ["fit", "loss=", "loss= and number", "node", "float", "afterwards"])
@pytest.mark.parametrize("kind", [optim.Adam, optim.BFGS, optim.LevenbergMarquardt])
def test_a_frames_loss_is_that_of_its_weights(kind, how, still):
    model, true = layers(2, 3, 1), []
    optimizer = kind(model.parameters())
    film = nn.Playback(model, X, Y, own_mse if "loss=" in how else None, frames=5)
    is_sum = kind is optim.LevenbergMarquardt and how == "float"  # as its step() reports

    def note(_=None):
        true.append(np.mean(errors_by_hand(model) ** 2) * (len(X) if is_sum else 1))

    note()
    if how == "fit":
        size = 8 if kind is optim.Adam else None
        nn.fit(model, X, Y, optimizer, epochs=9, batch_size=size, callbacks=[film, note])
    for _ in range(9 * (how != "fit")):
        optimizer.zero_grad()
        (loss := own_mse(model(X), Y)).backward()
        if kind is optim.Adam:
            number, _ = loss.item(), optimizer.step()
        elif kind is optim.BFGS:
            number = optimizer.step(lambda: own_mse(model(X), Y))
        else:
            number = optimizer.step(lambda: model(X).ravel() - Y)
        note()
        film({"loss=": None, "node": loss, "afterwards": true[-1]}.get(how, number))
    (run,) = runs_of(film)
    assert len(run["epochs"]) <= 5 and not run["hearsay"]
    assert run["loss"] == pytest.approx(np.take(true, run["epochs"]))
    for curve in (run["curves"]["loss"], still(film)[0].lines[0].get_xydata()):
        assert curve == pytest.approx(np.column_stack([range(10), true]))


@pytest.mark.parametrize("when", ["before", "after", "as a float"])
def test_a_loss_that_only_the_loop_knows(when):
    model = layers(2, 3, 1)
    film, optimizer = nn.Playback(model, X, Y), optim.SGD(model.parameters(), lr=0.01)
    true = {}
    for _ in range(4):
        optimizer.zero_grad()
        (loss := ((model(X).ravel() - Y) ** 4).mean()).backward()
        weight = model[0].weight
        true[np.float32(weight.data[0, 0])] = np.mean(errors_by_hand(model) ** 4), weight.grad[0, 0]
        if when == "before":
            film(loss)
        optimizer.step()
        if when != "before":
            film(loss if when == "after" else loss.item())
    (run,) = runs_of(film)
    assert run["hearsay"] == (when == "as a float")
    if not run["hearsay"]:
        shown = np.column_stack([run["loss"], run["gradients"][:, 0]])
        expected = [true.get(weight, (np.nan, np.nan)) for weight in run["weights"][:, 0]]
        assert shown == pytest.approx(np.array(expected), nan_ok=True)


@pytest.mark.parametrize("y", [T, T[:, None]], ids=["flat", "column"])
@pytest.mark.parametrize("loss", [own_mse, lambda out, y: ((out - y) ** 2).mean()])
def test_an_own_loss_pairs_each_row_with_its_own_target(loss, y):
    model = nn.Linear(1, 1, init="zeros")
    history = nn.fit(model, T, y, optim.BFGS(model.parameters()), loss, progress=False)
    assert history.loss[-1] < 1e-12 and model.weight.item() == pytest.approx(1)
    assert runs_of(nn.Playback(model, T, y, loss))[0]["loss"][0] < 1e-12


def test_the_loss_has_fits_weights_and_penalty_and_no_dropout():
    model = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Dropout(0.5), nn.Linear(3, 1))
    film, weights, true = nn.Playback(model, X, Y), np.arange(len(X)) % 3, []

    def note(_=None):
        size = np.sum(model[0].weight.data ** 2)
        true.append(np.average(errors_by_hand(model) ** 2, weights=weights) + size)

    note()
    settings = {"sample_weight": weights, "penalty": lambda m: (m[0].weight ** 2).sum()}
    nn.fit(model, X, Y, epochs=3, batch_size=7, callbacks=[film, note], progress=False, **settings)
    assert runs_of(film)[0]["loss"] == pytest.approx(true)


def test_every_row_of_a_large_table_counts():
    x = np.random.default_rng(0).normal(size=(9000, 1))
    (run,) = runs_of(nn.Playback(nn.Linear(1, 1, init="zeros"), x, x**3, nn.sse_loss))
    assert run["loss"][0] == pytest.approx(np.sum(x**6))
    assert run["gradients"][0, 0] == pytest.approx(-2 * np.sum(x**4))


def test_the_epoch_that_fit_goes_back_to_is_kept_and_marked(still, monkeypatch):
    monkeypatch.setattr("nn.plots.playback.recording.CURVE_FRAMES", 0)
    model = nn.Linear(1, 1, init="zeros")
    film, optimizer = nn.Playback(model, T, T, frames=4), optim.SGD(model.parameters(), lr=0.05)
    settings = {"validation": (T, 0.55 * T), "patience": 40, "progress": False}
    best = nn.fit(model, T, T, optimizer, callbacks=film, **settings).best_epoch
    (run,) = runs_of(film)
    assert run["best"] == best == 20 and run["epochs"][-1] == 60
    assert run["weights"][run["epochs"].index(best)] == pytest.approx(model.weight.item())
    chart, answers = still(film)
    assert chart.lines[-1].get_label() == "best epoch: 20"
    across, up = answers.lines[1].get_data()
    assert up == pytest.approx(nn.predict(model, across).ravel())


def test_tiles_show_rows_of_every_class():
    labels = np.repeat([0, 1, 2], [50, 50, 2])
    x = np.add.outer(labels, [1.0, 2.0, 3.0])
    (run,) = runs_of(nn.Playback(layers(3, 2, 3), x, labels))
    assert run["view"]["sampleLabels"] == [0] * 5 + [1] * 5 + [2] * 2
    assert close(run["responses"][0, 0], np.add(run["view"]["sampleLabels"], 1))


OPTIMIZERS = [
    kind
    for kind in map(optim.__dict__.get, optim.__all__)
    if isinstance(kind, type) and issubclass(kind, optim.Optimizer)
    if kind not in (optim.Optimizer, optim.FirstOrder)
]


@pytest.mark.parametrize("kind", OPTIMIZERS, ids=lambda kind: kind.__name__)
def test_every_optimizer(kind):
    model = layers(1, 2, 1)
    make = (lambda p: kind(p, lr=0.1)) if kind is optim.SGD else kind
    film, history = recorded(model, T, T**2, make, compile=False)
    (run,) = runs_of(film)
    assert (run["name"], run["epochs"][-1]) == (kind.__name__, history.epochs)
    assert run["answers"][-1, 0] == pytest.approx(nn.predict(model, grid(run, 0))[:, 0], abs=1e-5)
    sizes = list(nn.layer_gradients(model, T, T**2).values())
    assert run["sizes"][-1] == pytest.approx(sizes, rel=1e-5)


class Functional(nn.Module):
    def __init__(self, mlp):
        self.last, self.first = mlp.vectorized()[2], mlp.vectorized()[0]  # not in the order of use

    def forward(self, x):
        self.hidden = autograd.tanh(self.first(x))  # kept, to look at later
        return self.last(self.hidden)


class Micrograd(nn.Module):
    def __init__(self, mlp):
        self.hidden, (self.out,) = mlp.layers[0].neurons, mlp.layers[1].neurons

    def forward(self, row):
        return self.out([neuron(row) for neuron in self.hidden])


def as_network(mlp):
    w, b, v, c = mlp.vectorized().state_dict().values()
    synapses = [(j, 2 + i, w[i, j]) for i in range(3) for j in range(2)]
    synapses += [(2 + i, 5, v[0, i]) for i in range(3)]
    biases = dict(enumerate(np.append(b, c), 2))
    return nn.Network({2: "tanh", 3: "tanh", 4: "tanh", 5: "linear"}, [0, 1], [5], synapses, biases)


@pytest.mark.parametrize("rewrite", [lambda mlp: mlp, Functional, Micrograd, as_network])
def test_a_network_looks_the_same_however_it_is_written(rewrite):
    mlp = nn.MLP(2, [3, 1], activation="tanh")
    ((plain,), (run,)) = (runs_of(nn.Playback(m, X, Y)) for m in (mlp.vectorized(), rewrite(mlp)))
    assert (run["synapses"], run["layers"]) == (plain["synapses"], ["layer 1", "layer 2"])
    for track in ("weights", "gradients", "biases", "sizes", "loss"):
        assert run[track] == pytest.approx(plain[track], rel=1e-5, nan_ok=True)
    hidden = nn.predict(mlp.layers[0], grid(run, 1))
    assert all(map(close, run["responses"][0, 2:5], hidden.T))


def test_no_line_is_drawn_between_layers_that_do_not_feed_each_other():
    class Branches(nn.Module):
        def __init__(self):
            self.left, self.right = nn.Linear(2, 2), nn.Linear(2, 2)

        def forward(self, x):
            return (self.left(x) * self.right(x**2)).sum(1, keepdims=True)

    (run,) = runs_of(nn.Playback(Branches(), X, Y))
    assert [column["title"] for column in run["columns"]] == [
        "inputs",
        "layer 1",
        "features",
        "layer 2",
    ]
    assert {run["neurons"][source]["column"] for source, _ in run["synapses"]} == {0, 2}
    assert all(map(close, run["responses"][0, 4:6], grid(run, 1).T ** 2))


def test_a_formula_lists_its_parameters():
    class Decay(nn.Module):
        def __init__(self):
            self.a, self.k = Value(1.0), Value(0.1)

        def forward(self, t):
            return self.a * autograd.exp(-self.k * t)

    film, _ = recorded(Decay(), T, 3 * np.exp(-0.8 * T), optim.LevenbergMarquardt, epochs=50)
    (run,) = runs_of(film)
    assert (run["listed"], run["layers"], run["status"]) == (["a", "k"], ["a", "k"], "converged")
    assert run["weights"][[0, -1]] == pytest.approx(np.array([[1, 0.1], [3, 0.8]]))


def test_tokens_and_sequences():
    class Bigram(nn.Module):
        def __init__(self):
            self.table = Tensor(np.eye(3)[[1, 2, 2]])

        def forward(self, ids):
            return self.table[ids[:, 0]]

    (run,) = runs_of(nn.Playback(Bigram(), [0, 1, 2, 0], [1, 2, 0, 1]))
    assert run["answers"][0].tolist() == [[0, 0, 1], [0, 2, 0], [0, 0, 1]]
    loop = nn.Network(
        {"y": "linear"}, ["x"], ["y"], [("x", "y", 1), ("y", "y", 0.5)], recurrent=True
    )
    x = T.reshape(3, 4, 1)
    (run,) = runs_of(recorded(loop, x, x.cumsum(1), compile=False)[0])
    assert (run["synapses"], run["view"]["kind"]) == ([[0, 1], [1, 1]], "scatter")
    assert run["answers"][-1, 0] == pytest.approx(nn.predict(loop, x)[:, -1, 0], abs=1e-6)


def test_whole_numbers_and_data_frames_are_points_like_any_others():
    model, x, y = layers(2, 2, 1), [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    forms = [np.array(x, float), x, pd.DataFrame(x, columns=["rain", "wind"])]
    clean, listed, framed = (runs_of(nn.Playback(model, form, y))[0] for form in forms)
    assert (clean["answers"] == listed["answers"]).all()
    assert (clean["answers"] == framed["answers"]).all()
    assert framed["view"]["names"] == ["rain", "wind"]


def test_the_gradient_is_that_of_all_that_fit_minimises():
    model, weights = nn.Linear(1, 1), np.arange(12.0)
    settings = {"sample_weight": weights, "penalty": lambda _: nn.l2_penalty(model, 0.3)}
    film, history = recorded(model, T, T**3 + T, optim.BFGS, epochs=50, validation=0.25, **settings)
    (run,) = runs_of(film)
    assert run["sizes"][-1] < 1e-5 * run["sizes"][0]
    assert run["curves"]["val_loss"][:, 1].tolist() == history.val_loss


@pytest.mark.parametrize("told", ["number", "function", "nothing"])
def test_in_a_loop_of_ones_own(told):
    model = layers(2, 3, 2)
    film = nn.Playback(model, X, Y, nn.cross_entropy if told == "function" else None)
    optimizer, losses, slopes = optim.SGD(model.parameters(), lr=0.5), [], []
    for _ in range(3):
        optimizer.zero_grad()
        loss = nn.cross_entropy(model(X), Y)
        loss.backward()
        optimizer.step()
        film(loss) if told == "number" else film()
        losses.append(loss.item())
        slopes.append(model[0].weight.grad[0, 0])
    (run,) = runs_of(film)
    assert run["loss"][:3] == pytest.approx(losses)
    assert run["gradients"][:3, 0] == pytest.approx(slopes)


def test_weights_that_are_changed_in_place():
    model = nn.Linear(1, 1, init="zeros")
    film, held = nn.Playback(model, T, T), model.weight.data
    for epoch in (1, 2, 3):
        held += 1
        film()
        assert runs_of(film)[0]["weights"][:, 0].tolist() == list(range(epoch + 1))


def test_layers_after_a_scaler_or_a_convolution():
    times, images = 1.7e9 + 60 * np.arange(12), np.random.default_rng(0).normal(size=(12, 1, 4, 4))
    scaled = nn.Sequential(nn.StandardScaler().fit(times), nn.Linear(1, 1))
    (run,) = runs_of(nn.Playback(scaled, times, T))
    assert close(run["responses"][0, 0], (grid(run, 1)[:, 0] - times.mean()) / times.std())
    seeing = nn.Sequential(nn.Conv2d(1, 2, 3), nn.ReLU(), nn.Flatten(), nn.Linear(8, 1))
    (run,) = runs_of(nn.Playback(seeing, images, T))
    assert [column["title"] for column in run["columns"]] == ["features", "layer 1"]
    sizes = nn.layer_gradients(seeing, images, T)
    assert run["sizes"][0] == pytest.approx(list(sizes.values()), rel=1e-5)


def test_recording_and_showing_change_nothing():
    def train(watch):
        autograd.seed(3)
        model = nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4), nn.Dropout(0.3), nn.Linear(4, 1))
        model[0].freeze()
        film = nn.Playback(model, X, Y) if watch else None
        optimizer = optim.Adam(model.parameters())
        for _ in range(3):
            nn.mse_loss(model(X), Y).backward()  # never cleared, so that any trace would add up
            if watch:
                film()
                assert np.isnan(runs_of(film)[0]["sizes"][:, 0]).all()
            optimizer.step()
        return model.state_dict()

    with pytest.warns(optim.StepWarning, match="zero_grad"):
        np.testing.assert_equal(train(True), train(False))


def test_a_recording_outlives_changes_to_the_model():
    model = layers(2, 3, 1)
    film, _ = recorded(model, X, Y, compile=False)
    before = film.html()
    model[1] = nn.ReLU()
    nn.fit(model.append(nn.Linear(1, 1)), X, Y, epochs=1, progress=False, compile=False)
    assert model.freeze() and film.html() == before
    with pytest.raises(ValueError, match="new parameters"):
        film()


def test_a_second_fit_goes_on_with_the_film():
    model = layers(1, 2, 1)
    film, _ = recorded(model, T, T**2, compile=False)
    nn.fit(model, T, T**2, optim.BFGS(model.parameters()), epochs=2, callbacks=film, progress=False)
    assert (film.epochs, runs_of(film)[0]["name"]) == ([0, 1, 2, 3, 4, 5], "Adam, then BFGS")


@pytest.mark.parametrize("most", [2, 9, 64, 201])
def test_a_long_run_keeps_few_frames_and_every_spike(most):
    model = nn.Linear(1, 1)
    film = nn.Playback(model, T, T, frames=most)
    for epoch in range(1, 5002):
        model.weight.data = [[float(epoch)]]
        film(50.0 if epoch == 4321 else 1 / epoch)
        assert len(film.epochs) <= most
    (run,) = runs_of(film)
    assert (run["epochs"][0], run["epochs"][-1]) == (0, 5001) and len(run["epochs"]) > most / 3
    assert run["weights"][1:, 0].tolist() == run["epochs"][1:]
    assert [4321, 50] in run["curves"]["loss"].tolist() and len(run["curves"]["loss"]) < 1100
    assert len(spaced(10**12, most)) <= most + 1


def test_the_page_stays_under_three_megabytes():
    """Random weights at every epoch, which compress worst of all."""
    x, y = nn.datasets.spirals(700, classes=10)
    model, random = layers(2, 16, 16, 16, 16, 10), np.random.default_rng(0)
    film = nn.Playback(model, x, y, frames=16)
    for _ in range(15):
        model.load_state_dict(
            {k: random.normal(size=v.shape) for k, v in model.state_dict().items()}
        )
        film()
    bundle = nn.Playback.compare([film] * 4)._repr_mimebundle_()
    assert 1e6 < len(json.dumps(bundle)) < 3e6
    assert len(runs_of(film)[0]["epochs"]) == 16  # alone, it has room for them all


def test_runs_side_by_side_share_their_epochs(tmp_path):
    short, long = (nn.Playback(nn.Linear(1, 1), T, T, frames=20) for _ in range(2))
    for film, epochs in ((short, 37), (long, 500)):
        for _ in range(epochs):
            film()
    first, second = runs_of(nn.Playback.compare({"short": short, "long": long}))
    assert (first["name"], first["epochs"][-1], second["epochs"][-1]) == ("short", 37, 500)
    assert first["epochs"][:-1] == [epoch for epoch in second["epochs"] if epoch < 37]
    both = nn.Playback.compare(short, long)
    assert [run["name"] for run in runs_of(both)] == ["Training 1", "Training 2"]
    both.save(tmp_path / "both.png")
    assert (tmp_path / "both.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("inputs", "classes", "labels"),
    [
        (3, True, ("predicted class", "true class")),
        (3, False, ("target", "output")),
        (2, False, None),
    ],
)
def test_the_still_shows_the_answers_and_both_losses(inputs, classes, labels, still):
    x = np.random.default_rng(0).normal(size=(20, inputs))
    y, model = x[:, 0] > 0 if classes else x[:, 0], nn.Linear(inputs, 1)
    film = nn.Playback(model, x, y)
    nn.fit(model, x, y, epochs=2, validation=0.2, callbacks=film, progress=False, compile=False)
    chart, answers = still(film)
    assert [line.get_linestyle() for line in chart.lines] == ["-", "--"]
    assert labels in (None, (answers.get_xlabel(), answers.get_ylabel()))
    out = nn.predict(model, x).ravel()
    if classes:
        counts = np.histogram2d(y, out > 0.5, [[0, 0.5, 1]] * 2)[0]
        assert (answers.images[0].get_array() == counts).all()
    elif labels:
        assert np.allclose(answers.lines[1].get_xydata(), np.column_stack([y, out]))
    else:
        assert np.allclose(answers.collections[1].get_offsets(), x)


def test_a_loss_object_plays_like_its_function():
    model = nn.Linear(1, 1)
    losses = nn.BCEWithLogitsLoss(), nn.binary_cross_entropy_with_logits
    first, second = (nn.Playback(model, T, T > 0, loss=loss).html() for loss in losses)
    assert first == second


def test_mistakes_are_named():
    model = layers(2, 2, 1)
    film, before = nn.Playback(model, X, Y), model.state_dict()
    mistakes = {
        "nn.Module": lambda: nn.Playback(np.tanh, X, Y),
        "24 rows": lambda: nn.Playback(model, X, Y[:3]),
        "Linear": lambda: nn.Playback(model, np.ones((4, 3)), Y[:4]),
        "function such as": lambda: nn.Playback(model, X, Y, "mse"),
        "frames": lambda: nn.Playback(model, X, Y, frames=1),
        "one number": lambda: film(model(X)),
        "another model": lambda: nn.fit(layers(2, 1), X, Y, callbacks=film),
        "1 to 6 runs": lambda: nn.Playback.compare([film] * 7),
        "takes Playbacks": lambda: nn.Playback.compare(film, model),
        r"\.html": lambda: film.save("film.mp4"),
    }
    for words, mistake in mistakes.items():
        with pytest.raises((TypeError, ValueError), match=words):
            mistake()
    assert film.epochs == [0]
    np.testing.assert_equal(model.state_dict(), before)


def test_a_large_table_gets_fewer_frames(monkeypatch):
    monkeypatch.setattr("nn.plots.playback.recording.MOST_ROWS", 10 * len(X))
    model = layers(2, 1)
    film = nn.Playback(model, X[:4], Y[:4])  # it is the rows of `fit` that each frame measures
    nn.fit(model, X, Y, epochs=50, callbacks=film, progress=False)
    assert 5 <= len(film.epochs) <= 10 and (film.epochs[0], film.epochs[-1]) == (0, 50)


@pytest.mark.parametrize("classes", [(-1, 1), (0, 1)])
def test_the_still_names_the_classes_as_the_data_does(still, classes):
    film, _ = recorded(layers(2, 1), X, np.take(classes, Y), loss=nn.hinge_loss)
    _, answers = still(film)
    assert [text.get_text() for text in answers.get_legend().texts] == [*map(str, classes)]
