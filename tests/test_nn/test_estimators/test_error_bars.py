"""Error bars hold over many decades, without noise, on wide data and outside the data."""

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

import nn

GRID = np.linspace(0.02, 0.98, 50)[:, None]


def fitted(x, y, sigma=None, **settings):
    return nn.Regressor(random_state=0, **settings).fit(x, y, sigma=sigma)


def rms(errors):
    return np.sqrt(np.mean(errors**2))


def coverage(model, x, y, **sigma):
    mean, std = model.predict(x, return_std=True, **sigma)
    return np.mean(abs(mean - y) < 1.96 * std)


def thermistor(x):
    """From 130 kΩ down to 340 Ω."""
    return 1e4 * np.exp(3950 / (250 + 150 * x) - 3950 / 298.15)


def readings(curve, rows, noise):
    x = np.linspace(0, 1, rows)
    sigma = noise(curve(x))
    return x[:, None], curve(x) + sigma * np.random.default_rng(20).normal(size=rows), sigma


@pytest.mark.parametrize("is_known", [False, True])
@pytest.mark.parametrize(
    ("curve", "rows", "noise"),
    [
        (thermistor, 40, lambda y: 0.005 * y),
        (thermistor, 16, lambda y: 0.005 * y),
        (lambda x: -1e-12 * np.exp(25 * x), 60, lambda y: 0.02 * abs(y)),
        (lambda x: (0.05 + x) ** -3.0, 60, lambda y: 0.03 * y),
        (lambda x: np.exp(-14 * x), 120, lambda y: np.hypot(0.02 * y, 1e-6)),
    ],
    ids=["thermistor", "few rows", "negative, eleven decades", "power law", "with a floor"],
)
def test_relative_noise_over_several_decades(curve, rows, noise, is_known):
    x, y, sigma = readings(curve, rows, noise)
    model, truth = fitted(x, y, sigma if is_known else None), curve(GRID[:, 0])
    mean, std = model.predict(GRID, return_std=True)
    assert rms((mean - truth) / noise(truth)) < 1
    drawn = np.std((y - curve(x[:, 0])) / sigma)  # few rows may scatter less than their sigma
    assert np.all(abs(np.log(std / noise(truth) / (1 if is_known else drawn))) < np.log(1.7))
    assert len(model.outliers_) == 0


def test_all_that_a_logarithmic_fit_gives_is_in_the_units_of_y(tmp_path):
    x, y, sigma = readings(thermistor, 40, lambda y: 0.005 * y)
    y, sigma = np.column_stack([y, np.sin(4 * x)]), np.column_stack([sigma, np.full(40, 0.01)])
    nn.save(fitted(x, y, sigma), tmp_path / "model")
    model = nn.load(tmp_path / "model")
    assert rb"\"version\": 2" in (tmp_path / "model").read_bytes()  # which older code refuses
    assert np.isfinite(model.y_knee_).tolist() == [True, False]
    slopes = (model.predict(GRID + 1e-4) - model.predict(GRID - 1e-4)) / 2e-4
    np.testing.assert_allclose(model.predict_gradient(GRID)[..., 0], slopes, 1e-4, 1e-4)
    exec(model.export(), exported := {})
    np.testing.assert_allclose(exported["predict"](GRID), model.predict(GRID), 1e-7, 1e-7)
    np.testing.assert_allclose(
        model.chi2_, np.sum(((model.predict(x) - y) / sigma) ** 2, axis=0), 1e-4
    )
    np.testing.assert_allclose(model.noise_std_, np.sqrt(np.mean(sigma**2, axis=0)))


def test_a_logarithmic_fit_is_the_same_in_any_units_and_finds_outliers():
    x, y, _ = readings(thermistor, 40, lambda y: 0.005 * y)
    y[30] *= 1.3  # far less than the noise at the other end
    ohms, megohms = fitted(x, y), fitted(x, y / 1e6)
    assert ohms.outliers_.tolist() == [30]
    both = [np.array(model.predict(GRID, return_std=True)) for model in (ohms, megohms)]
    np.testing.assert_allclose(both[0], 1e6 * both[1], 1e-6)


def test_a_logarithmic_fit_predicts_the_mean_and_not_the_median():
    x = np.linspace(0, 1, 1500)[:, None]
    y = np.exp(9 * x[:, 0]) * np.random.default_rng(0).lognormal(-(0.3**2) / 2, 0.3, 1500)
    model = fitted(x, y, n_networks=1, max_iter=24)
    assert np.isfinite(model.y_knee_[0])
    assert np.mean(y / model.predict(x)) == pytest.approx(1, abs=0.015)


