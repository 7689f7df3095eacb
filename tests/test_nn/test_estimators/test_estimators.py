"""Short checks of the estimators. benchmarks/estimators.py runs the default ones at full size."""

import runpy

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_wine
from sklearn.linear_model import BayesianRidge
from sklearn.model_selection import KFold
from sklearn.utils.estimator_checks import check_estimator

import autograd
import nn

# Three units and a few steps do leave structure.
pytestmark = pytest.mark.filterwarnings("ignore:neighbouring rows miss")


def truth(x):
    return 300 + 20 * np.sin(x[:, 0] / 400) + 1e4 * x[:, 1]


def measurements(rows, seed):
    random = np.random.default_rng(seed)
    x = random.uniform([0, 0], [2000, 0.002], (rows, 2))
    sigma = random.choice([0.3, 1.5], rows)
    return x, truth(x) + sigma * random.normal(size=rows), sigma


X, Y, SIGMA = measurements(120, seed=1)


def quick(kind=nn.Regressor, **settings):
    return kind(3, **{"n_networks": 2, "max_iter": 8, "random_state": 0} | settings)


@pytest.fixture(scope="module")
def fitted():
    return nn.Regressor(random_state=0).fit(X, Y, sigma=SIGMA)


def test_error_bars_cover_new_measurements(fitted):
    x, y, sigma = measurements(2000, seed=2)
    mean, std = fitted.predict(x, return_std=True, sigma=sigma)
    assert 0.92 < np.mean(abs(mean - y) < 1.96 * std) < 0.98
    assert np.sqrt(np.mean((mean - truth(x)) ** 2)) < 0.3
    curve = fitted.predict(x, return_std=True, sigma=0)[1]
    np.testing.assert_allclose(std**2, curve**2 + sigma**2)
    assert fitted.predict([[5000, 0.001]], return_std=True, sigma=0)[1] > 10 * np.median(curve)


def test_chi_squared(fitted):
    assert fitted.chi2_ == pytest.approx(np.sum(((fitted.predict(X) - Y) / SIGMA) ** 2), rel=1e-4)
    assert 0.7 < fitted.reduced_chi2_ < 1.3
    assert 5 < fitted.effective_parameters_ < 40


def test_the_gradient_is_in_the_units_of_the_data(fitted):
    for column, step in enumerate(np.diag([1e-2, 1e-8])):
        slopes = (fitted.predict(X + step) - fitted.predict(X - step)) / (2 * step[column])
        np.testing.assert_allclose(fitted.predict_gradient(X)[:, column], slopes, 1e-5, 1e-8)


@pytest.mark.parametrize("method", ["lm", "adam"])
def test_units_and_order_change_nothing(method):
    def fit(x, y, sigma):
        return quick(method=method).set_params(hidden_layer_sizes=None).fit(x, y, sigma=sigma)

    mean, std = fit(X, Y, SIGMA).predict(X, return_std=True)
    other_x = X * [1e-9, 7e12] + [0, 1e10]
    model = fit(other_x[::-1], 1e-7 * Y[::-1] + 1e-4, 1e-7 * SIGMA[::-1])
    other_mean, other_std = model.predict(other_x, return_std=True)
    np.testing.assert_allclose([(other_mean - 1e-4) * 1e7, other_std * 1e7], [mean, std], 1e-7)


def test_every_form_of_the_data_gives_the_same_fit():
    x, y = np.round(X * [1, 1e4]), np.round(Y)
    expected = quick().fit(x, y).predict(x)
    for form_x, form_y in [
        (x.astype(int).tolist(), y[:, None]),
        (x.astype("float32"), y.astype("float32")),
        (pd.DataFrame(x, columns=["a", "b"]), pd.Series(y)),
    ]:
        with autograd.no_grad():
            np.testing.assert_array_equal(quick().fit(form_x, form_y).predict(form_x), expected)


def test_a_small_noisy_set_is_not_overfitted():
    x, y = load_diabetes(return_X_y=True)
    model, linear = nn.Regressor(random_state=0), BayesianRidge()
    mean, std = model.fit(x[:100], y[:100]).predict(x[100:], return_std=True)
    expected = linear.fit(x[:100], y[:100]).predict(x[100:])
    assert np.linalg.norm(mean - y[100:]) < 1.1 * np.linalg.norm(expected - y[100:])
    assert 0.88 < np.mean(abs(mean - y[100:]) < 1.96 * std) < 0.99


def test_a_fold_of_the_yacht_data(data_dir):
    table = np.loadtxt(data_dir / "uci" / "yacht_hydrodynamics.csv", delimiter=",", skiprows=1)
    train, test = (
        table[rows] for rows in next(KFold(5, shuffle=True, random_state=0).split(table))
    )
    model = nn.Regressor(random_state=0).fit(train[:, :-1], train[:, -1])
    assert np.sqrt(np.mean((model.predict(test[:, :-1]) - test[:, -1]) ** 2)) < 0.5


