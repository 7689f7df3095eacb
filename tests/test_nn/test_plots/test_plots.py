"""The plots draw the right numbers, and looking at a model changes nothing."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import autograd
import nn
import optim


@pytest.fixture
def ax():
    return Figure().subplots()


def history_of(**curves):
    history = nn.History()
    for numbers in zip(*curves.values(), strict=True):
        history.add(**dict(zip(curves, numbers, strict=True)))
    return history


def test_a_history_plots_itself(ax):
    history = history_of(loss=[1, 0.1, 0.01], val_loss=[2, 0.5, 0.7], accuracy=[0.5, 0.6, 0.7])
    history.plot(ax=ax)
    assert {line.get_label(): list(line.get_ydata()) for line in ax.lines} == {
        "loss": history.loss,
        "val_loss": history.val_loss,
    }
    assert list(ax.lines[0].get_xdata()) == [1, 2, 3] and ax.get_yscale() == "log"
    assert history.plot("accuracy", ax=Figure().subplots()).get_yscale() == "linear"
    with pytest.raises(KeyError, match="only loss, val_loss, accuracy"):
        history.plot("lr", ax=ax)


@pytest.mark.parametrize("loss", [[], [0.0], [1, -1], [1, 1e150, 1e308], [1, np.inf]])
def test_odd_histories_still_draw(loss):
    assert history_of(loss=loss)._repr_png_().startswith(b"\x89PNG")


def test_names_of_runs_stay_text(ax):
    names = [r"$\nonsense$", "_hidden"]
    nn.plot_history({name: history_of(loss=[2, 1]) for name in names}, ax=ax)
    ax.figure.draw_without_rendering()
    assert len(ax.get_legend().get_texts()) == 2


def border(ax):
    lines = [c for c in ax.collections if getattr(c, "filled", True) is False]
    return np.concatenate([path.vertices for c in lines for path in c.get_paths()])


@pytest.mark.parametrize(
    ("weights", "after", "labels"),
    [
        ([[1, -2]], nn.Identity(), [1, -1]),
        ([[1, -2]], nn.Identity(), [1, 0]),
        ([[1, -2]], nn.Sigmoid(), [1, 0]),
        ([[0, 2], [1, 0]], nn.Identity(), [1, 0]),
        ([[0, 2], [1, 0]], nn.Softmax(), [[0, 1], [1, 0]]),
    ],
)
def test_the_decision_boundary_of_a_linear_model_is_its_line(ax, weights, after, labels):
    layer = nn.Linear(2, len(weights), bias=False)
    layer.weight.data = weights
    nn.plot_decision_boundary(nn.Sequential(layer, after), [[0.2, -1], [-0.2, 1]], labels, ax=ax)
    across, up = border(ax).T
    np.testing.assert_allclose(across, 2 * up, atol=1e-4)


def test_a_decision_boundary_needs_two_features(ax):
    with pytest.raises(ValueError, match="needs 2 features"):
        nn.plot_decision_boundary(nn.Linear(3, 1), np.ones((2, 3)), [0, 1], ax=ax)


def test_layer_numbers_equal_pytorch(torch):
    x, y = np.random.default_rng(0).normal(size=(2, 9, 2))
    mlp = nn.MLP(2, [5, 2], activation="tanh")
    model = mlp.vectorized()
    twin = torch.nn.Sequential(torch.nn.Linear(2, 5), torch.nn.Tanh(), torch.nn.Linear(5, 2))
    twin.double().load_state_dict({k: torch.tensor(v) for k, v in model.state_dict().items()})
    ((twin(torch.tensor(x)) - torch.tensor(y)) ** 2).mean().backward()
    sizes = [layer.weight.grad.square().mean().sqrt().item() for layer in twin[::2]]
    for ours, names in ((model, ["0", "2"]), (mlp, ["layers.0", "layers.1"])):
        assert nn.layer_gradients(ours, x, y) == pytest.approx(dict(zip(names, sizes, strict=True)))
        hidden = next(iter(nn.layer_activations(ours, x).values()))
        np.testing.assert_allclose(hidden, twin[:2](torch.tensor(x)).detach())


def test_looking_changes_nothing():
    tanh = nn.Tanh()
    model = nn.Sequential(
        nn.Linear(2, 4), nn.BatchNorm1d(4), tanh, nn.Dropout(), nn.Linear(4, 1), tanh
    )
    x, y = nn.datasets.moons(20)
    before, draws = model.state_dict(), autograd.random.generator().bit_generator.state
    shown = nn.plot_activations(model, x, ax=Figure().subplots())
    assert len(shown.get_xticks()) == 2  # the shared activation, once for each use
    assert len(nn.plot_gradients(model, x, y, ax=Figure().subplots()).lines[0].get_ydata()) == 2
    nn.plot_decision_boundary(model, x, y, resolution=10, ax=Figure().subplots())
    np.testing.assert_equal(model.state_dict(), before)
    assert autograd.random.generator().bit_generator.state == draws and model.training
    assert not any(np.any(p.grad) for p in model.parameters())


def test_optimizer_paths_follow_the_steps_and_survive_divergence(ax):
    paths = {
        "SGD": lambda params: optim.SGD(params, 0.25),
        "too fast": lambda params: optim.SGD(params, 1e9),
        "Newton": optim.Newton,
        "given": [[4, 8], [0, 1]],
    }
    nn.plot_optimizer_paths(lambda p: p @ p, paths, start=(4, 8), steps=50, resolution=12, ax=ax)
    drawn = {line.get_label(): line.get_xydata() for line in ax.lines}
    np.testing.assert_allclose(drawn["SGD"], np.outer(0.5 ** np.arange(51), [4, 8]))
    np.testing.assert_allclose(drawn["Newton"][-1], 0, atol=1e-9)
    assert len(drawn["too fast"]) < 51 and max(map(abs, ax.get_xlim())) < 100
