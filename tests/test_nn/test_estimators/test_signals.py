"""Structure, outliers and noise are told apart. benchmarks/signals.py does this at full size."""

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

import nn
from nn.estimators.process import ProcessFit
from nn.estimators.rows import distinct_rows

GRID = np.linspace(0.005, 0.995, 1000)


def sampled(curve, rows, noise):
    x = np.linspace(0, 1, rows)
    return x[:, None], curve(x) + noise * np.random.default_rng(0).normal(size=rows)


def regressor(**settings):
    return nn.Regressor(**{"n_networks": 2, "max_iter": 28, "random_state": 0} | settings)


def error(model, curve):
    return np.sqrt(np.mean((model.predict(GRID[:, None]) - curve(GRID)) ** 2))


def fast_sine(x):
    return np.sin(20 * np.pi * x)


def smooth(x):
    return np.sin(5 * x)


def test_a_fast_sine_under_the_default_settings():
    model = nn.Regressor(random_state=0).fit(*sampled(fast_sine, 500, 0.05))
    mean, band = model.predict(GRID[:, None], return_std=True, sigma=0)
    assert error(model, fast_sine) < 0.018
    assert np.mean(abs(mean - fast_sine(GRID)) < 1.96 * band) > 0.85
    assert model.noise_std_ == pytest.approx(0.05, rel=0.1)
    slopes = model.predict_gradient(GRID[:, None])[:, 0] / (20 * np.pi)
    assert np.std(slopes - np.cos(20 * np.pi * GRID)) < 0.04


@pytest.mark.parametrize(
    "settings", [{"hidden_layer_sizes": 40}, {"method": "adam", "max_iter": 3}]
)
def test_a_fast_sine_under_other_settings(settings):
    model = regressor(**settings).fit(*sampled(fast_sine, 500, 0.05))
    assert error(model, fast_sine) < 0.03


def test_a_narrow_peak_is_neither_outliers_nor_a_noisy_stretch():
    def curve(x):
        return np.sin(3 * x) + np.exp(-(((x - 0.4) / 0.007) ** 2))

    model = regressor().fit(*sampled(curve, 300, 0.03))
    assert model.predict([[0.4]]) == pytest.approx(curve(0.4), abs=0.1)
    assert error(model, curve) < 0.02 and len(model.outliers_) == 0


def test_structure_that_the_settings_cannot_fit_is_reported():
    with pytest.warns(nn.TrainingWarning, match="structure"):
        regressor(hidden_layer_sizes=2).fit(*sampled(fast_sine, 200, 0.05))


@pytest.mark.parametrize(
    ("rows", "size", "sigma"),
    [([20, 120], 5, None), ([0, 1], 1e36, 0.05), (range(3, 200, 7), 3, None)],
)
def test_outliers_do_no_harm(rows, size, sigma):
    x, y = sampled(smooth, 200, 0.05)
    y[list(rows)] += size
    model = regressor().fit(x[::-1], y[::-1], sigma=sigma)
    assert sorted(199 - model.outliers_) == list(rows)
    assert error(model, smooth) < 0.015
    assert model.noise_std_ == pytest.approx(0.05, rel=0.15)


def test_error_bars_follow_the_noise(tmp_path):
    model = regressor().fit(*sampled(smooth, 500, np.linspace(0.06, 0.58, 500)))
    nn.save(model, tmp_path / "model")
    at = np.array([[0.1], [0.5], [0.9]])
    std = nn.load(tmp_path / "model").predict(at, return_std=True)[1]
    np.testing.assert_allclose(std, 0.06 + 0.52 * at[:, 0], rtol=0.2)
    band = model.predict(at, return_std=True, sigma=0)[1]
    assert band[2] > 2 * band[0]


def test_idle_inputs_do_no_harm():
    model = regressor(n_networks=1, max_iter=24).fit(
        *make_friedman1(500, 35, noise=1, random_state=0)
    )
    x, y = make_friedman1(1000, 35, noise=1, random_state=1)
    assert np.sqrt(np.mean((model.predict(x) - y) ** 2)) < 1.19