@pytest.mark.parametrize("method", ["lm", "adam"])
@pytest.mark.parametrize(("rows", "hidden"), [(1, None), (2, 3), (3, None), (12, ()), (12, None)])
def test_constant_columns_and_few_rows(rows, hidden, method):
    x = np.column_stack([X[:rows], np.ones(rows)])
    model = quick(method=method).set_params(hidden_layer_sizes=hidden)
    model.fit(x, np.column_stack([Y[:rows], np.full(rows, 7.0)]))
    mean, std = model.predict(x, return_std=True)
    assert np.isfinite([mean, std]).all()
    assert (mean[:, 1] == 7).all()
    np.testing.assert_array_equal(model.predict(x + np.array([0, 0, 5])), mean)


def test_large_problems_get_adam():
    random = np.random.default_rng(0)
    x = random.normal(size=(8000, 30))
    y = np.column_stack([x[:, 0] * x[:, 1], 100 * x[:, 2]]) + random.normal(0, [0.3, 30], (8000, 2))
    model = nn.Regressor(n_networks=1, max_iter=20, random_state=0).fit(x[:7000], y[:7000])
    mean, std = model.predict(x[7000:], return_std=True)
    assert model.method_ == "adam"
    assert model.score(x[7000:], y[7000:]) > 0.85
    np.testing.assert_allclose(np.mean(abs(mean - y[7000:]) < 1.96 * std, axis=0), 0.95, atol=0.03)


@pytest.mark.parametrize("method", ["lm", "adam"])
@pytest.mark.parametrize(
    ("y", "hidden"), [(Y, 3), (np.column_stack([Y, -Y]), None)], ids=["networks", "two blends"]
)
def test_saving_and_exporting(method, y, hidden, tmp_path):
    x = pd.DataFrame({"T": X[:, 0], 'the """\n p': X[:, 1], "fixed": 1.0})
    model = quick(method=method).set_params(hidden_layer_sizes=hidden).fit(x, y)
    nn.save(model, tmp_path / "model.safetensors")
    loaded = nn.load(tmp_path / "model.safetensors")
    np.testing.assert_equal(loaded.predict(x, return_std=True), model.predict(x, return_std=True))
    assert loaded.get_params() == model.get_params()

    model.export(tmp_path / "curve.py", name="curve")
    curve = runpy.run_path(tmp_path / "curve.py")["curve"]
    np.testing.assert_allclose(curve(x.iloc[:, ::-1]), model.predict(x), rtol=1e-10)
    np.testing.assert_allclose(curve(x.to_numpy()[0]), model.predict(x)[0], rtol=1e-10)


def test_the_classifier_on_raw_features_and_text_labels(tmp_path):
    x, y = load_wine(return_X_y=True)
    y = np.array(["barolo", "grignolino", "barbera"])[y]
    model = nn.Classifier(random_state=0).fit(x[::2], y[::2])
    assert model.score(x[1::2], y[1::2]) > 0.94
    nn.save(model, tmp_path / "model.safetensors")
    np.testing.assert_array_equal(
        nn.load(tmp_path / "model.safetensors").predict(x), model.predict(x)
    )


def test_the_classifier_learns_a_fine_pattern_but_not_noise():
    x, y = nn.datasets.spirals(200, turns=3, seed=0)
    model = nn.Classifier(random_state=0).fit(x, y)
    assert model.score(*nn.datasets.spirals(1000, turns=3, seed=1)) > 0.9
    coin = np.random.default_rng(0).permutation(y)
    assert abs(model.fit(x, coin).predict_proba(x) - 0.5).max() < 0.2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": [[1, 2, 3], [4, np.nan, 6]]}, "X has NaN in row 1, column 1"),
        ({"y": [1, np.nan]}, "y has NaN in row 1"),
        ({"X": np.ma.masked_equal([[1, 2, 3], [4, -99, 6]], -99)}, "X has a masked entry in row 1"),
        ({"y": np.ma.masked_equal([1, -99], -99)}, "y has a masked entry in row 1"),
        ({"y": [1, 2, 3]}, "2 rows"),
        ({"sigma": [1, 0]}, "above 0.*row 1"),
        ({"sigma": [1, 1, 1]}, "sigma must be one number"),
        ({"sample_weight": [1, -1]}, "negative in row 1"),
    ],
)
def test_bad_input_leaves_the_estimator_as_it_was(fitted, change, message):
    before = fitted.predict(X)
    with pytest.raises(ValueError, match=message):
        fitted.fit(**{"X": [[1, 2, 3], [4, 5, 6]], "y": [1, 2]} | change)
    np.testing.assert_array_equal(fitted.predict(X), before)


@pytest.mark.parametrize("kind", [nn.Regressor, nn.Classifier])
def test_scikit_learns_checks(kind):
    check_estimator(quick(kind, n_networks=1, max_iter=5), on_skip=None)


def test_dates_as_labels_and_a_range_as_a_setting_are_saved(tmp_path):
    days = np.array(["2020-01-01", "2021-06-30"], "datetime64[D]")[[0, 0, 1, 1]]
    x = [[0.0], [1.0], [4.0], [5.0]]
    nn.save(nn.Classifier(range(2, 4), random_state=0).fit(x, days), tmp_path / "model")
    loaded = nn.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict(x), days, strict=True)
    assert loaded.hidden_layer_sizes == (2, 3)