def test_a_new_measurement_has_the_sigma_of_the_rows_around_it():
    x, y, sigma = readings(lambda x: 5 + x, 15, lambda y: 0.02 + 0.1 * (y - 5))
    model = fitted(x, y, sigma)
    total, curve = (model.predict(GRID, True, sigma=given)[1] for given in (None, 0))
    np.testing.assert_allclose(np.sqrt(total**2 - curve**2), 0.02 + 0.1 * GRID[:, 0], 0.15)


def test_a_new_measurement_scatters_as_the_rows_do_if_sigma_was_too_small():
    x, y, sigma = readings(np.sin, 100, lambda y: np.full(100, 0.2))
    np.testing.assert_allclose(fitted(x, y, sigma / 10).predict(GRID, True)[1], 0.2, 0.25)


def branin(x):
    a, b = 15 * x[0] - 5, 15 * x[1]
    bowl = (b - 5.1 / (2 * np.pi) ** 2 * a**2 + 5 / np.pi * a - 6) ** 2
    return bowl + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def forrester(x):
    return (6 * x[0] - 2) ** 2 * np.sin(12 * x[0] - 4)


def currin(x):
    top, bottom = np.polyval([2300, 1900, 2092, 60], x[0]), np.polyval([100, 500, 4, 20], x[0])
    return (1 - np.exp(-0.5 / x[1])) * top / bottom


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("sigma", [None, 1e-3])
@pytest.mark.parametrize(
    ("function", "shape"), [(branin, (30, 2)), (forrester, (14, 1)), (currin, (30, 2))]
)
def test_points_without_noise_are_fitted_as_by_a_gaussian_process(function, shape, sigma):
    ratios, covered = [], []
    for random in map(np.random.default_rng, range(20, 25)):
        x, new = random.uniform(size=shape), random.uniform(size=(500, shape[1]))
        y, truth = function(x.T), function(new.T)
        kernel = ConstantKernel(1, (1e-3, 1e7)) * RBF(np.full(shape[1], 0.3), (1e-2, 1e3))
        peer = GaussianProcessRegressor(kernel, normalize_y=True, n_restarts_optimizer=2)
        peer, model = peer.set_params(random_state=0).fit(x, y), fitted(x, y, sigma, n_networks=2)
        ratios.append(rms(model.predict(new) - truth) / rms(peer.predict(new) - truth))
        covered.append(coverage(model, new, truth))
    assert np.median(ratios) < 1.6
    assert np.mean(covered) > 0.88


@pytest.mark.parametrize(
    ("rows", "inputs", "active", "sigma"),
    [(80, 100, 100, None), (80, 100, 5, None), (80, 100, 100, 0.5), (30, 30, 30, None)],
)
def test_wide_data(rows, inputs, active, sigma):
    covered, widths = [], []
    for random in map(np.random.default_rng, range(20, 23)):
        x = random.normal(size=(rows + 500, inputs))
        y = x[:, :active] @ random.normal(size=active) + 0.5 * random.normal(size=len(x))
        model = fitted(x[:rows], y[:rows], sigma, n_networks=2)
        mean, std = model.predict(x[rows:], return_std=True)
        covered.append(coverage(model, x[rows:], y[rows:]))
        widths.append(rms(std) / rms(mean - y[rows:]))
    assert np.mean(covered) > 0.9
    assert np.median(widths) < (1.5 if rows > 50 else 2.5)  # a fold lacks a sixth of the rows


def test_under_adam_the_error_bars_grow_outside_the_data():
    def ridge(x):
        return np.sin(2 * x.sum(axis=1)) + abs(x[:, 0] + x[:, 1])

    random = np.random.default_rng(0)
    x, new = random.uniform(-1, 1, (3000, 6)), random.uniform(-2, 2, (500, 6))
    model = fitted(x, ridge(x) + 0.05 * random.normal(size=3000), method="adam", max_iter=100)
    assert model.process_share_ < 0.3
    assert coverage(model, new, ridge(new)) > 0.8


def test_structure_that_is_not_fitted_widens_the_band_of_the_curve():
    x, y, _ = readings(lambda x: np.sin(60 * x), 200, lambda y: np.full(200, 0.05))
    with pytest.warns(nn.TrainingWarning, match="structure"):
        model = fitted(x, y, hidden_layer_sizes=2, n_networks=2)
    assert coverage(model, GRID, np.sin(60 * GRID[:, 0]), sigma=0) > 0.9