@pytest.mark.parametrize(
    "curve", [lambda x: fast_sine(x[2]), lambda x: np.sin(16 * x[1]) * np.sin(16 * x[3])]
)
def test_a_fine_pattern_among_idle_inputs(curve):
    random = np.random.default_rng(0)
    x = random.uniform(size=(1400, 5))
    y = curve(x.T)
    model = regressor(n_networks=1).fit(x[:400], y[:400] + 0.05 * random.normal(size=400))
    assert np.std(model.predict(x[400:]) - y[400:]) < 0.06


def test_networks_that_bend_to_the_noise_get_no_share():
    random = np.random.default_rng(0)
    x = random.uniform(size=(1300, 10))
    y = np.sin(7 * x[:, 0] * x[:, 1]) + x[:, 2] ** 2
    model = nn.Regressor(random_state=0).fit(x[:300], y[:300] + 0.15 * random.normal(size=300))
    assert np.std(model.predict(x[300:]) - y[300:]) < 0.09
    assert model.noise_std_ == pytest.approx(0.15, rel=0.15)


def test_noise_is_not_taken_for_structure():
    x, y = sampled(np.zeros_like, 100, 1.0)
    model = regressor().fit(x, y)
    assert error(model, np.zeros_like) < 0.25
    np.testing.assert_allclose(model.predict(x, return_std=True)[1], 1, rtol=0.15)


def test_copies_of_rows_do_not_prove_that_there_is_no_noise():
    x, y = sampled(smooth, 100, 0.1)
    drawn = np.random.default_rng(1).integers(100, size=300)
    assert regressor().fit(x[drawn], y[drawn]).noise_std_ == pytest.approx(0.1, rel=0.25)


def test_real_repeats_narrow_the_band():
    x = np.repeat([[0.0], [1.0]], 1000, axis=0)
    y = np.arange(2000) % 10 < np.repeat([3, 7], 1000)
    mean, band = regressor().fit(x, y).predict([[0], [1]], return_std=True, sigma=0)
    np.testing.assert_allclose(mean, [0.3, 0.7], atol=0.01)
    np.testing.assert_allclose(band, np.sqrt(0.21 / 1000), rtol=0.2)


def test_a_sigma_that_is_too_small_shows_in_chi_squared():
    model = regressor().fit(*sampled(smooth, 100, 0.2), sigma=0.02)
    assert model.reduced_chi2_ == pytest.approx(100, rel=0.3) and len(model.outliers_) == 0


def small_process(scales, bumps):
    random = np.random.default_rng(0)
    x, sigma = random.normal(size=(40, 2)), random.uniform(0.5, 2, 40)
    y = np.sin(2 * x[:, 0]) + x[:, 1] + 0.1 * sigma * random.normal(size=40)
    rows = distinct_rows(x, y, sigma, np.ones(40), False)[0]
    return ProcessFit(rows, np.array(scales), rows.x[:: 40 // bumps], bumps)


def test_with_a_bump_on_every_row_the_process_is_scikit_learns():
    fit = small_process([1.0, 0.5], 40)
    rows, kernel = fit.rows, ConstantKernel(fit.level / fit.decay) * RBF(1 / fit.scales)

    def exact(kept):
        noise = fit.level * rows.sigma[kept] ** 2
        process = GaussianProcessRegressor(kernel, alpha=noise, optimizer=None)
        return process.fit(rows.x[kept], rows.y[kept])

    new = np.random.default_rng(1).normal(0, 3, (20, 2))
    mean, std = exact(slice(None)).predict(new, return_std=True)
    np.testing.assert_allclose(fit.posterior.mean(new), mean, atol=1e-4)
    np.testing.assert_allclose(fit.posterior.variance(new), std**2, 1e-3)
    left_out = rows.y[7] - exact(np.arange(40) != 7).predict(rows.x[[7]])[0]
    assert fit.misses().errors[7] == pytest.approx(left_out, rel=1e-4)


@pytest.mark.parametrize("bumps", [20, 40])
def test_the_gradient_of_the_evidence(bumps):
    scales = np.array([1.0, 0.5])
    slopes = [
        (small_process(scales * step, bumps).cost - small_process(scales / step, bumps).cost) / 2e-4
        for step in np.exp(1e-4 * np.eye(2))
    ]
    np.testing.assert_allclose(small_process(scales, bumps).gradient(), slopes, 1e-4)
