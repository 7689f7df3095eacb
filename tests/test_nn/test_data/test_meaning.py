"""Column names, masks, dates, integer ids and row weights mean the same at every entry point."""

import copy
import functools

import numpy as np
import pytest

import nn
import optim
from autograd import Tensor

pd = pytest.importorskip("pandas")
RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(RANDOM.normal(size=(20, 3)) * [1, 10, 100], columns=["a", "b", "c"])
MIXED, Y = FRAME[["c", "a", "b"]], FRAME["a"].to_numpy()
fit = functools.partial(nn.fit, progress=False, epochs=2, compile=False, seed=0)


class Inner(nn.Module):
    def __init__(self):
        self.layer, self.scaler = nn.Linear(3, 1), nn.StandardScaler().fit(FRAME)

    def forward(self, x):
        return self.layer(self.scaler(x))


def fitted(model, x=FRAME):
    fit(model, x, Y)
    return model


MODELS = {
    "scaler": lambda: nn.Sequential(nn.StandardScaler().fit(FRAME), nn.Linear(3, 1)),
    "scaler, then another order": lambda: fitted(MODELS["scaler"](), MIXED),
    "scaler, then arrays": lambda: fitted(MODELS["scaler"](), FRAME.to_numpy()),
    "inner scaler": Inner,
    "fit": lambda: fitted(nn.Linear(3, 1)),
    "fit twice": lambda: fitted(fitted(nn.MLP(3, [1])), MIXED),
    "split": lambda: fitted(
        nn.Sequential(nn.MinMaxScaler().fit(nn.data.split(FRAME)[0]), nn.Linear(3, 1)),
        FRAME.to_numpy(),
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_columns_go_by_name(name, tmp_path):
    model = MODELS[name]()
    expected = nn.predict(model, FRAME.to_numpy())
    nn.save(model, tmp_path / "m")
    loaded = nn.load(tmp_path / "m", into=Inner() if name == "inner scaler" else None)
    for each in (model, loaded, copy.deepcopy(model)):
        np.testing.assert_array_equal(nn.predict(each, MIXED), expected)
        np.testing.assert_allclose(each(MIXED).data, expected, atol=1e-12)
        np.testing.assert_allclose(each(MIXED.iloc[3]).data, expected[3].item(), atol=1e-12)


def test_other_columns_are_refused_and_further_ones_ignored(tmp_path):
    nn.save(fitted(nn.Linear(3, 1)), tmp_path / "m")
    model = nn.load(tmp_path / "m", into=nn.Linear(3, 1))
    expected = nn.predict(model, FRAME)
    np.testing.assert_array_equal(nn.predict(model, MIXED.assign(id="text")), expected)
    np.testing.assert_array_equal(nn.predict(model, pd.DataFrame(FRAME.to_numpy())), expected)
    for names in (["a", "b", "d"], ["a", "b", "b"]):
        for use in (model, functools.partial(nn.predict, model), lambda x: fit(model, x, Y)):
            with pytest.raises(ValueError, match=r"columns \['a', 'b', 'c'\]"):
                use(FRAME.set_axis(names, axis=1))


def test_networks_scalers_and_validation_go_by_name():
    net = fitted(nn.Network({"y": "linear"}, list("abc"), ["y"], [("a", "y")]))
    np.testing.assert_array_equal(net.predict(MIXED), net.predict(FRAME))
    scaler = nn.StandardScaler().fit(FRAME)
    np.testing.assert_array_equal(scaler.inverse_transform(MIXED), scaler.inverse_transform(FRAME))
    model = nn.Linear(3, 3)
    same, mixed = (
        fit(copy.deepcopy(model), FRAME, FRAME, validation=(held, held)) for held in (FRAME, MIXED)
    )
    assert same.val_loss == mixed.val_loss


ENTRY_POINTS = [
    lambda x: nn.predict(nn.Linear(1, 1), x),
    lambda x: fit(nn.Linear(1, 1), x, range(4)),
    lambda x: fit(nn.Linear(1, 1), range(4), x),
    lambda x: fit(nn.Linear(1, 1), range(4), range(4), validation=(x, range(4))),
    lambda x: fit(nn.Linear(1, 1), range(4), range(4), sample_weight=x),
    lambda x: nn.StandardScaler().fit(x),
    lambda x: nn.MinMaxScaler().fit([0, 1]).transform(x),
    lambda x: nn.data.as_table(nn.data.split(x)[0]),
    lambda x: nn.data.as_table(next(nn.data.batches(x))[0]),
]
DATES = np.arange(4).astype("datetime64[D]").astype("datetime64[ns]")


@pytest.mark.parametrize("use", ENTRY_POINTS)
def test_dates_and_masks_are_never_taken_for_plain_numbers(use):
    spans = DATES - DATES[0]
    for times in (DATES, spans, list(spans), pd.Series(DATES), pd.DataFrame({"t": DATES})):
        with pytest.raises(TypeError, match="give dates and times a unit"):
            use(times)
    masked = np.ma.masked_equal([[1.0], [2.0], [-999.0], [4.0]], -999)
    for form in (masked, list(masked)):
        with pytest.raises(TypeError, match="lose its mask"):
            use(form)


@pytest.mark.parametrize("kind", [float, int])
@pytest.mark.parametrize("converted", [False, True])
def test_unix_times_reach_the_scaler_whole(kind, converted):
    t, y = (1_700_000_001 + np.arange(200)).astype(kind), np.linspace(-1, 1, 200)
    model = nn.Sequential(nn.StandardScaler().fit(t), nn.Linear(1, 1, dtype="float32"))
    fit(
        model.astype("float32") if converted else model,
        t,
        y,
        optim.LBFGS(model.parameters()),
        epochs=20,
    )
    out = nn.predict(model, t)
    assert out.dtype == np.float32 and model[1].bias.item() == pytest.approx(0, abs=1e-4)
    np.testing.assert_allclose(out[:, 0], y, atol=1e-4)


class Lookup(nn.Module):
    def __init__(self):
        self.table = Tensor(np.zeros(4))

    def forward(self, ids):
        return self.table[ids[:, 0]]


@pytest.mark.parametrize("method", [optim.Rprop, optim.LBFGS, optim.LevenbergMarquardt])
@pytest.mark.parametrize("form", [list, np.uint8, lambda x: pd.DataFrame({"id": x}, dtype="Int64")])
def test_ids_stay_integers(method, form):
    model, ids, y = Lookup(), form([0, 1, 2, 3] * 2), [5.0, 6.0, 7.0, 8.0] * 2
    settings = {"validation": (ids, y), "augment": lambda x: x, "compile": form is list}
    fit(model, ids, y, method(model.parameters()), epochs=80, **settings)
    np.testing.assert_allclose(nn.predict(model, ids), y, atol=1e-3)


def test_a_weight_of_two_is_the_row_twice_for_scalers_and_metrics():
    repeats, labels = np.arange(20) % 3, (Y > 0) * 1
    x, y = np.repeat(FRAME.to_numpy(), repeats, 0), np.repeat(labels, repeats)
    for kind in (nn.StandardScaler, nn.MinMaxScaler):
        weighted = kind().fit(FRAME, sample_weight=repeats)
        np.testing.assert_allclose(weighted(x), kind().fit_transform(x), atol=1e-12)
    model = nn.Linear(3, 2)
    settings = {"loss": nn.cross_entropy, "metrics": nn.accuracy, "batch_size": "full"}
    twice = fit(copy.deepcopy(model), x, y, validation=(x, y), **settings)
    held = (FRAME, labels, repeats / 7)
    weighted = fit(model, FRAME, labels, validation=held, sample_weight=repeats, **settings)
    for name, curve in twice.curves.items():
        np.testing.assert_allclose(weighted[name], curve)
    with pytest.raises(ValueError, match="sample_weight of zero"):
        fit(nn.Linear(3, 1), FRAME, Y, validation=0.5, sample_weight=np.arange(20) == 0)
